/* A folder on this machine. A commit publishes its files there, so nothing is left to deliver. */
#include "control/sinks/sinks.h"

const struct sink_kind folder_sink = {.takes_tables = true, .exclusive_part = "folder"};
