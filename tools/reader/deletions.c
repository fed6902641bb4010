#include "tools/reader/deletions.h"

#include "control/filters/filter_json.h"
#include "dataplane/format/json/reshape.h"

void deletions_add(struct deletions *self, struct timestamp time, struct slice json)
{
    struct deletion *deletion = VECTOR_PUSH(*self);
    deletion->time = time;
    INVARIANT(row_filter_parse(&deletion->filter, json));
}

void deletions_free(struct deletions *self)
{
    VECTOR_EACH (deletion, *self)
        region_free(&deletion->filter.region);
    VECTOR_FREE(*self);
}

static struct slice read_column(void *context, const char *column)
{
    const struct row_object *row = context;
    struct parser *parser = row->parser;
    parser_begin(parser, row->text);
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        struct slice name = parser_name(parser);
        name.length -= row->is_bare && reshape_is_reserved(name);
        bool is_wanted = slice_equal(name, slice_of(column, strlen(column)));
        uint8_t first = parser_peek(parser);
        const uint8_t *start = parser->at;
        if (is_wanted && first == '"')
            return parser_string(parser);
        parser_value(parser);
        if (is_wanted && first != 'n')
            return slice_of(start, (size_t)(parser->at - start));
    }
    return slice_of(NULL, 0);
}

const struct deletion *deletions_find(const struct deletions *self, struct timestamp time,
                                      struct row_object row)
{
    VECTOR_EACH (deletion, *self)
        if (timestamp_less(time, deletion->time) && row_filter_matches(&deletion->filter, read_column, &row))
            return deletion;
    return NULL;
}
