/* Between a table and its kind of catalog. Requests are those of updates.h. */
#pragma once

#include <jansson.h>

#include "drivers/client/store/store.h"

/* Any text. */
struct iceberg_name {
    char *schema;
    char *table;
};

struct iceberg_names {
    struct iceberg_name *items;
    size_t count;
};

/* What a catalog last said of a table. It starts with only its name and its home. */
struct catalog_entry {
    struct iceberg_name name;
    struct store *home; /* SINK/SCHEMA/TABLE */
    bool is_owned;      /* it is opened to be written */
    json_t *metadata;   /* NULL if there is no such table */
    /* A folder's. */
    int64_t version; /* 0 until it is first written */
    int64_t bytes;
    bool has_stale_hint;
    /* A REST catalog's: the table's path there, or NULL. */
    char *address;
};

struct iceberg_catalog {
    struct store *sink;
    bool places_tables; /* a table need not be at its home */
    bool (*load)(struct iceberg_catalog *self, struct catalog_entry *entry, struct error *error);
    bool (*create)(struct iceberg_catalog *self, struct catalog_entry *entry, json_t *request,
                   struct error *error);
    /* A conflict is a transient error. After any such error the commit may have taken effect. */
    bool (*commit)(struct iceberg_catalog *self, struct catalog_entry *entry, const json_t *request,
                   struct error *error);
    /* These two may be NULL. The first finishes a commit that was cut short. The second removes the catalog's
     * own leftovers, and counts them. */
    bool (*repair)(struct catalog_entry *entry, struct error *error);
    bool (*tidy)(const struct catalog_entry *entry, uint64_t *removed, struct error *error);
    bool (*list)(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error);
    void (*destroy)(struct iceberg_catalog *self);
};

struct catalog_entry catalog_entry_of(struct store *sink, const char *schema, const char *table);
/* Takes the metadata, which may be NULL. */
void catalog_entry_set(struct catalog_entry *self, json_t *metadata);
void catalog_entry_free(struct catalog_entry *self);
/* Adds the name that Tidemark has given a table, if it made it. */
void iceberg_names_add_own(struct iceberg_names *names, const json_t *metadata);
