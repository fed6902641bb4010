/* The verbs by which the leader of a spread feed reaches its parts. No user needs them. */
#pragma once

#include "control/api/verbs.h"

/* Their context is a struct registry. */
extern const struct verb part_verbs[];
