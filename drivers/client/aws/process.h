/* The keys that a profile's credential_process prints. */
#pragma once

#include <stdatomic.h>

#include "drivers/client/aws/chain.h"

/* Once `must_stop` is set, the program gets two more seconds. */
bool aws_run_process(const struct aws_chain *chain, const atomic_bool *must_stop, struct aws_keys *keys,
                     struct error *error);
