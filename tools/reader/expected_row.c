#include "tools/reader/expected_row.h"

#define UTC_OFFSET "+00:00"

struct slice text_as_utf8(struct slice text, struct buffer *room)
{
    size_t copied = 0;
    room->length = 0;
    for (size_t at = 0, length = 0; at < text.length; at += length) {
        uint8_t byte = text.data[at];
        if ((length = byte < 0x80 ? 1 : utf8_length(slice_after(text, at))) > 0)
            continue;
        buffer_append(room, text.data + copied, at - copied);
        buffer_append(room, (uint8_t[]){0xc0 | byte >> 6, 0x80 | (byte & 0x3f)}, 2);
        length = 1;
        copied = at + 1;
    }
    if (copied == 0)
        return text;
    buffer_append(room, text.data + copied, text.length - copied);
    return buffer_slice(room);
}

static size_t copy_to(struct expected_row *self, const uint8_t *end)
{
    buffer_append(&self->row, self->copied, (size_t)(end - self->copied));
    self->copied = end;
    return self->row.length;
}

/* Only the type can tell an instant from a text, or from a string in json, that looks like one. */
static void pass_value(struct expected_row *self, const struct value_outline *outline)
{
    struct parser *parser = &self->parser;
    uint8_t first = parser_peek(parser);
    const uint8_t *start = parser->at;
    if (outline->kind != OUTLINE_OPAQUE && first == '[') {
        for (bool more = parser_enter(parser, '['); more; more = parser_more(parser, ']'))
            pass_value(self, outline);
    } else if (outline->kind == OUTLINE_RECORD && first == '{') {
        size_t field = 0;
        for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}'), field++) {
            parser_name(parser);
            pass_value(self, field < outline->fields.count ? &outline->fields.items[field]
                                                           : &(struct value_outline){0});
        }
    } else {
        parser_value(parser);
        const uint8_t *offset = outline->kind == OUTLINE_INSTANT ? memmem(start, (size_t)(parser->at - start),
                                                                          UTC_OFFSET, strlen(UTC_OFFSET))
                                                                 : NULL;
        if (offset != NULL) {
            copy_to(self, offset);
            buffer_append_byte(&self->row, 'Z');
            self->copied += strlen(UTC_OFFSET);
        }
    }
}

static void hash_value(struct expected_row *self)
{
    struct parser *parser = &self->parser;
    bool is_null = parser_peek(parser) != '"';
    const uint8_t *hex = parser->at + 1;
    parser_value(parser);
    self->copied = parser->at;
    if (is_null || self->hasher == NULL) {
        buffer_append_text(&self->row, "null");
        return;
    }
    self->unhexed.length = 0;
    for (; hex + 2 < parser->at; hex += 2)
        buffer_append_byte(&self->unhexed,
                           (uint8_t)strtoul((char[]){(char)hex[0], (char)hex[1], '\0'}, NULL, 16));
    uint8_t hash[HASHED_LENGTH];
    value_hasher_write(self->hasher, buffer_slice(&self->unhexed), hash);
    buffer_printf(&self->row, "\"%.*s\"", HASHED_LENGTH, (const char *)hash);
}

static void make_key(struct expected_row *self)
{
    buffer_assign(&self->key, slice_of("[", 1));
    for (uint32_t place = 1, found = 0; found == place - 1; place++)
        VECTOR_EACH (column, self->columns)
            if (column->key_place == place) {
                buffer_append_text(&self->key, found++ > 0 ? "," : "");
                buffer_append(&self->key, self->row.data + column->start, column->end - column->start);
            }
    buffer_append_byte(&self->key, ']');
}

bool expected_row_make(struct expected_row *self, struct slice json)
{
    struct parser *parser = &self->parser;
    parser_begin(parser, text_as_utf8(json, &self->mended));
    self->copied = parser->at;
    self->row.length = 0;
    parser_enter(parser, '{');
    VECTOR_EACH (column, self->columns) {
        parser_name(parser);
        column->start = copy_to(self, parser->at);
        if (column->is_hashed)
            hash_value(self);
        else
            pass_value(self, column->outline);
        column->end = copy_to(self, parser->at);
        parser_more(parser, '}');
    }
    copy_to(self, parser->at);
    make_key(self);
    return parser_finish(parser);
}

void expected_row_free(struct expected_row *self)
{
    VECTOR_FREE(self->columns);
    buffer_free(&self->row);
    buffer_free(&self->key);
    buffer_free(&self->mended);
    buffer_free(&self->unhexed);
    parser_free(&self->parser);
}
