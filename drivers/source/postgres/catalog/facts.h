/* What the rows already in the sink take for granted about their table, as a set of hashes.
 *
 * The catalog gives a table's facts, and the log adds those that it shows to have held for a while: a column
 * list, a partition, an enum label. Once the catalog lacks one of them, rows have changed with nothing in the
 * log. That also catches a change that was undone before anyone looked. */
#pragma once

#include "drivers/source/postgres/catalog/types.h"

/* What the loss of a fact means. */
enum fact_kind {
    FACT_VALUES,  /* rows have other columns or values */
    FACT_ROWS,    /* rows may be gone, or have other keys */
    FACT_STORAGE, /* the same, unless a TRUNCATE in the log explains it */
    FACT_DOUBT,   /* probably nothing: something was changed and changed back, maybe with writes between */
};

/* Sorted. */
struct facts {
    uint64_t *items;
    size_t count;
};

uint64_t fact_of(enum fact_kind kind, const char *subject, uint64_t number, struct slice bytes);
uint64_t fact_of_columns(const struct layout *layout, const uint32_t *type_oids);
uint64_t fact_of_structure(const struct layout *layout, uint32_t columns_ever);
uint64_t fact_of_key(const struct layout *layout);
uint64_t fact_of_key_types(const struct layout *layout, const uint32_t *type_oids, const struct types *types);
#define FEW_DIGITS 38
/* That a numeric column has no more digits than a typed sink's decimals. It can lose that with no rewrite. */
uint64_t fact_of_few_digits(uint32_t column, bool in_key);
uint64_t fact_of_identity(char identity);
uint64_t fact_of_leaf(uint32_t oid);
uint64_t fact_of_lineage(uint32_t leaf_oid, uint64_t lineage);
uint64_t fact_of_storage(uint32_t leaf_oid, uint32_t filenode);
/* That the log has rows of a new partition which may be gone. The catalog never has this one. */
uint64_t fact_of_emptied(uint32_t leaf_oid);
uint64_t fact_of_label(uint32_t enum_oid, struct slice label, bool in_key);
/* That a label has had its name since this transaction. */
uint64_t fact_of_naming(uint32_t label_oid, uint32_t xid, bool in_key);

bool facts_have(const struct facts *facts, uint64_t fact);
/* Returns whether it was new. */
bool facts_add(struct facts *facts, uint64_t fact);
/* The labels of every enum in a column's type, and the history of every composite in it. */
void facts_add_type(struct facts *facts, const struct types *types, uint32_t oid, bool in_key);
/* A bit for each kind of fact that `before` has and `after` lacks, and that is not `explained`. */
unsigned facts_lost(const struct facts *before, const struct facts *after, const struct facts *explained);
