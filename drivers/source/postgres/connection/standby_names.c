#include "drivers/source/postgres/connection/standby_names.h"

#include <strings.h>

#define SEPARATORS " \t\n\r\f\v,)"

/* The setting is a list of names, which may be in parentheses after FIRST, ANY or a number. The server has
 * checked its syntax. Returns what follows the name. */
static const char *take_name(const char *at, struct buffer *name)
{
    name->length = 0;
    if (*at != '"') {
        size_t length = strcspn(at, SEPARATORS "(");
        buffer_append(name, at, length);
        return at + length;
    }
    for (at++; *at != '\0'; at++) {
        if (*at == '"' && *++at != '"')
            break;
        buffer_append_byte(name, (uint8_t)*at);
    }
    return at;
}

struct standby_names standby_names_parse(const char *setting)
{
    struct standby_names self = {.needed = 1};
    struct buffer name = {0};
    for (const char *at = setting; *(at += strspn(at, SEPARATORS)) != '\0';) {
        if (*at != '(') {
            at = take_name(at, &name);
            text_list_add(&self.names, buffer_text(&name));
            continue;
        }
        at++;
        if (self.names.count > 0) {
            self.takes_any = strcasecmp(self.names.items[0], "any") == 0;
            self.needed = strtoul(self.names.items[self.names.count - 1], NULL, 10);
        }
        text_list_free(&self.names);
    }
    buffer_free(&name);
    return self;
}

size_t standby_names_priority(const struct standby_names *self, const char *application)
{
    for (size_t index = 0; index < self->names.count; index++)
        if (strcmp(self->names.items[index], "*") == 0 ||
            strcasecmp(self->names.items[index], application) == 0)
            return index + 1;
    return 0;
}
