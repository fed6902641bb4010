/* Turns the COPY text on standard input into Parquet files as a core does, from records in memory to synced
 * files, and prints the thread's processor time as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "dataplane/format/encoder.h"
#include "drivers/disk/disk.h"

#define PACKET_SIZE 8900
#define DESCRIPTORS 64

extern const struct format parquet_format;

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / SECOND;
}

static struct layout orders_layout(void)
{
    static const struct {
        const char *name;
        struct data_type type;
    } columns[] = {
        {"id", {.kind = TYPE_INTEGER, .precision = 64}},
        {"customer_id", {.kind = TYPE_INTEGER, .precision = 64}},
        {"quantity", {.kind = TYPE_INTEGER, .precision = 32}},
        {"amount", {.kind = TYPE_DECIMAL, .precision = 12, .scale = 2}},
        {"address", {.kind = TYPE_STRING}},
        {"note", {.kind = TYPE_STRING}},
        {"placed_at", {.kind = TYPE_TIMESTAMPTZ}},
    };
    struct layout layout = {.topic = text_copy("orders")};
    for (uint32_t index = 0; index < COUNT_OF(columns); index++)
        column_describe(layout_add_column(&layout, columns[index].name, "t", 0), index + 1, false,
                        columns[index].type);
    *VECTOR_PUSH(layout.key) = 0;
    return layout;
}

static struct buffer read_records(void)
{
    struct buffer records = {0};
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        record_write_header(buffer_reserve(&records, RECORD_HEADER_SIZE), RECORD_HEADER_SIZE + (size_t)length,
                            RECORD_CHUNK_ROW, 0);
        records.length += RECORD_HEADER_SIZE;
        buffer_append(&records, line, (size_t)length);
    }
    free(line);
    return records;
}

static void wait_for_disk(struct flusher *flusher)
{
    if (flusher_poll(flusher) == 0)
        nanosleep(&(struct timespec){.tv_nsec = 200 * MICROSECOND}, NULL);
}

int main(int count, char **words)
{
    static struct workspace workspace;
    static struct flusher flusher;
    static struct staging staging;
    static struct sealed_files sealed;
    static struct file_writer file;
    static struct buffer records;
    static struct layout layout;
    if (count != 2) {
        fputs("usage: parquet_bench FOLDER < ROWS\n", stderr);
        return 2;
    }
    records = read_records();
    layout = orders_layout();
    flusher_init(&flusher, disk_open_blocking(), DESCRIPTORS);
    staging_init(&staging, &flusher, text_format("%s/", words[1]), 16 * MIB, true);
    staging.compression = COMPRESSION_ZSTD;
    file_writer_init(&file, &staging, &sealed, layout.topic, 0);
    struct encoder encoder = {
        parquet_format.open(&layout, &(struct encoding){&(struct file_format){0}, "", false, &workspace}),
        &file, (uint32_t)layout.columns.count, true, SECOND};
    struct run run = {.at = records.data, .encoders = &encoder, .slots = 1, .workspace = &workspace};

    double started = processor_seconds();
    for (const uint8_t *end = records.data + records.length; run.at < end; flusher_poll(&flusher)) {
        while (!staging_has_room(&staging) && staging.account.error.kind == ERROR_NONE)
            wait_for_disk(&flusher);
        run.end = run.at + LESSER(PACKET_SIZE, end - run.at);
        INVARIANT(parquet_format.append(&run));
    }
    file_writer_seal(&file);
    while (staging.account.sealed_waiting > 0 && staging.account.error.kind == ERROR_NONE)
        wait_for_disk(&flusher);
    printf("{\"seconds\":%f,\"rows\":%" PRIu64 "}\n", processor_seconds() - started, workspace.rows);
    fputs(staging.account.error.text, stderr);
    return staging.account.error.kind != ERROR_NONE;
}
