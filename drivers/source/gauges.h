/* The metrics that a source has of its own. They travel by name, so an appliance shows those of a driver that
 * it does not know. */
#pragma once

#include "frontier/base/codec.h"

#define SOURCE_GAUGES_MAX 16
#define SOURCE_GAUGE_NAME_MAX 47

struct source_gauge {
    char name[SOURCE_GAUGE_NAME_MAX + 1]; /* of a to z, 0 to 9 and _ */
    int64_t value;
};

/* All zeros has none. It owns no memory, so it is copied by assignment. */
struct source_gauges {
    struct source_gauge items[SOURCE_GAUGES_MAX];
    size_t count;
};

void source_gauges_set(struct source_gauges *self, const char *name, int64_t value);
/* Name by name. One that finds no room is left out. */
void source_gauges_add(struct source_gauges *self, const struct source_gauges *other);
/* Reading fails on a name that is not valid or comes twice, and on too many. */
void source_gauges_code(struct codec *codec, struct source_gauges *self);
