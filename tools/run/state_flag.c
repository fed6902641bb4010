#include "tools/run/state_flag.h"

#include "control/sinks/sinks.h"

bool state_flag_check(const struct arguments *arguments, struct error *error)
{
    const char *state = arguments_value(arguments, "state");
    if (!sink_is_remote(sink_kind_of(arguments_value(arguments, "sink"))))
        return state == NULL || error_set(error, ERROR_USAGE, "--state is only for %s sink; leave it out",
                                          WITH_SINKS("{a name}"));
    return (state != NULL && sink_folder_of(state, error) == state) ||
           error_set(error, ERROR_USAGE,
                     "%s sink needs a lasting local folder for the feed's state; give its path, as "
                     "in --state ./state",
                     WITH_SINKS("{a name}"));
}
