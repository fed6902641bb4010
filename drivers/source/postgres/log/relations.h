/* The tables as the log describes them at the point being read, which may lie far behind the catalog. */
#pragma once

#include "drivers/source/postgres/catalog/lookalikes.h"
#include "drivers/source/postgres/log/filter_check.h"
#include "drivers/source/postgres/log/logged_rules.h"
#include "drivers/source/postgres/log/new_partition.h"
#include "drivers/source/postgres/log/pgoutput.h"
#include "frontier/schema/row.h"

struct enum_column {
    uint32_t index;
    uint32_t type;
    bool in_key;
};

struct relation {
    uint32_t oid;
    struct buffer description; /* its Relation message */
    uint8_t identity;          /* as that has it */
    size_t flagged;            /* how many columns that has in the identity */
    uint32_t root;             /* under which its changes came, if it is a partition */
    uint32_t described_in;     /* the transaction that last described it */
    bool is_described_again;   /* by that one */
    uint32_t aged_in; /* the transaction for which `age` was found, if it is a partition that is not stored */
    enum partition_age age;
    uint64_t generation; /* what follows is as of this one */
    struct table *table; /* NULL if the feed does not take it */
    struct layout layout;
    VECTOR(bool) is_unwanted; /* for each column of the log; see catalog/generated.h */
    bool is_withheld;         /* its changes cannot be shown without what is private; its table has a gap */
    bool logs_whole_rows;
    bool has_row_filter;
    bool is_filter_check_current; /* it began after the last description */
    struct filter_check filter_check;
    uint64_t layout_facts[2];
    uint64_t key_types_fact; /* which cannot be new unless one of those is */
    VECTOR(struct enum_column) enums;
    bool may_have_lookalikes;
    struct key_set key_set; /* it outlasts a change of the layout, unless the key changes */
    uint64_t key_set_key;
};

struct table_by_oid {
    uint32_t oid;
    struct table *table;
};

struct relations {
    struct database *database;
    struct logged_rules rules;
    struct types types;
    VECTOR(struct relation) all;        /* sorted by oid */
    VECTOR(struct table_by_oid) tables; /* likewise */
    uint64_t generation;
    uint64_t last_serial;
    uint64_t commit_position;  /* of the transaction that is being read */
    uint32_t xid;              /* likewise */
    uint32_t described_last;   /* under a root, the partition that the next change is from */
    VECTOR(uint32_t) filtered; /* the tables whose rows in this transaction are being checked */
    struct value values[COLUMNS_MAX];
};

void relations_free(struct relations *self);
/* After the stored tables or the types have changed. */
void relations_refresh(struct relations *self, struct stored_catalog *stored);
/* Takes these types in place of its own, so that changes still in the log are read with the newest. */
void relations_adopt_types(struct relations *self, struct types *types, struct stored_catalog *stored);
/* The table of the feed that has this oid, whatever it is called by now; or NULL. */
struct table *relations_table(const struct relations *self, uint32_t oid);
void relations_describe(struct relations *self, const struct pgoutput_message *message, struct slice bytes);
/* Before a change to `oid`: shares column rules with the partition that it is from, if that is a new one. */
void relations_share_rules(struct relations *self, uint32_t oid);
/* NULL, with an error, if the log has not described it. */
struct relation *relations_find(struct relations *self, uint32_t oid);

/* Whether an old row that claims to be whole may be only a key: the log labels it by the root's identity,
 * and fills it by the partition's. */
bool relations_doubt_old_row(struct relations *self, const struct relation *relation, struct slice old_row);

/* Whether an old row may be from a partition that logged something other than what identifies it in the feed.
 */
bool relations_cannot_identify(struct relations *self, const struct relation *relation, struct slice old_row);

/* Whether it is an update that brings a row into the row filter, which comes as an insert, and lacks the
 * large values that it left alone. */
bool relations_lack_values(struct relations *self, const struct relation *relation,
                           const struct pgoutput_message *change);

/* For a change of a table with a row filter; see filter_check.h. */
void relations_check_filter(struct relations *self, struct relation *relation,
                            const struct pgoutput_message *change);
/* Before a commit: gives a gap to each table that had a row outside its filter. Returns whether any had. */
bool relations_finish_filter_checks(struct relations *self);

enum news {
    NEWS_NONE,
    NEWS_MEMBER, /* a partition, an enum label or an identity that the feed did not know; or a gap */
    NEWS_LAYOUT, /* other columns, or another key */
};

/* Notes which partition a change is from, also where the feed does not take its root. Returns whether that
 * was news. A partition that does not log what the feed needs gives its table a gap. */
bool relations_observe_partition(struct relations *self, const struct relation *relation);
/* Adds to the table's facts what this change shows. Without `take_layout` a new layout is only reported. */
enum news relations_observe(struct relations *self, struct relation *relation,
                            const struct pgoutput_message *change, bool take_layout);
