#include "perf/checking_disk.h"

#include "dataplane/format/parquet/typed_json.h"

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

static void inspect_parquet(struct checking_disk *self, struct slice bytes)
{
    struct error error = {0};
    struct change_file *file = change_file_open(parquet_input_of_bytes("a file", &bytes), &error);
    INVARIANT(file != NULL);
    struct change_printer *printer = change_printer_create(file);
    struct buffer line = {0};
    for (uint64_t row = 0; row < file->reader->footer.rows; row += ROWS_FOR_EACH_CHECK, line.length = 0) {
        struct typed_change change;
        INVARIANT(change_file_read(file, row, &change, &error));
        change_printer_append(printer, &change, &line);
        self->rows_checked++;
        self->rows_wrong += !workload_check(self->workload, buffer_slice(&line));
    }
    self->rows += file->reader->footer.rows;
    buffer_free(&line);
    change_printer_destroy(printer);
    change_file_close(file);
}

/* Parquet can only be read whole, so a file is kept until it is closed. Its place is its descriptor. */
static void keep(struct checking_disk *self, struct disk_operation *operation)
{
    int64_t reading_ns = stopwatch_read_ns(self->stopwatch);
    if (operation->verb == DISK_CREATE) {
        operation->result = (int)self->files.count;
        (void)VECTOR_PUSH(self->files);
    } else if (operation->verb == DISK_WRITE) {
        INVARIANT(operation->offset == self->files.items[operation->descriptor].length);
        buffer_append(&self->files.items[operation->descriptor], operation->data, operation->length);
    } else if (operation->verb == DISK_TRUNCATE) {
        self->files.items[operation->descriptor].length = operation->length;
    } else if (operation->verb == DISK_CLOSE) {
        inspect_parquet(self, buffer_slice(&self->files.items[operation->descriptor]));
        buffer_free(&self->files.items[operation->descriptor]);
    }
    stopwatch_rewind(self->stopwatch, reading_ns);
}

static void disk_submit(struct disk *disk, struct disk_operation *operation)
{
    struct checking_disk *self = (struct checking_disk *)disk;
    bool is_sync = operation->verb == DISK_SYNC;
    struct operation_queue *queue = is_sync ? &self->syncs : &self->others;
    operation->result = operation->verb == DISK_WRITE ? (int)operation->length : 0;
    if (self->is_parquet)
        keep(self, operation);
    else if (operation->verb == DISK_WRITE)
        inspect(self, slice_of(operation->data, operation->length));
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
