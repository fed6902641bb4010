/* The source's stored catalog: its tables, as they are at the place in the log that has been reached.
 *
 * Within a transaction only flags and names change, and a state stores them before its commit. A table's
 * standing changes only with a tick, so that a replay counts the same rows. */
#pragma once

#include "drivers/source/mysql/catalog/live.h"
#include "drivers/source/mysql/catalog/privacy.h"

/* These numbers are stored. */
enum mysql_standing {
    STANDING_OUTSIDE, /* it has left, or is only known as the cause of a cascade */
    STANDING_TAKEN,
    STANDING_ASIDE,
};

/* A column as the log calls it by now. */
struct logged_name {
    char *name;
    uint32_t id;
    bool is_edited; /* since the catalog was last compared, as is the next */
    bool is_redefined;
};

struct dependent {
    struct mysql_table *table;
    const struct cascade_cause *cause;
};

struct mysql_table {
    struct table_name name;
    enum mysql_standing standing;
    char *reason; /* why it is set aside */

    /* As of the last comparison. */
    struct table_shape shape;
    struct layout layout; /* only its ids and treatments are stored */
    struct making making;
    struct cascade_causes causes;

    VECTOR(struct logged_name) names;
    uint32_t last_id;
    VECTOR(struct recorded_column) history;

    bool has_rows;           /* the sink may have some */
    bool is_muted;           /* its changes are left out until its scan begins */
    bool is_dropped;         /* it ends with a truncate */
    bool is_leaving;         /* it ends without one */
    bool is_unsettled;       /* DDL has named it since the last comparison */
    bool is_in_doubt;        /* the next will show whether it needs a scan */
    bool is_replaced;        /* by another table of that name, since the last */
    bool has_unknown_causes; /* so any delete or update may have cascaded to it */
    bool owes_truncate;
    bool owes_scan;
    bool holds_log;          /* its scan has failed beside the log */
    struct text_list cursor; /* SQL for the key up to which it is scanned */

    /* The rest is not stored. */
    uint64_t revision; /* new whenever a table map could mean something else */
    VECTOR(struct dependent) dependents;
    bool is_scanned; /* by the round that is under way */
    bool is_lost;    /* to that round */
    char *trouble;   /* for which it is set aside, or about to be, until `retry_ns` */
    int64_t retry_ns;
    int64_t unread_since_ns; /* since when no comparison has got its columns; 0 if the last has */
    unsigned troubles;
    unsigned rescans; /* that changes outside the log have forced since RESOLVED could last move */
    unsigned failed_scans;
};

struct mysql_catalog {
    char *home;
    uint64_t applied_position; /* the statements below it have had their effect */
    bool expects_tables;       /* the log has made some that no comparison has shown yet */
    struct privacy privacy;
    VECTOR(struct mysql_table *) tables; /* by id */

    /* The rest is not stored. */
    const struct source_settings *settings;
    struct source_host *host;
    struct error *error;
    struct table_choice choice;
    struct mysql_table **index;
    size_t index_size;
    uint64_t last_serial;
    bool must_store;
    bool has_departures;     /* some table may be dropped, leaving or in trouble */
    bool has_unknown_causes; /* some table may, and is not spoiled yet */
    bool wants_comparison;
};

bool is_mysql_catalog(struct slice stored);
/* Fills a zeroed one, which is to be freed either way. */
bool mysql_catalog_load(struct mysql_catalog *self, struct slice stored);
void mysql_catalog_store(struct mysql_catalog *self, struct buffer *stored);
void mysql_catalog_free(struct mysql_catalog *self);

struct mysql_table *mysql_catalog_find_logged(const struct mysql_catalog *self, struct slice database,
                                              struct slice name);
struct mysql_table *mysql_catalog_find(const struct mysql_catalog *self, struct table_name name);
/* By a name as a person writes it in SQL. */
struct mysql_table *mysql_catalog_find_written(const struct mysql_catalog *self, const char *written);
/* Finds it, or adds it outside the feed. NULL if there are too many. */
struct mysql_table *mysql_catalog_enter(struct mysql_catalog *self, struct table_name name);
/* The tables of the former home database are those of the new one. */
void mysql_catalog_move_home(struct mysql_catalog *self, const char *home);
/* After any table's causes have changed. */
void mysql_catalog_link_dependents(struct mysql_catalog *self);
/* Makes the layout for the table's shape. Its columns' ids are those of its names. */
void mysql_catalog_make_layout(struct mysql_catalog *self, struct mysql_table *table);

/* No RESOLVED may pass. */
bool mysql_catalog_is_incomplete(const struct mysql_catalog *self);
/* Fills the catalog, the tables, and what they lack. */
void mysql_catalog_describe(struct mysql_catalog *self, bool with_layouts, struct source_state *state);

/* NULL if it has none. */
struct logged_name *mysql_table_column(const struct mysql_table *self, const char *name);
/* The place in its shape of the column with this id, or -1. */
int mysql_table_place_of(const struct mysql_table *self, uint32_t id);
void mysql_table_forget_names(struct mysql_table *self);
/* The sink's rows all have the present columns. */
void mysql_table_reset_history(struct mysql_table *self);
