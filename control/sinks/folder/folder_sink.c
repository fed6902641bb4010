/* A folder on this machine. A commit publishes its files there, so nothing is left to deliver. */
#include "control/sinks/sinks.h"

static enum overlap overlap(const char *one, const char *other)
{
    struct error ignored;
    char *paths[2] = {sink_absolute_path(sink_folder_of(one, &ignored)),
                      sink_absolute_path(sink_folder_of(other, &ignored))};
    enum overlap found = overlap_of_paths(paths[0] + 1, paths[1] + 1);
    free(paths[0]);
    free(paths[1]);
    return found;
}

const struct sink_kind folder_sink = {.takes_tables = true, .exclusive_part = "folder", .overlap = overlap};
