#include "tools/reader/version.h"

#include "frontier/schema/layout.h"

_Static_assert(sizeof(struct version) + COLUMNS_MAX * sizeof(struct cell) + LABEL_MAX + sizeof "..." <=
                   SORTER_RECORD_MAX,
               "the widest row must fit a record");

uint64_t cell_name_of(struct slice name)
{
    return bytes_hash(name.data, name.length, 0);
}

void cell_read(struct cells *cells, struct slice name, struct parser *parser)
{
    struct cell cell = {.name = cell_name_of(name)};
    cell.value = parser_value(parser).low << CELL_KIND_BITS | CELL_DIGEST;
    if (cells->count >= COLUMNS_MAX)
        parser_fail(parser, "it has more columns than a table can");
    else
        *VECTOR_PUSH(*cells) = cell;
}

void cells_read(struct cells *cells, struct parser *parser)
{
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}'))
        cell_read(cells, parser_name(parser), parser);
}

static int compare_cells(const void *a, const void *b)
{
    return ORDER_OF(((const struct cell *)a)->name, ((const struct cell *)b)->name);
}

bool cells_sort(struct cells *cells)
{
    VECTOR_SORT(*cells, compare_cells);
    for (size_t index = 1; index < cells->count; index++)
        if (cells->items[index - 1].name == cells->items[index].name)
            return false;
    return true;
}

struct digest cells_digest(struct cells cells)
{
    return digest_of(cells.items, cells.count * sizeof *cells.items, 0);
}

uint64_t cells_value(struct cells cells, uint64_t name)
{
    struct cell wanted = {.name = name};
    const struct cell *cell =
        cells.count > 0 ? bsearch(&wanted, cells.items, cells.count, sizeof wanted, compare_cells) : NULL;
    return cell != NULL ? cell->value : CELL_ABSENT;
}

uint64_t version_value(const struct version *version, uint64_t name)
{
    return cells_value(version_cells(version), name);
}

int version_order(const void *a, const void *b)
{
    const struct version *left = a;
    const struct version *right = b;
    if (left->table != right->table)
        return ORDER_OF(left->table, right->table);
    int order = digest_compare(left->key, right->key);
    if (order != 0)
        return order;
    if (!timestamp_equal(left->time, right->time))
        return timestamp_less(left->time, right->time) ? -1 : 1;
    if (left->kind != right->kind)
        return ORDER_OF(left->kind, right->kind);
    return left->file != right->file ? ORDER_OF(left->file, right->file) : ORDER_OF(left->line, right->line);
}

bool version_same_key(const struct version *a, const struct version *b)
{
    return a->table == b->table && digest_compare(a->key, b->key) == 0;
}

struct cells version_cells(const struct version *version)
{
    return (struct cells){(struct cell *)(version + 1), version->cell_count};
}

const char *version_label(const struct version *version)
{
    return (const char *)(version_cells(version).items + version->cell_count);
}

size_t version_size(const struct version *version)
{
    return sizeof *version + version->cell_count * sizeof(struct cell) + strlen(version_label(version)) + 1;
}

void version_add(struct sorter *sorter, struct version head, struct cells cells, struct slice label)
{
    size_t kept = LESSER(label.length, LABEL_MAX);
    while (kept > 0 && kept < label.length && (label.data[kept] & 0xc0) == 0x80)
        kept--;
    const char *ending = kept < label.length ? "..." : "";
    size_t cells_size = cells.count * sizeof *cells.items;
    struct version *version = sorter_add(sorter, sizeof head + cells_size + kept + strlen(ending) + 1);
    *version = head;
    version->cell_count = (uint16_t)cells.count;
    if (cells.count > 0)
        memcpy(version + 1, cells.items, cells_size);
    uint8_t *text = (uint8_t *)(version + 1) + cells_size;
    for (size_t index = 0; index < kept; index++)
        text[index] = GREATER(label.data[index], ' ');
    memcpy(text + kept, ending, strlen(ending) + 1);
}

struct version *version_keep(struct buffer *buffer, const struct version *version)
{
    buffer_assign(buffer, slice_of(version, version_size(version)));
    return (struct version *)buffer->data;
}
