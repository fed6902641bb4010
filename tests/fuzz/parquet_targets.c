/* The Parquet reader, and change files on top of it. */
#include "dataplane/format/parquet/typed_json.h"
#include "drivers/parquet/writer.h"
#include "tests/fuzz/targets.h"

#define ROWS_MAX 64
#define PAGE_SIZE_MAX (64 * KIB)

/* Whatever is read has its field's form, so the writer takes it. */
static void rewrite(struct parquet_reader *reader, struct error *error)
{
    const struct parquet_footer *footer = &reader->footer;
    size_t fields = footer->schema.children.count;
    struct slice *values = memory_zeroed(fields, sizeof *values);
    struct parquet_cursor *cursor = parquet_cursor_open(reader, NULL, fields);
    struct parquet_writer *writer = parquet_writer_create(&footer->schema, COMPRESSION_NONE, NULL);
    struct buffer out = {0};
    for (uint64_t turn = 0; turn < LESSER(footer->rows, ROWS_MAX) &&
                            parquet_cursor_read(cursor, turn * 7 % footer->rows, values, error);
         turn++)
        parquet_writer_put_row(writer, values);
    parquet_writer_finish(writer, &out);
    parquet_writer_destroy(writer);
    parquet_cursor_close(cursor);
    buffer_free(&out);
    free(values);
}

static void print(struct change_file *file, struct error *error)
{
    struct change_printer *printer = change_printer_create(file);
    struct typed_change change;
    struct buffer lines = {0};
    for (uint64_t row = 0; printer != NULL && row < ROWS_MAX && change_file_read(file, row, &change, error);
         row++)
        change_printer_append(printer, &change, &lines);
    change_printer_destroy(printer);
    buffer_free(&lines);
}

void fuzz_parquet(struct slice input)
{
    struct error error = {0};
    struct parquet_reader *reader = parquet_reader_open(parquet_input_of_bytes("input", &input), &error);
    if (reader == NULL) {
        INVARIANT(error.kind == ERROR_FATAL);
        return;
    }
    reader->page_size_max = PAGE_SIZE_MAX;
    rewrite(reader, &error);
    parquet_reader_close(reader);
    struct change_file *file = change_file_open(parquet_input_of_bytes("input", &input), &error);
    if (file != NULL) {
        file->reader->page_size_max = PAGE_SIZE_MAX;
        print(file, &error);
    }
    change_file_close(file);
}
