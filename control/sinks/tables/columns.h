/* Which field of an Iceberg table each source's columns go to, now and in the past. It does no I/O.
 *
 * A column keeps its field while its id in the source stays and its type only widens. Shards number their
 * columns differently, so a new column joins the field that another source has under its name.
 *
 * Invariants:
 *   1. A field's id is never used again, and its type only widens.
 *   2. A source's mappings are in the order of their times. */
#pragma once

#include "dataplane/format/parquet/change_schema.h"

struct mapped_column {
    char *name;         /* in the source */
    char *form;         /* see column_form */
    uint32_t source_id; /* see struct column */
    int32_t field;
};

/* A source's columns from one wall on. With several variants it has the columns and keys of all. */
struct mapping {
    char *source;
    int64_t since;
    bool is_gone;             /* the source no longer has the table */
    VECTOR(uint64_t) schemas; /* the layout_typed_schema_id of each variant */
    VECTOR(struct mapped_column) columns;
    VECTOR(uint32_t) key; /* places among the columns */
};

struct mappings {
    const struct mapping **items;
    size_t count;
};

struct table_columns {
    char *default_schema; /* see struct layout; it is fixed with the first mapping */
    struct parquet_field fields;
    int32_t last_id;
    VECTOR(struct mapping) mappings;
    uint64_t version; /* rises with each change, after which no pointer into it is valid; it is not stored */
};

void columns_code(struct codec *codec, struct table_columns *self);
void columns_free(struct table_columns *self);

/* The source has these variants of the table from `since` on; none if it is gone. */
void columns_learn(struct table_columns *self, const char *source, int64_t since,
                   const struct layout *variants, size_t count, enum wide_numeric numeric);
/* Forgets the mappings that were replaced before this wall, and their fields. */
void columns_forget_before(struct table_columns *self, int64_t wall);
/* For a table that has got further than these columns know: a field that its schema lacks gets a fresh id. */
void columns_renumber(struct table_columns *self, const struct parquet_field *schema, int32_t last_id);

/* The source's last mapping from before the wall, and its first from there on. Both may give NULL. */
const struct mapping *columns_mapping_before(const struct table_columns *self, const char *source,
                                             int64_t wall);
const struct mapping *columns_mapping_from(const struct table_columns *self, const char *source,
                                           int64_t wall);
/* Each source's last from before the wall, the oldest first. Free the vector. */
struct mappings columns_mappings_before(const struct table_columns *self, int64_t wall);
const struct parquet_field *columns_field(const struct table_columns *self, int32_t id);

/* Whether the mapping was made from this layout. It takes NULL. */
bool mapping_has_layout(const struct mapping *self, const struct layout *layout);
/* Both give the place of a column, or -1. They take NULL. */
int mapping_find_name(const struct mapping *self, const char *name);
int mapping_find_field(const struct mapping *self, int32_t field);
