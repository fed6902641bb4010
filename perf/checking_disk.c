#include "perf/checking_disk.h"

/* Parsing more often would push the core's own code and data out of its caches. */
#define ROWS_FOR_EACH_CHECK 4000

static void inspect(struct checking_disk *self, struct slice bytes)
{
    int64_t reading_ns = stopwatch_read_ns(self->stopwatch);
    const uint8_t *end = bytes.data + bytes.length;
    const uint8_t *line = bytes.data;
    for (size_t count = 0;; count++, self->rows++) {
        const uint8_t *newline = memchr(line, '\n', (size_t)(end - line));
        if (newline == NULL)
            break;
        /* The first may have begun in the write before. */
        if (count == 1 && self->rows >= self->rows_checked * ROWS_FOR_EACH_CHECK) {
            self->rows_checked++;
            self->rows_wrong += !workload_check(self->workload, slice_of(line, (size_t)(newline - line)));
        }
        line = newline + 1;
    }
    stopwatch_rewind(self->stopwatch, reading_ns);
}

static void disk_submit(struct disk *disk, struct disk_operation *operation)
{
    struct checking_disk *self = (struct checking_disk *)disk;
    bool is_sync = operation->verb == DISK_SYNC;
    struct operation_queue *queue = is_sync ? &self->syncs : &self->others;
    if (operation->verb == DISK_WRITE)
        inspect(self, slice_of(operation->data, operation->length));
    operation->result = operation->verb == DISK_WRITE ? (int)operation->length : 0;
    queue->due_ns[queue->added % DISK_DEPTH] =
        is_sync ? stopwatch_read_ns(self->stopwatch) + self->sync_ns : 0;
    queue->items[queue->added++ % DISK_DEPTH] = operation;
}

static struct disk_operation *disk_reap(struct disk *disk)
{
    struct checking_disk *self = (struct checking_disk *)disk;
    struct operation_queue *queue = self->others.taken < self->others.added ? &self->others : &self->syncs;
    if (queue->taken == queue->added ||
        (queue == &self->syncs &&
         stopwatch_read_ns(self->stopwatch) < queue->due_ns[queue->taken % DISK_DEPTH]))
        return NULL;
    return queue->items[queue->taken++ % DISK_DEPTH];
}

/* Pinning would touch every page. */
static void disk_pin(struct disk *disk, void *memory, size_t length)
{
    (void)disk;
    memset(memory, 0, length);
}

void checking_disk_init(struct checking_disk *self, struct workload *workload, struct stopwatch *stopwatch,
                        int64_t sync_ns)
{
    *self = (struct checking_disk){
        .disk = {.submit = disk_submit, .reap = disk_reap, .pin = disk_pin, .descriptor = -1},
        .workload = workload,
        .stopwatch = stopwatch,
        .sync_ns = sync_ns,
    };
}
