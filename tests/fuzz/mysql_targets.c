/* What a MySQL source reads: a binary log, down to its rows' values, and differences of JSON documents. */
#include "drivers/source/mysql/binlog/reader.h"
#include "drivers/source/mysql/values/binary_json.h"
#include "drivers/source/mysql/values/json_diff.h"
#include "drivers/source/mysql/values/row_decoder.h"
#include "frontier/base/json_syntax.h"
#include "frontier/schema/row.h"
#include "tests/fuzz/targets.h"

#define TABLE_COLUMNS_MAX 4096

static struct error error;

/* A server whose tables of characters have a few entries each. */
static bool answer(struct charset_server *self, const char *sql, struct buffer *text, struct error *failure)
{
    static const char *const names[] = {"latin1", "ujis",  "gb18030", "utf32",  "utf16le",
                                        "ucs2",   "utf16", "binary",  "utf8mb4"};
    (void)self;
    (void)failure;
    if (strstr(sql, "MAXLEN") != NULL)
        buffer_append_text(text, strstr(sql, "ujis") != NULL      ? "3"
                                 : strstr(sql, "gb18030") != NULL ? "4"
                                                                  : "1");
    else if (strstr(sql, "ID = ") != NULL)
        buffer_append_text(text, names[strtoul(strrchr(sql, ' '), NULL, 10) % COUNT_OF(names)]);
    else
        buffer_append_text(text, strstr(sql, "LPAD") != NULL ? "41=41 80=20AC " : "A1A1=1F600 ");
    return true;
}

struct reading {
    struct charsets *charsets;
    struct mysql_columns columns;
    struct row_decoder *decoder;
    uint64_t digest;
};

static void expect_json(struct slice text)
{
    struct buffer closers = {0};
    INVARIANT(json_is_well_formed(text, &closers));
    buffer_free(&closers);
}

static void check_tuple(const struct mysql_columns *columns, struct buffer *tuple)
{
    static struct value values[TABLE_COLUMNS_MAX];
    struct slice rest = buffer_slice(tuple);
    if (rest.length > 0) {
        INVARIANT(tuple_split(&rest, values, columns->count) && rest.length == 0);
        for (size_t index = 0; index < columns->count; index++) {
            enum mysql_kind kind = columns->items[index].kind;
            if (values[index].state == VALUE_TEXT &&
                (kind == KIND_JSON || kind == KIND_JSON_TEXT || kind <= KIND_DECIMAL))
                expect_json(value_slice(&values[index]));
        }
    }
    buffer_free(tuple);
}

/* The first letter of a name stands for what MariaDB's catalog would add. */
static void complete(struct mysql_column *column)
{
    uint8_t letter = (uint8_t)column->name[0];
    struct mysql_column known = {.kind = column->has_old_format ? column->kind : KIND_JSON_TEXT + letter % 4U,
                                 .scale = letter % 7};
    known.size = known.kind == KIND_INET4 ? 4 : 16;
    mysql_column_complete(column, &known);
}

static void take_map(struct reading *self, struct slice description, bool is_mariadb)
{
    struct table_map map;
    row_decoder_destroy(self->decoder);
    self->decoder = NULL;
    mysql_columns_free(&self->columns);
    if (table_map_parse(description, is_mariadb, &map, &error) && !map.lacks_names &&
        mysql_columns_from_map(&map, self->charsets, &self->columns, &error)) {
        struct layout layout = {0};
        struct buffer text = {0};
        VECTOR_EACH (column, self->columns) {
            complete(column);
            mysql_column_describe(column, &text);
            mysql_column_add_to_layout(column, 1, &layout);
            INVARIANT(mysql_column_keeps_values(column, column));
        }
        layout_free(&layout);
        buffer_free(&text);
        self->decoder = row_decoder_create(&self->columns, self->charsets, &error);
    }
    table_map_free(&map);
}

static void take_rows(struct reading *self, struct binlog_rows rows)
{
    /* ASan would not see a read past the images, inside the input. */
    uint8_t *copy = padded_copy(rows.images, 0);
    rows.images.data = copy;
    struct buffer tuples[2] = {0};
    for (bool is_sound = self->decoder != NULL && !rows.lacks_columns; is_sound && rows.images.length > 0;) {
        size_t left = rows.images.length;
        is_sound = row_decoder_take(self->decoder, &rows, &tuples[0], &tuples[1], &error);
        INVARIANT(!is_sound || rows.images.length < left);
        for (size_t index = 0; index < COUNT_OF(tuples); index++) {
            tuples[index].length = is_sound ? tuples[index].length : 0;
            check_tuple(&self->columns, &tuples[index]);
        }
    }
    free(copy);
}

/* A digest of the events, and of whether they ended in an error. */
static uint64_t read_log(struct slice input, size_t piece_size, struct charsets *charsets)
{
    struct binlog_reader *reader = binlog_reader_create(true, NULL);
    struct reading reading = {.charsets = charsets};
    enum binlog_step step = BINLOG_NEEDS_BYTES;
    for (size_t length; input.length > 0 && step != BINLOG_FAILED; input = slice_after(input, length)) {
        length = LESSER(piece_size, input.length);
        binlog_reader_feed(reader, slice_of(input.data, length));
        for (struct binlog_event event;
             (step = binlog_reader_next(reader, &event, &error)) == BINLOG_GAVE_EVENT;) {
            reading.digest = bytes_hash(event.body.data, event.body.length, reading.digest + event.type);
            if (charsets != NULL && event.kind == BINLOG_TABLE_MAP)
                take_map(&reading, event.map.description, binlog_reader_is_mariadb(reader));
            else if (charsets != NULL && event.kind == BINLOG_ROWS)
                take_rows(&reading, event.rows);
        }
    }
    INVARIANT(step != BINLOG_FAILED || error.kind == ERROR_UNREADABLE);
    row_decoder_destroy(reading.decoder);
    mysql_columns_free(&reading.columns);
    binlog_reader_destroy(reader);
    return reading.digest + step;
}

/* How the bytes are cut into pieces makes no difference. */
void fuzz_binlog(struct slice input)
{
    static struct charset_server server = {answer};
    static struct charsets *charsets;
    static unsigned runs;
    /* It remembers every collation that it has seen. */
    if (runs++ % 1000 == 0) {
        charsets_destroy(charsets);
        charsets = charsets_create(&server, false);
    }
    INVARIANT(read_log(input, SIZE_MAX, charsets) == read_log(input, 1 + input.length % 61, NULL));
}

/* A binary document, and differences. */
void fuzz_json_diffs(struct slice input)
{
    struct slice stored;
    struct buffer document = {0};
    struct buffer scratch = {0};
    if (next_piece(&input, &stored) && binary_json_append(stored, &document)) {
        expect_json(buffer_slice(&document));
        if (json_diffs_apply(input, &document, &scratch))
            expect_json(buffer_slice(&document));
    }
    buffer_free(&document);
    buffer_free(&scratch);
}
