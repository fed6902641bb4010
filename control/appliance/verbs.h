/* Their context is a struct registry. */
#pragma once

#include "control/api/verbs.h"

extern const struct verb feed_verbs[];
extern const struct verb core_verbs[];
