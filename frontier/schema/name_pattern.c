#include "frontier/schema/name_pattern.h"

#include <fnmatch.h>

#define IDENTIFIER_MAX 63
#define SPACES " \t\r\n"

/* Both forms of a part, until it is known whether it has a wildcard. */
struct spelled_part {
    struct buffer plain;
    struct buffer pattern;
    bool has_wildcard;
};

static void add_character(struct spelled_part *self, char character)
{
    buffer_append_byte(&self->plain, (uint8_t)character);
    if (strchr("*?[\\", character) != NULL)
        buffer_append_byte(&self->pattern, '\\');
    buffer_append_byte(&self->pattern, (uint8_t)character);
}

/* These two return what follows, or NULL if the text is malformed. */
static const char *read_quoted(struct spelled_part *self, const char *at)
{
    for (char quote = *at++; *at != quote || *++at == quote; at++) {
        if (*at == '\0')
            return NULL;
        add_character(self, *at);
    }
    return at;
}

static const char *read_part(struct name_part *part, const char *at)
{
    struct spelled_part self = {0};
    for (at += strspn(at, SPACES); at != NULL && *at != '\0';) {
        uint8_t byte = (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
        if (byte == '"' || byte == '`') {
            at = read_quoted(&self, at);
            continue;
        }
        if (byte == '*') {
            buffer_append_byte(&self.pattern, '*');
            self.has_wildcard = true;
        } else if (byte >= 0x80 || strchr("abcdefghijklmnopqrstuvwxyz0123456789_$", byte) != NULL) {
            add_character(&self, (char)byte);
        } else {
            break;
        }
        at++;
    }
    *part = (struct name_part){text_copy(buffer_text(self.has_wildcard ? &self.pattern : &self.plain)),
                               self.has_wildcard};
    buffer_free(&self.plain);
    buffer_free(&self.pattern);
    return at != NULL && part->text[0] != '\0' ? at + strspn(at, SPACES) : NULL;
}

bool name_pattern_parse(struct name_pattern *self, const char *written, size_t least, size_t most)
{
    INVARIANT(most <= NAME_PARTS_MAX);
    *self = (struct name_pattern){0};
    const char *at = read_part(&self->parts[self->count++], written);
    while (at != NULL && *at == '.' && self->count < most)
        at = read_part(&self->parts[self->count++], at + 1);
    return at != NULL && *at == '\0' && self->count >= least;
}

void name_pattern_free(struct name_pattern *self)
{
    for (size_t index = 0; index < self->count; index++)
        free(self->parts[index].text);
    *self = (struct name_pattern){0};
}

bool name_is_pattern(const char *written)
{
    char quote = '\0';
    for (; *written != '\0' && (*written != '*' || quote != '\0'); written++)
        if (*written == quote)
            quote = '\0';
        else if (quote == '\0' && (*written == '"' || *written == '`'))
            quote = *written;
    return *written == '*';
}

/* As a server whose encoding is UTF-8 cuts a long name. */
static bool is_cut_from(const char *name, const char *whole)
{
    if (strlen(whole) <= IDENTIFIER_MAX)
        return false;
    size_t length = IDENTIFIER_MAX;
    while (length > 0 && (whole[length] & 0xc0) == 0x80)
        length--;
    return strlen(name) == length && memcmp(name, whole, length) == 0;
}

bool name_part_matches(const struct name_part *part, const char *name)
{
    return part->is_pattern ? fnmatch(part->text, name, 0) == 0
                            : strcmp(part->text, name) == 0 || is_cut_from(name, part->text);
}

bool name_pattern_matches_table(const struct name_pattern *self, const char *schema, const char *table)
{
    return name_part_matches(&self->parts[self->count - 1], table) &&
           (self->count == 1 || name_part_matches(&self->parts[0], schema));
}

static char *unescaped(struct slice text)
{
    struct buffer name = {0};
    for (size_t at = 0; at < text.length; at++) {
        uint8_t byte = text.data[at];
        if (byte == '%' && at + 2 < text.length) {
            byte =
                (uint8_t)strtoul((char[]){(char)text.data[at + 1], (char)text.data[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_append_byte(&name, byte);
    }
    return buffer_text(&name);
}

bool name_pattern_matches_topic(const struct name_pattern *self, struct slice topic)
{
    const uint8_t *dot = memchr(topic.data, '.', topic.length);
    size_t table_start = dot != NULL ? (size_t)(dot - topic.data) + 1 : 0;
    char *schema = dot != NULL ? unescaped(slice_of(topic.data, table_start - 1)) : text_copy("public");
    char *table = unescaped(slice_after(topic, table_start));
    bool matches = name_pattern_matches_table(self, schema, table);
    free(schema);
    free(table);
    return matches;
}
