/* What a database sends: pgoutput's messages, COPY's lines, and the literals of values. */
#include "dataplane/format/json/literal.h"
#include "drivers/source/postgres/log/pgoutput.h"
#include "frontier/schema/row.h"
#include "tests/fuzz/targets.h"

static struct value values[COLUMNS_MAX];

static void split_tuple(struct slice tuple)
{
    struct slice rest = tuple;
    size_t count = tuple.length >= 2 ? load_be16(tuple.data) : 0;
    if (count > COLUMNS_MAX || !tuple_split(&rest, values, count))
        return;
    for (const struct value *value = values; value < values + count; value++)
        INVARIANT(value->data > tuple.data && value->data + value->length <= rest.data);
    INVARIANT(rest.length < tuple.length);
}

void fuzz_pgoutput(struct slice input)
{
    struct pgoutput_message message = {0};
    if (!pgoutput_parse(input, &message))
        return;
    split_tuple(message.old_row);
    split_tuple(message.new_row);
    for (size_t column = 0; message.kind == PGOUTPUT_RELATION && column < message.count; column++) {
        INVARIANT(strlen(pgoutput_next_column(&message.list).name) < input.length);
        INVARIANT(message.list.length < input.length);
    }
    INVARIANT(message.kind != PGOUTPUT_TRUNCATE || message.list.length / 4 == message.count);
    INVARIANT(message.commit_time >= 0);
}

/* A line must be taken for exactly one number of columns. */
void fuzz_line(struct slice input)
{
    uint8_t *line = padded_copy(input, BYTES_PADDING);
    size_t columns = 1;
    for (size_t index = 0; index < input.length; index++)
        columns += line[index] == '\t';
    bool is_whole = input.length > 0 && line[input.length - 1] == '\n';
    for (size_t count = GREATER(columns - 1, 1); count <= LESSER(columns + 1, COLUMNS_MAX); count++) {
        struct buffer scratch = {0};
        bool split = line_split(slice_of(line, input.length), values, count, &scratch);
        INVARIANT(split == (is_whole && count == columns));
        size_t total = 0;
        for (size_t index = 0; split && index < count; index++) {
            free(padded_copy(value_slice(&values[index]), 0));
            total += values[index].length + 1;
        }
        INVARIANT(total <= input.length);
        buffer_free(&scratch);
    }
    free(line);
}

static bool embeds_json(const struct shape *shape)
{
    bool embeds = shape->kind == SHAPE_JSON;
    VECTOR_EACH (part, shape->parts)
        embeds |= embeds_json(part);
    return embeds;
}

static struct buffer encode_literal(const struct text_routines *text, const struct shape *shape,
                                    struct slice literal)
{
    struct literal_encoder encoder = {.text = text};
    struct buffer json = {0};
    uint8_t *padded = padded_copy(literal, BYTES_PADDING);
    literal_append(&encoder, shape, slice_of(padded, literal.length), &json);
    free(padded);
    literal_encoder_trim(&encoder);
    return json;
}

/* A shape, a zero byte and a literal. A json value is copied unchecked, as the database has checked it. */
void fuzz_literal(struct slice input)
{
    const uint8_t *zero = memchr(input.data, '\0', input.length);
    struct shape shape = {0};
    if (zero != NULL && shape_parse(&shape, (const char *)input.data)) {
        struct slice literal = slice_after(input, (size_t)(zero + 1 - input.data));
        struct buffer scalar = encode_literal(&text_scalar, &shape, literal);
        struct buffer fastest = encode_literal(text_fastest(), &shape, literal);
        INVARIANT(slice_equal(buffer_slice(&scalar), buffer_slice(&fastest)));
        if (!embeds_json(&shape))
            expect_json_line(buffer_slice(&scalar));
        buffer_free(&scalar);
        buffer_free(&fastest);
    }
    shape_free(&shape);
}
