/* Judges an appliance from its judged feeds, its cores and its relays. */
#pragma once

#include "control/status/status.h"

/* Once, when the rest of the snapshot is filled in. After that it must not move. */
void appliance_status_judge(struct appliance_status *self);
