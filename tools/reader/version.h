/* What verify keeps of a row: digests in place of values, so that its size does not depend on theirs. */
#pragma once

#include "frontier/base/timestamp.h"
#include "tools/reader/parser.h"
#include "tools/reader/sorter.h"

#define LABEL_MAX 160

/* The low two bits of a cell's value. */
enum cell_kind {
    CELL_ABSENT,
    CELL_DIGEST,    /* the other bits are of the value's digest */
    CELL_UNCHANGED, /* it is as in the key's previous version */
    CELL_MOVED,     /* it comes from another key; the other bits number the slot where that key leaves it */
};
#define CELL_KIND_BITS 2

struct cell {
    uint64_t name;
    uint64_t value;
};

/* Sorted by name. */
struct cells {
    struct cell *items;
    size_t count;
};

/* Versions of one key and time sort in this order. */
enum version_kind {
    VERSION_TRUNCATE, /* its key is zero, so a table's truncates come before its rows */
    VERSION_PUT,
    VERSION_DELETE,
    VERSION_TAKEN,  /* by a delete_where */
    VERSION_MOVE,   /* filed under the old key, at the time of its delete, with the cells that it hands on */
    VERSION_ADD,    /* to a bag; the key is a digest of the whole row */
    VERSION_REMOVE, /* from a bag */
    VERSION_LATER,  /* the key changes after the last RESOLVED */
    VERSION_DATABASE,
};

/* In a sorter its cells follow it, and then its label: the key as text, or a bag's row. */
struct version {
    uint32_t table;
    uint8_t kind;
    bool in_bag;
    uint16_t cell_count;
    struct digest key;
    struct timestamp time;
    uint64_t file; /* rises with the file's name */
    uint64_t line;
};

static inline enum cell_kind cell_kind_of(uint64_t value)
{
    return (enum cell_kind)(value & ((1U << CELL_KIND_BITS) - 1));
}

uint64_t cell_name_of(struct slice name);
/* Reads a value, and adds its cell. */
void cell_read(struct cells *cells, struct slice name, struct parser *parser);
/* Reads an object, and adds a cell for each member. Finish with cells_sort. */
void cells_read(struct cells *cells, struct parser *parser);
/* False if two have one name. */
bool cells_sort(struct cells *cells);
struct digest cells_digest(struct cells cells);
/* The value of the cell with this name, or CELL_ABSENT. */
uint64_t cells_value(struct cells cells, uint64_t name);
uint64_t version_value(const struct version *version, uint64_t name);

int version_order(const void *a, const void *b);
bool version_same_key(const struct version *a, const struct version *b);
struct cells version_cells(const struct version *version);
const char *version_label(const struct version *version);
size_t version_size(const struct version *version);
void version_add(struct sorter *sorter, struct version head, struct cells cells, struct slice label);
/* The copy is valid until the buffer changes. */
struct version *version_keep(struct buffer *buffer, const struct version *version);
