/* Goes through each key's versions in time order: checks that the files had them so, and finds the key's
 * state at the last RESOLVED. */
#include "tools/reader/audit.h"

struct replay {
    struct audit *audit;
    struct timestamp emptied; /* the table's last truncate up to the last RESOLVED */
    struct version key;       /* the first version of this key, or zeros */
    struct version previous;  /* the last one that is a row of a file; its line is 0 before the first */
    bool is_move_taken;       /* `previous` is a delete that a moved_from has claimed */
    bool changes_later;
    bool exists;
    /* The key's row. It outlasts a delete, for the sake of a move. */
    struct buffer row;
    struct buffer spare;
};

static void complain(struct replay *self, const struct version *version, const char *fault)
{
    const char *label = version_label(version);
    audit_row_violation(self->audit, version, slice_of(label, strlen(label)), fault);
}

static void check_order(struct replay *self, const struct version *version)
{
    const struct version *previous = &self->previous;
    bool is_doubled = timestamp_equal(previous->time, version->time);
    bool is_early =
        previous->file != version->file ? version->file < previous->file : version->line < previous->line;
    if (previous->line != 0 && (is_doubled || is_early)) {
        char *place = audit_place(self->audit, previous);
        char *fault = text_format(is_doubled ? "appears twice; the other is at %s"
                                             : "is out of order: an older version comes after it, at %s",
                                  place);
        complain(self, version, fault);
        free(fault);
        free(place);
    }
    self->previous = *version;
    self->is_move_taken = false;
}

static uint64_t old_value(const struct replay *self, uint64_t name)
{
    return self->row.length > 0 ? version_value((const struct version *)self->row.data, name) : CELL_ABSENT;
}

static uint64_t current_name(const struct replay *self, uint64_t name)
{
    uint64_t current = cells_value(self->audit->tables.items[self->key.table]->renamed, name);
    return current != CELL_ABSENT ? current : name;
}

static void put(struct replay *self, const struct version *version)
{
    struct cells cells = version_cells(version_keep(&self->spare, version));
    if (self->audit->tables.items[version->table]->renamed.count > 0) {
        VECTOR_EACH (cell, cells)
            cell->name = current_name(self, cell->name);
        cells_sort(&cells);
    }
    VECTOR_EACH (cell, cells)
        if (cell->value == CELL_UNCHANGED)
            cell->value = self->exists ? old_value(self, cell->name) : CELL_ABSENT;
    struct buffer old = self->row;
    self->row = self->spare;
    self->spare = old;
    self->exists = true;
}

static void move(struct replay *self, const struct version *version)
{
    if (self->previous.kind != VERSION_DELETE || !timestamp_equal(self->previous.time, version->time) ||
        self->is_move_taken) {
        struct buffer copy = {0};
        struct version *row = version_keep(&copy, version);
        row->time.logical++;
        complain(self, row, "is a row's moved_from, but has no delete of its own just before");
        buffer_free(&copy);
        return;
    }
    self->is_move_taken = true;
    VECTOR_EACH (cell, version_cells(version)) {
        uint64_t value = old_value(self, current_name(self, cell->name));
        scratch_write(&self->audit->slots, (cell->value >> CELL_KIND_BITS) * sizeof value,
                      slice_of(&value, sizeof value));
    }
}

static void pass_on(struct replay *self, const struct version *version)
{
    size_t size = version_size(version);
    if (self->audit->tables.items[version->table]->is_compared)
        memcpy(sorter_add(self->audit->states, size), version, size);
}

static void end_key(struct replay *self)
{
    if (self->exists)
        pass_on(self, (const struct version *)self->row.data);
    if (self->changes_later && self->audit->tables.items[self->key.table]->is_compared) {
        self->key.kind = VERSION_LATER;
        version_add(self->audit->states, self->key, (struct cells){0}, slice_of("", 0));
    }
    self->previous = (struct version){0};
    self->exists = self->changes_later = false;
    self->row.length = 0;
}

static void apply(struct replay *self, const struct version *version)
{
    if (version->kind == VERSION_PUT || version->kind == VERSION_DELETE)
        check_order(self, version);
    /* Above the last RESOLVED, a move's delete may be in a file that is still to come. */
    if (timestamp_less(self->audit->resolved, version->time)) {
        self->changes_later |= version->kind != VERSION_TRUNCATE;
    } else if (version->kind == VERSION_TRUNCATE) {
        self->emptied = version->time;
    } else if (version->kind == VERSION_MOVE) {
        move(self, version);
    } else if (version->kind == VERSION_DELETE || version->kind == VERSION_TAKEN) {
        self->row.length = self->exists ? self->row.length : 0;
        self->exists = false;
    } else if (timestamp_less(self->emptied, version->time)) {
        (version->in_bag ? pass_on : put)(self, version);
    }
}

void audit_replay(struct audit *self)
{
    struct replay replay = {.audit = self};
    for (const struct version *version; (version = sorter_next(self->changes)) != NULL;) {
        if (!version_same_key(version, &replay.key)) {
            end_key(&replay);
            if (version->table != replay.key.table)
                replay.emptied = timestamp_at(0, 0);
            replay.key = *version;
        }
        apply(&replay, version);
    }
    end_key(&replay);
    buffer_free(&replay.row);
    buffer_free(&replay.spare);
    sorter_free(self->changes);
    self->changes = NULL;
}
