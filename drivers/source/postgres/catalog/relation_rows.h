/* The catalog's rows for each table, view and partition, before they are put together and judged. */
#pragma once

#include "drivers/source/postgres/catalog/types.h"

struct attribute_row {
    const char *name;
    uint32_t number;
    uint32_t version; /* changes with any ALTER of it */
    uint32_t type;
    int32_t modifier;
    uint32_t key_place; /* from 1; 0 if it is not in the key */
    bool is_required;
    bool is_excluded;    /* by a rule, so no scan reads it */
    bool is_defaulted;   /* rows older than the column have a value in it */
    bool is_generated;   /* and so left out; not one that the feed takes */
    bool can_be_sent;    /* it is generated, and the server can put it in the log */
    bool repeats_in_key; /* `key_place` is then its first */
    /* These three are from restrictions_read. */
    bool is_unlisted;    /* its table's column list leaves it out */
    bool is_referred_to; /* by that list or by the row filter */
    bool is_granted;     /* by a privilege on the column itself */
};

/* Its texts point into the results. */
struct relation_row {
    uint32_t oid;
    uint32_t parent; /* if it is a partition */
    const char *schema;
    const char *name;
    const char *sql_name;
    const char *sql_schema;
    const char *sql_owner; /* empty for a superuser */
    char kind;
    char persistence;
    char identity;
    uint32_t filenode;
    uint32_t primary_key; /* its constraint, which a REINDEX keeps; 0 for none */
    uint32_t attributes_ever;
    uint64_t columns_version;
    uint64_t attached_by; /* the transaction */
    uint32_t moved_by;    /* the transaction that put it into its schema */
    bool is_born_partition;
    bool is_detaching;   /* concurrently: queries and the log already leave it out of its parent */
    bool was_truncated;  /* and not rewritten since; false if the catalog cannot tell */
    bool is_unspeakable; /* its name or a column's has a code that no UTF-8 is converted to */
    bool has_toast;
    bool may_use_schema;
    bool may_select;
    bool is_owned;
    bool has_row_security;
    uint32_t listing;        /* the row that names it in the publication, or 0 */
    uint32_t schema_listing; /* the same for its schema, or for all tables */
    /* These five are from restrictions_read. */
    bool has_column_list;
    bool has_row_filter;
    bool has_idle_filter; /* which does not apply, as its schema is published too */
    bool may_select_ctid;
    bool may_select_xmin;
    VECTOR(struct attribute_row) attributes;
    VECTOR(const struct relation_row *) partitions;
};

struct relation_rows {
    struct relation_row *items; /* sorted by oid */
    size_t count;
    PGresult *results[2];
    int server_version;
    uint64_t publication_version;
    bool publishes_all_kinds;
    bool publishes_via_root;
    bool publishes_generated;
    bool restricts_partitions; /* some have a list or a filter of their own */
};

bool relation_rows_read(struct relation_rows *rows, struct database *database, PGconn *connection,
                        const char *publication, bool takes_generated);
void relation_rows_free(struct relation_rows *rows);
const struct relation_row *relation_rows_find(const struct relation_rows *rows, uint32_t oid);

/* Selects the types of all their columns. */
extern const char relation_types_sql[];
