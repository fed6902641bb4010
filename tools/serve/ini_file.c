#include "tools/serve/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>

#include "frontier/base/bytes.h"

#define FILE_SIZE_MAX MIB
#define LINE_SIZE_MAX 4096
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
    const char *rest;
    unsigned line;
    bool line_is_too_long;
    struct ini_entries *entries;
};

/* inih knows neither a lone CR nor a no-break space, and does not tell its handler the line. */
static char *next_line(char *line, int size, void *context)
{
    struct reader *self = context;
    if (*self->rest == '\0')
        return NULL;
    self->line++;
    size_t length = strcspn(self->rest, "\r\n");
    self->line_is_too_long = length >= (size_t)size;
    if (self->line_is_too_long)
        return NULL;
    snprintf(line, (size_t)size, "%.*s", (int)length, self->rest);
    for (char *space = line; (space = strstr(space, NO_BREAK_SPACE)) != NULL;) {
        memmove(space, space + 1, strlen(space));
        *space = ' ';
    }
    self->rest += length;
    self->rest += *self->rest == '\r';
    self->rest += *self->rest == '\n';
    return line;
}

static char *plain_name(const char *text)
{
    struct buffer name = {0};
    for (size_t length; *(text += strspn(text, " \t-_")) != '\0'; text += length) {
        length = strcspn(text, " \t-_");
        if (name.length > 0)
            buffer_append_byte(&name, '_');
        for (size_t index = 0; index < length; index++)
            buffer_append_byte(&name, (uint8_t)tolower((uint8_t)text[index]));
    }
    return buffer_text(&name);
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reader *self = context;
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'", value[0]) != NULL && value[length - 1] == value[0];
    *VECTOR_PUSH(*self->entries) = (struct ini_entry){
        plain_name(section), plain_name(name),
        is_quoted ? text_format("%.*s", (int)length - 2, value + 1) : text_copy(value), self->line};
    return 1;
}

static bool load(const char *path, struct buffer *text, struct error *error)
{
    FILE *file = fopen(path, "re");
    int failure = file == NULL ? errno : 0;
    if (file != NULL) {
        text->length = fread(buffer_reserve(text, FILE_SIZE_MAX), 1, FILE_SIZE_MAX, file);
        failure = ferror(file) != 0 ? errno : 0;
        fclose(file);
    }
    if (failure != 0)
        return error_set(error, ERROR_USAGE, "cannot read the configuration %s: %s", path, strerror(failure));
    return (text->length < FILE_SIZE_MAX && strlen(buffer_text(text)) == text->length) ||
           error_set(error, ERROR_USAGE,
                     "%s:1: this is not a short UTF-8 text; if it is UTF-16, save it as UTF-8", path);
}

static bool parse(const char *path, struct reader *reader, struct error *error)
{
    /* Debian's inih takes its options at run time. */
    ini_allow_multiline = false;
    ini_inline_comment_prefixes = ";#";
    ini_max_line = LINE_SIZE_MAX;
    ini_use_stack = false;
    ini_initial_alloc = LINE_SIZE_MAX;
    int bad_line = ini_parse_stream(next_line, reader, take_entry, reader);
    if (bad_line != 0)
        return error_set(error, ERROR_USAGE,
                         "%s:%d: a line must be [SECTION], NAME = VALUE, or a comment after #", path,
                         bad_line);
    return !reader->line_is_too_long ||
           error_set(error, ERROR_USAGE, "%s:%u: the line is too long; keep it under %d bytes", path,
                     reader->line, LINE_SIZE_MAX);
}

bool ini_file_read(const char *path, struct ini_entries *entries, struct error *error)
{
    struct buffer text = {0};
    bool is_read = load(path, &text, error) &&
                   parse(path, &(struct reader){.rest = buffer_text(&text), .entries = entries}, error);
    buffer_free(&text);
    return is_read;
}

void ini_entries_free(struct ini_entries *entries)
{
    VECTOR_EACH (entry, *entries) {
        free(entry->section);
        free(entry->name);
        free(entry->value);
    }
    VECTOR_FREE(*entries);
}
