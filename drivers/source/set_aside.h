/* The tables that a feed is asked for, and goes on without until they are mended. */
#pragma once

#include "frontier/base/codec.h"

struct aside_table {
    char *topic;
    char *reason; /* a line for each fault, which names the table and the remedy */
};

struct aside_tables {
    struct aside_table *items;
    size_t count;
};

/* Copies both. */
void aside_tables_add(struct aside_tables *self, const char *topic, struct slice reason);
void aside_tables_code(struct codec *codec, struct aside_tables *self);
/* 0 for none. */
uint64_t aside_tables_digest(const struct aside_tables *self);
void aside_tables_free(struct aside_tables *self);
