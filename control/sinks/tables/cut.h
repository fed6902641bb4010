/* A cut names a snapshot of each table, all at one time. Tables commit one by one, so only these together
 * show a state that the sources had. It also says which feed a sink belongs to. */
#pragma once

#include "drivers/client/store/store.h"

#define CUT_PATH "cut.json"

struct cut_entry {
    char *topic;
    int64_t snapshot_id;
    char *default_schema; /* may be NULL; see struct layout */
};

struct cut {
    uint64_t feed_id; /* 0 if the sink has no cut */
    int64_t wall;
    VECTOR(struct cut_entry) tables;
};

void cut_add(struct cut *self, const char *topic, int64_t snapshot_id, const char *default_schema);
/* Free it either way. */
bool cut_load(struct cut *self, struct store *sink, struct error *error);
bool cut_store(const struct cut *self, struct store *sink, struct error *error);
void cut_free(struct cut *self);
