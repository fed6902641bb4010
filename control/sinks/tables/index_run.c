#include "control/sinks/tables/index_run.h"

#include <errno.h>
#include <inttypes.h>

#define BUCKET_ENTRIES 64
#define WINDOW_ENTRIES 4096
#define ALWAYS_IN_MEMORY 256 /* entries, which are not worth a file */
#define INSERTION_SORT_MAX 32
#define MEMORY_SHARE 4 /* of table_memory, one part in this many */

static unsigned bits_for(uint64_t buckets)
{
    return 64 - (unsigned)__builtin_clzll(buckets | 1);
}

static int compare_entries(const void *a, const void *b)
{
    const struct index_entry *first = a;
    const struct index_entry *second = b;
    return entry_less(*second, *first) - entry_less(*first, *second);
}

static void sort_bucket(struct index_entry *entries, size_t count)
{
    if (count > INSERTION_SORT_MAX) {
        qsort(entries, count, sizeof *entries, compare_entries);
        return;
    }
    for (size_t next = 1; next < count; next++) {
        struct index_entry entry = entries[next];
        size_t place = next;
        for (; place > 0 && entry_less(entry, entries[place - 1]); place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

/* Digests are spread evenly, so one pass by their first bits leaves only a few in each bucket. */
struct index_entry *entries_sort(const struct index_entry *entries, size_t count)
{
    unsigned shift = 64 - bits_for(count / 4);
    size_t buckets = (size_t)1 << (64 - shift);
    uint32_t *places = memory_zeroed(buckets + 1, sizeof *places);
    struct index_entry *sorted = memory_resize(NULL, (count + 1) * sizeof *sorted);
    for (size_t index = 0; index < count; index++)
        places[(entries[index].high >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++)
        places[bucket] += places[bucket - 1];
    for (size_t index = 0; index < count; index++)
        sorted[places[entries[index].high >> shift]++] = entries[index];
    for (size_t bucket = 0, start = 0; bucket < buckets; start = places[bucket++])
        sort_bucket(sorted + start, places[bucket] - start);
    free(places);
    return sorted;
}

static int perform(const struct index_run *self, struct disk_operation operation)
{
    operation.path = self->path;
    return disk_run(self->context->host->spool.disk, operation);
}

static bool check_written(const struct index_run *self, int result, struct error *error)
{
    return result >= 0 || error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", self->path,
                                    strerror(-result), disk_remedy(-result));
}

struct index_run *index_run_create(struct stage_context *context, uint64_t most, struct error *error)
{
    struct index_run *self = NEW(struct index_run);
    uint64_t bytes = most * sizeof(struct index_entry);
    *self = (struct index_run){
        .context = context, .bits = bits_for(most / BUCKET_ENTRIES), .capacity = most, .descriptor = -1};
    if (atomic_fetch_add(&context->index_bytes, bytes) + bytes > context->options.memory / MEMORY_SHARE &&
        most > ALWAYS_IN_MEMORY) {
        context->index_bytes -= bytes;
        self->capacity = WINDOW_ENTRIES;
        self->path = text_format("%s/index-%" PRIu64, context->folder, ++context->last_run);
        self->descriptor = perform(self, (struct disk_operation){.verb = DISK_CREATE});
    }
    self->starts = memory_zeroed(((size_t)1 << self->bits) + 1, sizeof *self->starts);
    self->entries = memory_resize(NULL, (self->capacity + 1) * sizeof *self->entries);
    if (self->path == NULL || check_written(self, self->descriptor, error))
        return self;
    index_run_destroy(self);
    return NULL;
}

/* The last `count` entries. */
static bool write_entries(struct index_run *self, uint64_t count, struct error *error)
{
    int result = 0;
    for (uint64_t done = 0, length = count * sizeof *self->entries; result >= 0 && done < length;
         done += result)
        result = perform(
            self, (struct disk_operation){.verb = DISK_WRITE,
                                          .descriptor = self->descriptor,
                                          .data = (const uint8_t *)self->entries + done,
                                          .offset = (self->count - count) * sizeof *self->entries + done,
                                          .length = length - done});
    return check_written(self, result, error);
}

bool index_run_add(struct index_run *self, struct index_entry entry, struct error *error)
{
    while (self->buckets <= entry.high >> (64 - self->bits))
        self->starts[self->buckets++] = self->count;
    if (self->path == NULL) {
        self->entries[self->count++] = entry;
        return true;
    }
    self->entries[self->count++ % WINDOW_ENTRIES] = entry;
    return self->count % WINDOW_ENTRIES != 0 || write_entries(self, WINDOW_ENTRIES, error);
}

static void close_file(struct index_run *self)
{
    if (self->descriptor >= 0)
        perform(self, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = self->descriptor});
    self->descriptor = -1;
    free(self->entries);
    self->entries = NULL;
}

bool index_run_finish(struct index_run *self, struct error *error)
{
    while (self->buckets <= UINT64_C(1) << self->bits)
        self->starts[self->buckets++] = self->count;
    if (self->path == NULL)
        return true;
    bool is_written = write_entries(self, self->count % WINDOW_ENTRIES, error);
    close_file(self);
    return is_written;
}

void index_run_destroy(struct index_run *self)
{
    if (self == NULL)
        return;
    close_file(self);
    if (self->path != NULL)
        perform(self, (struct disk_operation){.verb = DISK_REMOVE});
    else
        self->context->index_bytes -= self->capacity * sizeof(struct index_entry);
    free(self->path);
    free(self->starts);
    free(self);
}

/* Takes at hand the entries from this place on: all that are in memory, or at most `most` of a file. */
static void load(struct run_cursor *self, uint64_t place, uint64_t most)
{
    const struct index_run *run = self->run;
    uint64_t count = run->count - place;
    self->at = NULL;
    if (count == 0 || self->failure != 0)
        return;
    if (run->path != NULL) {
        count = LESSER(count, CLAMPED(most, 1, WINDOW_ENTRIES));
        int result = perform(run, (struct disk_operation){.verb = DISK_READ,
                                                          .descriptor = self->descriptor,
                                                          .into = (uint8_t *)self->window,
                                                          .offset = place * sizeof *self->window,
                                                          .length = count * sizeof *self->window});
        if (result != (int)(count * sizeof *self->window)) {
            self->failure = result < 0 ? -result : EIO;
            return;
        }
    }
    self->at = run->path != NULL ? self->window : run->entries + place;
    self->end = self->at + count;
    self->end_place = place + count;
}

struct run_cursor run_cursor_open(const struct index_run *run)
{
    struct run_cursor self = {.run = run, .descriptor = -1};
    if (run->path != NULL) {
        self.window = memory_resize(NULL, WINDOW_ENTRIES * sizeof *self.window);
        self.descriptor = perform(run, (struct disk_operation){.verb = DISK_OPEN});
        self.failure = self.descriptor < 0 ? -self.descriptor : 0;
    }
    load(&self, 0, BUCKET_ENTRIES);
    return self;
}

void run_cursor_refill(struct run_cursor *self)
{
    load(self, self->end_place, WINDOW_ENTRIES);
}

void run_cursor_seek(struct run_cursor *self, struct index_entry wanted)
{
    if (self->at == NULL)
        return;
    const uint64_t *bucket = &self->run->starts[wanted.high >> (64 - self->run->bits)];
    /* With the entry after the bucket, at which a search of it ends. */
    if (bucket[0] >= self->end_place)
        load(self, bucket[0], bucket[1] - bucket[0] + 1);
    else if (self->end_place - bucket[0] < (uint64_t)(self->end - self->at))
        self->at = self->end - (self->end_place - bucket[0]);
    while (self->at != NULL && entry_less(*self->at, wanted))
        run_cursor_next(self);
}

bool run_cursor_close(struct run_cursor *self, struct error *error)
{
    if (self->descriptor >= 0)
        perform(self->run, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = self->descriptor});
    free(self->window);
    return self->failure == 0 ||
           error_set(error, ERROR_TRANSIENT, "cannot read %s: %s", self->run->path, strerror(self->failure));
}
