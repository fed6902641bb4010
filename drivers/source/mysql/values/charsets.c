#include "drivers/source/mysql/values/charsets.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define NAME_LENGTH_MAX 32

struct collation {
    uint32_t id;
    char *charset;
};

struct charsets {
    struct charset_server *server;
    bool is_mariadb;
    VECTOR(struct collation) collations;
    VECTOR(struct charset *) sets;
};

static const struct {
    const char *name;
    enum encoding encoding;
} unicode_sets[] = {
    {"utf8mb4", ENCODING_UTF8}, {"utf8mb3", ENCODING_UTF8},    {"utf8", ENCODING_UTF8},
    {"binary", ENCODING_UTF8},  {"ucs2", ENCODING_UCS2},       {"utf16", ENCODING_UTF16},
    {"utf32", ENCODING_UTF32},  {"utf16le", ENCODING_UTF16LE},
};

struct charsets *charsets_create(struct charset_server *server, bool is_mariadb)
{
    struct charsets *self = NEW(struct charsets);
    self->server = server;
    self->is_mariadb = is_mariadb;
    return self;
}

static void charset_destroy(struct charset *charset)
{
    free(charset->name);
    free(charset->singles);
    free(charset->pairs);
    free(charset->triples);
    free(charset->quads);
    free(charset);
}

void charsets_destroy(struct charsets *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (collation, self->collations)
        free(collation->charset);
    VECTOR_FREE(self->collations);
    VECTOR_EACH (charset, self->sets)
        charset_destroy(*charset);
    VECTOR_FREE(self->sets);
    free(self);
}

/* Takes over the statement. The caller frees the answer, which is NULL on failure. */
static char *ask(struct charsets *self, char *sql, struct error *error)
{
    struct buffer answer = {0};
    bool is_answered = self->server->ask(self->server, sql, &answer, error);
    free(sql);
    if (is_answered)
        return buffer_text(&answer);
    buffer_free(&answer);
    return NULL;
}

static bool is_name(const char *text)
{
    size_t length = strspn(text, NAME_LETTERS);
    return length > 0 && length <= NAME_LENGTH_MAX && text[length] == '\0';
}

const char *charsets_name_of_collation(struct charsets *self, uint32_t id, struct error *error)
{
    VECTOR_EACH (collation, self->collations)
        if (collation->id == id)
            return collation->charset;
    char *name =
        ask(self,
            text_format("SELECT CHARACTER_SET_NAME FROM information_schema.%s WHERE ID = %u",
                        self->is_mariadb ? "COLLATION_CHARACTER_SET_APPLICABILITY" : "COLLATIONS", id),
            error);
    if (name != NULL && is_name(name)) {
        *VECTOR_PUSH(self->collations) = (struct collation){id, name};
        return name;
    }
    if (name != NULL)
        error_set(error, ERROR_UNREADABLE, "the binary log has collation %u, which the server does not know",
                  id);
    free(name);
    return NULL;
}

/* Which sequences to ask about: each is an expression of a number n, in hex. A table is indexed by n. */
struct sequences {
    const char *hex;
    unsigned first;
    unsigned count;
};

static const struct sequences single_bytes = {"LPAD(HEX(n), 2, '0')", 0, 0x100};
static const struct sequences byte_pairs = {"HEX(n)", 0x8000, 0x10000};
static const struct sequences euc_triples = {"CONCAT('8F', HEX(n))", 0xa000, 0x10000};
static const struct sequences gb_quads = {
    "CONCAT(HEX(129 + n DIV 12600), HEX(48 + n DIV 1260 % 10), HEX(129 + n DIV 10 % 126), HEX(48 + n % 10))",
    0, GB_MAPPED};

/* MySQL makes NULL of a sequence that is not well formed, and MariaDB makes question marks. MySQL's eucjpms
 * takes half a character for a whole one, and converts it to nothing. A ~ marks an alias. */
