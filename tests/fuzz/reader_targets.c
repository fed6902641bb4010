/* What is read back from a sink: the files' names, their compression and their rows. */
#include <stdio.h>

#include "control/commit/names.h"
#include "control/sinks/kafka/topic_names.h"
#include "dataplane/format/csv/csv_record.h"
#include "dataplane/format/format.h"
#include "drivers/client/kafka/kafka_settings.h"
#include "drivers/compression/expander.h"
#include "drivers/disk/spool_folder.h"
#include "tests/fuzz/targets.h"
#include "tools/reader/row_reader.h"
#include "tools/reader/table_filter.h"

#define EXPANDED_MAX (64 * KIB)

static void check_topic(const char *path, const struct file_name *name)
{
    char *topic = file_name_topic(path);
    INVARIANT(slice_equal(slice_of(topic, strlen(topic)), name->topic));
    char *in_kafka = kafka_name_of(topic, false);
    INVARIANT(in_kafka[strspn(in_kafka, KAFKA_TOPIC_CHARACTERS)] == '\0');
    free(in_kafka);
    free(topic);
}

/* The feed and its delivery must agree with the reading commands on every name that those accept. */
void fuzz_file_name(struct slice input)
{
    char *path = (char *)padded_copy(input, 1);
    const char *slash = strrchr(path, '/');
    int64_t wall = file_name_wall(slash != NULL ? slash + 1 : path);
    bool is_published = is_published_path(path);
    struct file_name name;
    if (format_parse_path(path, &name) == NULL) {
        INVARIANT(is_published && wall == (name.time.wall < WALL_MAX ? name.time.wall : 0));
        if (!name.is_resolved)
            check_topic(path, &name);
    }
    free(path);
}

void fuzz_row(struct slice input)
{
    struct row_reader reader = {0};
    if (row_reader_read(&reader, input) == NULL) {
        INVARIANT(reader.texts[FIELD_UPDATED].length > 0 && reader.time.wall >= 0);
        if (memchr(input.data, '\n', input.length) == NULL &&
            memmem(input.data, input.length, "\\u", 2) == NULL)
            expect_json_line(input); /* Jansson refuses a lone surrogate, which a row may hold. */
    }
    row_reader_free(&reader);
}

/* The records are the file, cut into pieces. */
void fuzz_csv(struct slice input)
{
    FILE *file = fmemopen((void *)input.data, input.length, "r");
    struct plain_row record = {0};
    while (csv_record_read(&record, file)) {
        INVARIANT(record.text.length <= input.length &&
                  memcmp(record.text.data, input.data, record.text.length) == 0);
        INVARIANT(record.fault != NULL || memcmp(input.data + record.text.length - 2, "\r\n", 2) == 0);
        input = slice_after(input, record.text.length);
    }
    INVARIANT(input.length == 0);
    buffer_free(&record.text);
    fclose(file);
}

/* The first byte chooses gzip or zstd. A read ends only at the file's end, or in an error. */
void fuzz_compressed(struct slice input)
{
    static uint8_t expanded[EXPANDED_MAX];
    if (input.length == 0)
        return;
    FILE *file = expander_open(fmemopen((void *)(input.data + 1), input.length - 1, "r"),
                               input.data[0] % 2 == 0 ? COMPRESSION_GZIP : COMPRESSION_ZSTD);
    INVARIANT(fread(expanded, 1, sizeof expanded, file) == sizeof expanded || feof(file) || ferror(file));
    fclose(file);
}

void fuzz_table_name(struct slice input)
{
    struct given_flag flag = {"table", (char *)padded_copy(input, 1)};
    struct table_filter filter;
    struct error error = {0};
    if (table_filter_parse(&filter, &(struct arguments){.flags = {&flag, 1}}, &(struct stored_feed){0},
                           &error))
        INVARIANT(filter.tables.count == 1 &&
                  (table_filter_takes(&filter, input, filter.tables.items[0].topic_id) ||
                   name_is_pattern(flag.value)));
    else
        INVARIANT(error.kind == ERROR_USAGE);
    table_filter_free(&filter);
    free(flag.value);
}
