#include "tools/reader/row_reader.h"

#include "control/filters/filter_json.h"
#include "dataplane/format/json/reshape.h"
#include "frontier/schema/layout.h"

#define LOGICAL_DIGITS 10

static const char *const field_names[FIELD_COUNT] = {"after",  "key",         "updated",    "source",
                                                     "before", "unchanged",   "moved_from", "truncate",
                                                     "gap",    "delete_where"};

struct digest key_read(struct parser *parser, size_t *length)
{
    struct digest pair[2] = {{0, '['}};
    *length = 0;
    for (bool more = parser_enter(parser, '['); more; more = parser_more(parser, ']'), ++*length) {
        pair[1] = parser_value(parser);
        pair[0] = digest_of(pair, sizeof pair, 0);
    }
    return pair[0];
}

struct timestamp time_read(struct parser *parser)
{
    struct slice given = parser_string(parser);
    char text[TIMESTAMP_TEXT_SIZE] = "";
    if (given.length > 0 && given.length < sizeof text)
        memcpy(text, given.data, given.length);
    size_t wall_digits = strspn(text, "0123456789");
    struct timestamp time = {0};
    if (text[wall_digits] != '.' || strlen(text) != given.length ||
        given.length != wall_digits + 1 + LOGICAL_DIGITS || !timestamp_parse(text, &time))
        parser_fail(parser, "its timestamp is not wall nanoseconds, a dot and 10 digits");
    return time;
}

static void read_unchanged(struct row_reader *self)
{
    struct parser *parser = &self->parser;
    if (!parser_enter(parser, '['))
        parser_fail(parser, "`unchanged` names no column");
    do {
        *VECTOR_PUSH(self->after) = (struct cell){cell_name_of(parser_string(parser)), CELL_UNCHANGED};
        if (self->after.count > COLUMNS_MAX)
            parser_fail(parser, "it has more columns than a table can");
    } while (parser_more(parser, ']'));
}

static void read_filter(struct parser *parser)
{
    const uint8_t *start = parser->at;
    struct row_filter filter;
    parser_value(parser);
    if (!row_filter_parse(&filter, slice_of(start, (size_t)(parser->at - start))))
        parser_fail(parser, "its `delete_where` is malformed");
    region_free(&filter.region);
}

static void read_field(struct row_reader *self, enum row_field field)
{
    struct parser *parser = &self->parser;
    bool may_be_null = field == FIELD_AFTER || field == FIELD_BEFORE || field == FIELD_KEY;
    uint8_t first = parser_peek(parser);
    const uint8_t *start = parser->at;
    bool is_flag = field == FIELD_TRUNCATE || field == FIELD_GAP;
    if (is_flag ? first == 't' : may_be_null && first == 'n')
        parser_value(parser);
    else if (is_flag)
        parser_fail(parser, field == FIELD_GAP ? "`gap` is not true" : "`truncate` is not true");
    else if (field == FIELD_AFTER || field == FIELD_BEFORE)
        cells_read(field == FIELD_AFTER ? &self->after : &self->before, parser);
    else if (field == FIELD_KEY)
        self->key = key_read(parser, &self->key_length);
    else if (field == FIELD_MOVED_FROM)
        self->moved_from = key_read(parser, &self->moved_from_length);
    else if (field == FIELD_UPDATED)
        self->time = time_read(parser);
    else if (field == FIELD_SOURCE)
        buffer_assign(&self->source, parser_string(parser));
    else if (field == FIELD_DELETE_WHERE)
        read_filter(parser);
    else
        read_unchanged(self);
    self->texts[field] = slice_of(start, (size_t)(parser->at - start));
}

static bool is_given(const struct row_reader *self, enum row_field field)
{
    return self->texts[field].length > 0;
}

bool row_reader_has(const struct row_reader *self, enum row_field field)
{
    return is_given(self, field) && self->texts[field].data[0] != 'n';
}

