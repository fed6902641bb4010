#include "drivers/client/properties.h"

#include <ctype.h>

#include "drivers/disk/posix.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reading {
    struct properties *properties;
    const char *section;
    const char *parent; /* NULL unless indented lines belong to it */
    size_t parent_indent;
    unsigned line;
};

static char *trim(char *text)
{
    while (isspace((uint8_t)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((uint8_t)end[-1]);)
        *--end = '\0';
    return text;
}

static bool read_line(struct reading *self, char *line)
{
    size_t indent = strspn(line, " \t");
    char *text = trim(line);
    if (*text == '\0' || *text == '#' || *text == ';')
        return true;
    if (indent <= self->parent_indent)
        self->parent = NULL;
    char *rest = text;
    /* AWS's tools also take NAME: VALUE. kcat, whose files have no sections, does not. */
    strsep(&rest, *text == '[' ? "]" : *self->section != '\0' ? "=:" : "=");
    if (rest == NULL)
        return false;
    if (*text == '[') {
        self->section = trim(text + 1);
        return true;
    }
    const char *name = trim(text);
    const char *value = trim(rest);
    *VECTOR_PUSH(*self->properties) =
        (struct property){text_copy(self->section),
                          self->parent != NULL ? text_format("%s.%s", self->parent, name) : text_copy(name),
                          text_copy(value), self->line};
    if (*value == '\0' && self->parent == NULL) {
        self->parent = name;
        self->parent_indent = indent;
    }
    return true;
}

/* A line ends in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *end = *rest != NULL ? strpbrk(*rest, "\r\n") : NULL;
    bool is_crlf = end != NULL && end[0] == '\r' && end[1] == '\n';
    char *line = strsep(rest, "\r\n");
    if (is_crlf)
        ++*rest;
    return line;
}

bool properties_read(struct properties *properties, const char *path, struct error *error)
{
    struct buffer file = {0};
    int result = posix_read_file(NULL, path, &file);
    bool valid =
        result == 0 || error_set(error, ERROR_FATAL, "cannot read %s: %s; check the path and its permissions",
                                 path, strerror(-result));
    size_t length = file.length;
    char *rest = buffer_text(&file);
    if (valid && strlen(rest) < length)
        valid = error_set(error, ERROR_FATAL, "%s has a zero byte, as UTF-16 does; save it as UTF-8", path);
    if (strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        rest += strlen(BYTE_ORDER_MARK);
    struct reading reading = {.properties = properties, .section = ""};
    for (char *line; valid && (line = take_line(&rest)) != NULL;) {
        reading.line++;
        valid = read_line(&reading, line) ||
                error_set(error, ERROR_FATAL, "line %u of %s is not NAME = VALUE; mend or remove it",
                          reading.line, path);
    }
    buffer_free(&file);
    return valid;
}

const char *properties_find(const struct properties *properties, const char *section, const char *name)
{
    const char *value = NULL;
    VECTOR_EACH (property, *properties)
        if (strcmp(property->section, section) == 0 && strcasecmp(property->name, name) == 0)
            value = property->value;
    return value;
}

void properties_free(struct properties *properties)
{
    VECTOR_EACH (property, *properties) {
        free(property->section);
        free(property->name);
        free(property->value);
    }
    VECTOR_FREE(*properties);
}
