#include "tools/run/state_flag.h"

#include "control/commit/folder/sink_claim.h"
#include "drivers/client/uri.h"

bool state_flag_check(const struct arguments *arguments, struct error *error)
{
    const char *state = arguments_value(arguments, "state");
    if (remote_kind_of(arguments_value(arguments, "sink")) == REMOTE_NONE)
        return state == NULL ||
               error_set(error, ERROR_USAGE, "--state is only for an S3 or a Kafka sink; leave it out");
    return (state != NULL && sink_folder_of(state, error) == state) ||
           error_set(
               error, ERROR_USAGE,
               "an S3 or a Kafka sink needs a lasting local folder for the feed's state; give its path, as "
               "in --state ./state");
}