static char *table_sql(const char *name, const struct sequences *sequences)
{
    struct buffer digits = {0};
    for (unsigned digit = 0; digit < 16; digit++)
        buffer_printf(&digits, "%sSELECT %u AS d", digit > 0 ? " UNION ALL " : "", digit);
    char *sql = text_format(
        "WITH digits AS (%s), numbers AS (SELECT %s), "
        "candidates AS (SELECT n, %s AS code FROM numbers WHERE n >= %u AND n < %u), "
        "letters AS (SELECT n, code, CONVERT(UNHEX(code) USING %s) AS letter FROM candidates) "
        "SELECT CONCAT(HEX(n), '=', HEX(CONVERT(letter USING utf32)), "
        "IF(HEX(CONVERT(CONVERT(letter USING utf32) USING %s)) = code, ' ', '~ ')) FROM letters "
        "WHERE CHAR_LENGTH(letter) = 1 AND CAST(letter AS BINARY) = UNHEX(code) "
        "AND CHAR_LENGTH(CONVERT(letter USING utf32)) = 1 LIMIT %u",
        buffer_text(&digits),
        sequences == &single_bytes
            ? "a.d * 16 + b.d AS n FROM digits a, digits b"
            : "((a.d * 16 + b.d) * 16 + c.d) * 16 + e.d AS n FROM digits a, digits b, digits c, digits e",
        sequences->hex, sequences->first, sequences->count, name, name, sequences->count);
    buffer_free(&digits);
    return sql;
}

/* A byte of ASCII is always the usual code of its character, though sjis converts a backslash to a pair. */
static uint32_t table_entry(const struct charset *charset, const struct sequences *sequences, uint32_t index,
                            uint32_t point, bool is_alias)
{
    if (point < 0x80 && sequences == &single_bytes && index == point)
        return point;
    return is_alias || (point < 0x80 && charset->singles[point] == point) ? point | IS_ALIAS : point;
}

static bool load_table(struct charsets *self, const struct charset *charset,
                       const struct sequences *sequences, uint32_t **table, struct error *error)
{
    const char *name = charset->name;
    char *answer = ask(self, table_sql(name, sequences), error);
    if (answer == NULL)
        return false;
    *table = memset(memory_zeroed(sequences->count, sizeof **table), 0xff, sequences->count * sizeof **table);
    /* So that a single byte keeps to CHARSET_EXPANSION_MAX. */
    unsigned long last = sequences == &single_bytes ? 0xffff : UNICODE_LAST;
    char *at = answer;
    bool is_sound = true;
    do {
        unsigned long index = strtoul(at, &at, 16);
        unsigned long point = at[0] == '=' && at[1] != ' ' ? strtoul(at + 1, &at, 16) : NO_CHARACTER;
        bool is_alias = *at == '~';
        at += is_alias;
        is_sound = *at == ' ' && index < sequences->count && point <= last;
        if (is_sound)
            (*table)[index] = table_entry(charset, sequences, (uint32_t)index, (uint32_t)point, is_alias);
    } while (is_sound && *++at != '\0');
    free(answer);
    return is_sound || error_set(error, ERROR_FATAL, "the server gave no table of character set %s", name);
}

static bool load_tables(struct charsets *self, struct charset *charset, struct error *error)
{
    const char *name = charset->name;
    char *answer =
        ask(self,
            text_format(
                "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = '%s'", name),
            error);
    if (answer == NULL)
        return false;
    unsigned long longest = strtoul(answer, NULL, 10);
    free(answer);
    if (longest == 0 || (longest > 3 && strcmp(name, "gb18030") != 0))
        return error_set(error, ERROR_FATAL, "character set %s is not known; convert its columns to utf8mb4",
                         name);
    if (!load_table(self, charset, &single_bytes, &charset->singles, error) ||
        (longest > 1 && !load_table(self, charset, &byte_pairs, &charset->pairs, error)) ||
        (longest == 3 && !load_table(self, charset, &euc_triples, &charset->triples, error)) ||
        (longest == 4 && !load_table(self, charset, &gb_quads, &charset->quads, error)))
        return false;
    charset->keeps_ascii = true;
    for (uint32_t byte = 0; byte < 0x80; byte++)
        charset->keeps_ascii &= charset->singles[byte] == byte;
    return true;
}

const struct charset *charsets_find(struct charsets *self, const char *name, struct error *error)
{
    VECTOR_EACH (charset, self->sets)
        if (strcmp((*charset)->name, name) == 0)
            return *charset;
    if (!is_name(name)) {
        error_set(error, ERROR_FATAL, "\"%s\" is not the name of a character set", name);
        return NULL;
    }
    struct charset *charset = NEW(struct charset);
    *charset = (struct charset){.name = text_copy(name), .encoding = ENCODING_TABLES};
    for (size_t index = 0; index < COUNT_OF(unicode_sets); index++)
        if (strcmp(unicode_sets[index].name, name) == 0)
            charset->encoding = unicode_sets[index].encoding;
    if (charset->encoding == ENCODING_TABLES && !load_tables(self, charset, error)) {
        charset_destroy(charset);
        return NULL;
    }
    return *VECTOR_PUSH(self->sets) = charset;
}
