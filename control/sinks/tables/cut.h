/* A cut names a snapshot of each table, all at one time. Tables commit one by one, so only these together
 * show a state that the sources had. It also says which feed a sink belongs to. */
#pragma once

#include "drivers/client/store/store.h"

#define CUT_PATH "cut.json"

struct cut_entry {
    char *topic;
    int64_t snapshot_id;
};

struct cut {
    uint64_t feed_id; /* 0 if the sink has no cut */
    int64_t wall;
    VECTOR(struct cut_entry) tables;
};

/* Free it either way. */
bool cut_load(struct cut *self, struct store *sink, struct error *error);
bool cut_store(const struct cut *self, struct store *sink, struct error *error);
void cut_free(struct cut *self);
