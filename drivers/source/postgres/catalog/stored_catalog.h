/* What a feed knows of its database: the driver's part of the stored catalog. */
#pragma once

#include "drivers/source/postgres/catalog/column_history.h"
#include "drivers/source/postgres/catalog/exclusions.h"
#include "drivers/source/postgres/catalog/followed_rules.h"
#include "drivers/source/postgres/catalog/partitions.h"
#include "drivers/source/postgres/catalog/troubles.h"

/* How the role's privileges let a scan read a leaf. */
enum leaf_access {
    ACCESS_BY_PAGES,
    ACCESS_WHOLE,        /* in one query, as it may not select ctid and xmin */
    ACCESS_THROUGH_ROOT, /* likewise, and only by its bounds in its partitioned table */
    ACCESS_NONE,
};

/* A table, or one of its partitions, that holds rows. */
struct leaf {
    uint32_t oid;
    uint32_t filenode;
    char *sql_name;
    bool is_born_empty; /* it was made as a partition, so every row that it has went through the log */
    bool has_toast;
    /* Its part of the scan that is owed. The last chunk runs to the end, however far that is by then. */
    bool is_scanned;
    uint64_t first_chunk;
    uint64_t chunks;
    uint64_t chunk_pages;    /* 0 for a lone chunk that is too large, and is given in pieces */
    enum leaf_access access; /* not stored */
    char *rows_sql;          /* what a scan selects from, once it has found that out; not stored or copied */
};

enum table_standing {
    TABLE_ACTIVE,
    TABLE_ENDING,  /* it is gone, and its topic is owed a truncate */
    TABLE_ENDED,   /* its topic is empty */
    TABLE_RETIRED, /* it is no longer asked for, or is set aside; its topic has rows that are not kept up */
};

struct table {
    uint32_t oid;
    enum table_standing standing;
    char *schema;
    char *name;
    char *sql_name;
    struct layout layout;       /* whose `table` is the id */
    VECTOR(uint32_t) type_oids; /* of the layout's columns */
    bool is_partitioned;
    VECTOR(struct leaf) leaves; /* sorted by oid */
    struct facts facts;
    struct column_history history; /* stored in a field of the catalog */
    struct partitions partitions;  /* likewise; none unless the feed deletes by value */
    struct column_stamps stamps;   /* likewise, with the treatments of the layout's columns */
    uint64_t columns_version;      /* changes with any ALTER of a column */
    uint32_t membership;           /* the catalog row that publishes it; 0 once its log has a gap */
    uint32_t filter_listing;       /* the catalog row that has its row filter, or 0; not stored */

    uint64_t truncate_chunk; /* 0 unless the owed scan starts with a truncate */
    struct scan_limit limit; /* of that truncate and scan; stored with `partitions` */
    uint32_t scan_xmin;      /* of that scan's first snapshot */
    bool owes_truncate;      /* decided, and not given a chunk yet; not stored */
    bool truncated_in_log;   /* since the catalog was last compared; not stored */
    /* Its scan was given up. That is stored as a gap, though this session knows that its log has none. */
    bool lacks_rows;
    uint32_t scans_given_up; /* in a row; not stored */
    bool holds_log;          /* its scan could not run beside the log; not stored */
    bool awaits_scan;        /* by a catalog that is not applied yet; not stored */
};

/* The server on which the feed's slot was made, as it was last seen. */
enum slot_home {
    HOME_PRIMARY,
    HOME_STANDBY,
    HOME_PROMOTED,
};

struct stored_catalog {
    uint64_t system_identifier;
    uint32_t timeline;
    uint32_t database_oid;
    char *publication; /* the DBA's, or empty */
    char *slot_name;   /* NULL for the default */
    enum slot_home home;
    uint64_t publication_version;
    uint64_t next_chunk;
    VECTOR(struct table) tables; /* sorted by name */
    struct troubles troubles;
    struct followed_rules rules;
    struct exclusions exclusions;
    /* A commit before this position whose time is above this ceiling is stamped as if it had no time. */
    uint64_t ceiling_position;
    int64_t time_ceiling;
};

void stored_catalog_code(struct codec *codec, struct stored_catalog *stored);
/* Reads a source's stored catalog; an empty one gives no tables. */
bool stored_catalog_load(struct stored_catalog *stored, const struct source_start *start,
                         struct error *error);
void stored_catalog_free(struct stored_catalog *stored);
/* Fills the catalog, the tables, `scanning` and `incomplete`. */
void stored_catalog_describe(struct stored_catalog *stored, struct source_state *state);
/* Whether a row above max_row_size sets its table aside. If nothing else would go on, a stop is better: it
 * loses no change. */
bool stored_catalog_has_several(const struct stored_catalog *stored);
bool stored_catalog_owes_scan(struct stored_catalog *stored);
struct table *stored_catalog_find(const struct stored_catalog *stored, const char *schema, const char *name);

void table_code(struct codec *codec, struct table *table);
struct table table_copy(const struct table *table);
void table_free(struct table *table);
int table_compare_names(const void *a, const void *b);
const struct leaf *table_leaf(const struct table *table, uint32_t oid);
bool table_owes_rows(const struct table *table);
/* Of its planned scan, with its truncate. */
uint64_t table_chunks_left(const struct table *table, const struct span_set *done);
void table_outline_scan(const struct table *table, struct scan_outline *outline);
void table_forget_scan(struct table *table);
/* Retires it. One that is set aside is still asked for, so its topic ends if it is dropped. */
void table_retire(struct table *table, bool is_set_aside);
bool table_is_set_aside(const struct table *table);
