/* One look at the whole appliance, from which the metrics, the live page and `top` are all drawn. */
#pragma once

#include "control/appliance/appliance_state.h"

/* A new reference. Nothing in it changes afterwards, so another thread may have it. */
json_t *overview_take(struct appliance *appliance);
/* Adds a sample to the appliance's history, if one is due. */
void overview_keep_history(struct appliance *appliance, int64_t now_ns);

extern const struct verb overview_verbs[];
