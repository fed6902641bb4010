/* Standard output, of `run` or of `feed tail`. That reader empties the spool itself. */
#include "control/sinks/sinks.h"

const struct sink_kind tail_sink = {.has_spool = true, .sends_messages = true, .is_plain = true};
