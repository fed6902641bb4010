#include "drivers/source/mysql/sql/tokens.h"

#include <strings.h>

#define MODE_ANSI_QUOTES (UINT64_C(1) << 2)
#define MODE_NO_BACKSLASH_ESCAPES (UINT64_C(1) << 20)

static bool starts_with(struct slice text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static struct slice after(struct slice text, const char *end)
{
    const uint8_t *found = memmem(text.data, text.length, end, strlen(end));
    return slice_after(text, found != NULL ? (size_t)(found - text.data) + strlen(end) : text.length);
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_of_word(uint8_t byte)
{
    return byte >= 0x80 || byte == '_' || byte == '$' || is_digit(byte) ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* The server blanks the mark of a versioned comment that it has not run. */
static struct slice skip_blanks(struct slice rest)
{
    while (rest.length > 0) {
        if (rest.data[0] <= ' ') {
            rest = slice_after(rest, 1);
        } else if (starts_with(rest, "/*!") || starts_with(rest, "/*M!")) {
            rest = after(rest, "!");
            while (rest.length > 0 && is_digit(rest.data[0]))
                rest = slice_after(rest, 1);
        } else if (starts_with(rest, "/*")) {
            rest = after(slice_after(rest, 2), "*/");
        } else if (starts_with(rest, "*/")) {
            rest = slice_after(rest, 2);
        } else if (rest.data[0] == '#' ||
                   (starts_with(rest, "--") && (rest.length == 2 || rest.data[2] <= ' '))) {
            rest = after(rest, "\n");
        } else {
            break;
        }
    }
    return rest;
}

static size_t quoted_length(struct slice rest, uint64_t sql_mode)
{
    uint8_t quote = rest.data[0];
    bool is_name = quote == '`' || (quote == '"' && (sql_mode & MODE_ANSI_QUOTES) != 0);
    bool has_escapes = !is_name && (sql_mode & MODE_NO_BACKSLASH_ESCAPES) == 0;
    for (size_t at = 1; at < rest.length; at++) {
        if (rest.data[at] == quote && (at + 1 == rest.length || rest.data[at + 1] != quote))
            return at + 1;
        at += rest.data[at] == quote || (has_escapes && rest.data[at] == '\\');
    }
    return rest.length;
}

void sql_tokens_advance(struct sql_tokens *self)
{
    self->depth += self->kind == TOKEN_SIGN && self->text.data[0] == '(';
    struct slice rest = skip_blanks(self->rest);
    size_t length = 0;
    if (rest.length == 0) {
        self->kind = TOKEN_END;
    } else if (rest.data[0] == '`' || rest.data[0] == '"' || rest.data[0] == '\'') {
        self->kind = TOKEN_QUOTED;
        length = quoted_length(rest, self->sql_mode);
    } else if (is_of_word(rest.data[0])) {
        self->kind = TOKEN_WORD;
        while (length < rest.length && is_of_word(rest.data[length]))
            length++;
    } else {
        self->kind = TOKEN_SIGN;
        self->depth -= rest.data[0] == ')';
        length = 1;
    }
    self->text = slice_of(rest.data, length);
    self->rest = slice_after(rest, length);
}

struct sql_tokens sql_tokens_of(struct slice sql, uint64_t sql_mode)
{
    struct sql_tokens self = {.rest = sql, .sql_mode = sql_mode};
    sql_tokens_advance(&self);
    return self;
}

/* The words end at a | too. */
bool sql_tokens_take(struct sql_tokens *self, const char *words)
{
    struct sql_tokens ahead = *self;
    for (; *words != '\0' && *words != '|'; words += *words == ' ') {
        size_t length = strcspn(words, " |");
        if (ahead.text.length != length || strncasecmp((const char *)ahead.text.data, words, length) != 0)
            return false;
        sql_tokens_advance(&ahead);
        words += length;
    }
    *self = ahead;
    return true;
}

bool sql_tokens_take_any(struct sql_tokens *self, const char *choices)
{
    while (!sql_tokens_take(self, choices))
        if ((choices = strchr(choices, '|')) == NULL)
            return false;
        else
            choices++;
    return true;
}

bool sql_tokens_are(const struct sql_tokens *self, const char *words)
{
    struct sql_tokens ahead = *self;
    return sql_tokens_take_any(&ahead, words);
}

char *sql_tokens_take_name(struct sql_tokens *self)
{
    struct buffer name = {0};
    if (self->kind == TOKEN_WORD)
        buffer_assign(&name, self->text);
    for (size_t at = 1; self->kind == TOKEN_QUOTED && at + 1 < self->text.length; at++) {
        buffer_append_byte(&name, self->text.data[at]);
        at += self->text.data[at] == self->text.data[0];
    }
    if (self->kind != TOKEN_SIGN)
        sql_tokens_advance(self);
    return buffer_text(&name);
}

struct table_name sql_tokens_take_table(struct sql_tokens *self, const char *default_database)
{
    sql_tokens_take(self, ".");
    char *first = sql_tokens_take_name(self);
    if (sql_tokens_take(self, "."))
        return (struct table_name){first, sql_tokens_take_name(self)};
    return (struct table_name){text_copy(default_database), first};
}
