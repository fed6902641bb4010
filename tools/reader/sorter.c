#include "tools/reader/sorter.h"

#include "frontier/base/units.h"

#define WINDOW (64 * KIB)
#define MEMORY_MIN (2 * SORTER_BUDGET_MIN)
#define MEMORY_MAX (64 * (1024 * MIB))

struct entry {
    uint64_t size; /* of the whole entry, a multiple of 8 */
    uint8_t record[];
};

struct run {
    uint64_t start;
    uint64_t end;
};

/* A run that is being merged, and the part of it that is in memory. */
struct cursor {
    struct run unread;
    uint8_t *window;
    size_t at;
    size_t filled;
};

struct sorter {
    record_order *order;
    size_t budget;
    struct scratch file;
    VECTOR(struct run) runs;
    struct buffer output; /* on its way to the file's end */

    uint8_t *arena;
    size_t used;
    VECTOR(size_t) held; /* offsets in the arena */

    bool taking;
    size_t taken;
    VECTOR(struct cursor) heap; /* the least entry first */
};

struct sorter *sorter_new(record_order *order, size_t budget, struct error *error)
{
    struct sorter *self = NEW(struct sorter);
    *self = (struct sorter){
        .order = order, .budget = GREATER(budget, SORTER_BUDGET_MIN), .file = scratch_new(error)};
    return self;
}

void sorter_free(struct sorter *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (cursor, self->heap)
        free(cursor->window);
    VECTOR_FREE(self->heap);
    VECTOR_FREE(self->runs);
    VECTOR_FREE(self->held);
    buffer_free(&self->output);
    scratch_free(&self->file);
    free(self->arena);
    free(self);
}

static struct entry *held_at(const struct sorter *self, size_t offset)
{
    return (struct entry *)(self->arena + offset);
}

static int compare_held(const void *a, const void *b, void *sorter)
{
    const struct sorter *self = sorter;
    return self->order(held_at(self, *(const size_t *)a)->record, held_at(self, *(const size_t *)b)->record);
}

static void sort_held(struct sorter *self)
{
    if (self->held.count > 1)
        qsort_r(self->held.items, self->held.count, sizeof(size_t), compare_held, self);
}

static void flush(struct sorter *self)
{
    scratch_write(&self->file, self->file.length, buffer_slice(&self->output));
    self->output.length = 0;
}

static void write_entry(struct sorter *self, const struct entry *entry)
{
    if (self->output.length + entry->size > WINDOW)
        flush(self);
    buffer_append(&self->output, entry, entry->size);
}

static void end_run(struct sorter *self, uint64_t start)
{
    flush(self);
    *VECTOR_PUSH(self->runs) = (struct run){start, self->file.length};
}

static void spill(struct sorter *self)
{
    uint64_t start = self->file.length;
    sort_held(self);
    VECTOR_EACH (offset, self->held)
        write_entry(self, held_at(self, *offset));
    end_run(self, start);
    VECTOR_FREE(self->held);
    self->used = 0;
}

void *sorter_add(struct sorter *self, size_t size)
{
    INVARIANT(!self->taking && size <= SORTER_RECORD_MAX);
    size = sizeof(struct entry) + (size + 7) / 8 * 8;
    /* An offset is held in a vector that doubles, and copied once more by the sort. */
    if (self->used + size + 3 * sizeof(size_t) * self->held.count > self->budget)
        spill(self);
    if (self->arena == NULL)
        self->arena = memory_resize(NULL, self->budget);
    struct entry *entry = memset(held_at(self, self->used), 0, size);
    entry->size = size;
    *VECTOR_PUSH(self->held) = self->used;
    self->used += size;
    return entry->record;
}

static const struct entry *entry_of(const struct cursor *cursor)
{
    return (const struct entry *)(cursor->window + cursor->at);
}

/* Brings the cursor's entry whole into its window. False at the run's end. */
static bool load(struct sorter *self, struct cursor *cursor)
{
    size_t kept = cursor->filled - cursor->at;
    if (kept > 0 && kept >= entry_of(cursor)->size)
        return true;
    size_t wanted = LESSER(WINDOW - kept, cursor->unread.end - cursor->unread.start);
    memmove(cursor->window, cursor->window + cursor->at, kept);
    scratch_read(&self->file, cursor->unread.start, cursor->window + kept, wanted);
    cursor->unread.start += wanted;
    cursor->at = 0;
    cursor->filled = kept + wanted;
    return wanted > 0 && !has_failed(self->file.error);
}

static void sift_down(struct sorter *self, size_t parent)
{
    struct cursor *heap = self->heap.items;
    for (size_t child; (child = 2 * parent + 1) < self->heap.count; parent = child) {
        child += child + 1 < self->heap.count &&
                 self->order(entry_of(&heap[child + 1])->record, entry_of(&heap[child])->record) < 0;
        if (self->order(entry_of(&heap[parent])->record, entry_of(&heap[child])->record) <= 0)
            return;
        struct cursor greater = heap[parent];
        heap[parent] = heap[child];
        heap[child] = greater;
    }
}

static void begin_merge(struct sorter *self, const struct run *runs, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct cursor cursor = {.unread = runs[index], .window = memory_resize(NULL, WINDOW)};
        if (load(self, &cursor))
            *VECTOR_PUSH(self->heap) = cursor;
        else
            free(cursor.window);
    }
    for (size_t index = self->heap.count / 2; index-- > 0;)
        sift_down(self, index);
}

static void drop_least(struct sorter *self)
{
    struct cursor *least = self->heap.items;
    least->at += entry_of(least)->size;
    if (!load(self, least)) {
        free(least->window);
        *least = self->heap.items[--self->heap.count];
    }
    sift_down(self, 0);
}

/* Merges the oldest runs into longer ones, until a window on each that is left fits the budget. */
static void merge_runs(struct sorter *self)
{
    spill(self);
    free(self->arena);
    self->arena = NULL;
    size_t width = self->budget / WINDOW;
    size_t first = 0;
    for (; self->runs.count - first > width; first += width) {
        uint64_t start = self->file.length;
        for (begin_merge(self, self->runs.items + first, width); self->heap.count > 0; drop_least(self))
            write_entry(self, entry_of(self->heap.items));
        end_run(self, start);
    }
    begin_merge(self, self->runs.items + first, self->runs.count - first);
}

const void *sorter_next(struct sorter *self)
{
    if (!self->taking)
        (self->runs.count > 0 ? merge_runs : sort_held)(self);
    else if (self->heap.count > 0)
        drop_least(self);
    self->taking = true;
    if (has_failed(self->file.error))
        return NULL;
    if (self->taken < self->held.count)
        return held_at(self, self->held.items[self->taken++])->record;
    return self->heap.count > 0 ? entry_of(self->heap.items)->record : NULL;
}

bool memory_flag_parse(const struct arguments *arguments, uint64_t *memory, struct error *error)
{
    const char *size = arguments_value(arguments, "memory");
    return (parse_size(size != NULL ? size : MEMORY_DEFAULT, memory) && *memory >= MEMORY_MIN &&
            *memory <= MEMORY_MAX) ||
           error_set(error, ERROR_USAGE, "--memory takes a size from 512KiB to 64GiB, such as 256MiB");
}
