/* An appliance's relays, keys and refusals, as the control socket and the monitor give them. Each view is a
 * new reference, and is null under `run`. */
#pragma once

#include <jansson.h>

#include "control/status/relays_status.h"

json_t *view_relays(const struct relays_status *relays);
/* In an overview `connected` is a count, and each reason's total is a field of its own. */
json_t *view_relays_counted(const struct relays_status *relays);