static const char *check_fields(struct row_reader *self)
{
    bool has_after = row_reader_has(self, FIELD_AFTER);
    bool is_update = is_given(self, FIELD_UNCHANGED) || is_given(self, FIELD_MOVED_FROM);
    if (!is_given(self, FIELD_AFTER) || !is_given(self, FIELD_KEY) || !is_given(self, FIELD_UPDATED))
        return "it lacks `after`, `key` or `updated`";
    if (is_given(self, FIELD_SOURCE) && self->source.length == 0)
        return "its `source` is empty";
    if (is_update && !has_after)
        return "it has `unchanged` or `moved_from`, but `after` is null";
    if (is_given(self, FIELD_TRUNCATE) && is_given(self, FIELD_DELETE_WHERE))
        return "it has both `truncate` and `delete_where`";
    if (is_given(self, FIELD_TRUNCATE) || is_given(self, FIELD_DELETE_WHERE))
        return has_after || row_reader_has(self, FIELD_KEY) || is_given(self, FIELD_BEFORE)
                   ? "a truncate has `after`, `key` or `before`"
                   : NULL;
    if (is_given(self, FIELD_GAP))
        return "it has `gap`, but it is no truncate";
    if (!row_reader_has(self, FIELD_KEY))
        return "its `key` is null, but it is no truncate";
    if (!cells_sort(&self->after) || !cells_sort(&self->before))
        return "it has a column twice, or both in `after` and in `unchanged`";
    if (is_given(self, FIELD_MOVED_FROM) && self->moved_from_length != self->key_length)
        return "its `moved_from` and its `key` differ in length";
    if (self->key_length > 0)
        return NULL;
    if (!is_given(self, FIELD_BEFORE) || (!has_after && !row_reader_has(self, FIELD_BEFORE)))
        return "a row without a key lacks `before`";
    return is_update ? "a row without a key has `unchanged` or `moved_from`" : NULL;
}

static void begin_line(struct row_reader *self, struct slice line)
{
    memset(self->texts, 0, sizeof self->texts);
    VECTOR_FREE(self->after);
    VECTOR_FREE(self->before);
    self->source.length = 0;
    self->is_bare = false;
    parser_begin(&self->parser, line);
}

static void read_fields(struct row_reader *self)
{
    struct parser *parser = &self->parser;
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        struct slice name = parser_name(parser);
        enum row_field field = FIELD_AFTER;
        while (field < FIELD_COUNT &&
               !slice_equal(name, slice_of(field_names[field], strlen(field_names[field]))))
            field++;
        if (field == FIELD_COUNT || is_given(self, field))
            parser_fail(parser, "it has an unknown field, or one twice");
        else
            read_field(self, field);
    }
}

/* The line as a whole stands for `after`, unless its metadata says that this is null. */
static void read_bare(struct row_reader *self, struct slice line)
{
    struct parser *parser = &self->parser;
    bool has_columns = false;
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        struct slice name = parser_name(parser);
        if (!slice_equal(name, slice_of(METADATA_FIELD, strlen(METADATA_FIELD)))) {
            cell_read(&self->after, slice_of(name.data, name.length - reshape_is_reserved(name)), parser);
            has_columns = true;
        } else if (self->is_bare) {
            parser_fail(parser, "it has " METADATA_FIELD " twice");
        } else {
            self->is_bare = true;
            read_fields(self);
        }
    }
    if (!is_given(self, FIELD_AFTER))
        self->texts[FIELD_AFTER] = slice_of(line.data, line.length - 1);
    else if (has_columns || row_reader_has(self, FIELD_AFTER))
        parser_fail(parser, "its " METADATA_FIELD " has `after`, but it is no delete or truncate");
}

const char *row_reader_read(struct row_reader *self, struct slice line)
{
    struct parser *parser = &self->parser;
    begin_line(self, line);
    read_fields(self);
    if (parser_finish(parser))
        return check_fields(self);
    const char *fault_if_wrapped = parser->fault;
    begin_line(self, line);
    read_bare(self, line);
    if (!self->is_bare)
        return fault_if_wrapped;
    return parser_finish(parser) ? check_fields(self) : parser->fault;
}

void row_reader_free(struct row_reader *self)
{
    parser_free(&self->parser);
    VECTOR_FREE(self->after);
    VECTOR_FREE(self->before);
    buffer_free(&self->source);
}
