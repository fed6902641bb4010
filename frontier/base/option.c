#include "frontier/base/option.h"

#include <strings.h>

#include "frontier/base/timestamp.h"
#include "frontier/base/units.h"

/* The place of `word` among choices separated by |, or -1. */
static int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices != '\0'; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncasecmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static bool parse_end(const char *text, int64_t *end_time)
{
    struct timestamp time;
    if (!timestamp_parse(text, &time))
        return false;
    /* A transaction is never split, so an end inside one is moved to its start. */
    *end_time = LESSER(*end_time, time.wall);
    return true;
}

static bool parse_fraction(const char *text, double *fraction)
{
    char *end = NULL;
    *fraction = strtod(text, &end);
    return end != text && *end == '\0' && *fraction >= 0 && *fraction <= 1;
}

static bool parse_cores(const char *text, uint64_t count, uint64_t *set)
{
    *set = strcasecmp(text, "all") == 0 ? UINT64_MAX : 0;
    if (*set != 0)
        return true;
    char *copy = text_copy(text);
    char *rest = copy;
    bool valid = true;
    for (char *item; valid && (item = strsep(&rest, ",")) != NULL;) {
        uint64_t first = 0;
        uint64_t last = 0;
        const char *from = strsep(&item, "-");
        valid = parse_count(from, 0, count - 1, &first) &&
                parse_count(item != NULL ? item : from, first, count - 1, &last);
        for (; valid && first <= last; first++)
            *set |= UINT64_C(1) << first;
    }
    free(copy);
    return valid;
}

static bool parse_value(const struct option_spec *option, const char *value, void *field)
{
    int index = 0;
    uint64_t count = 0;
    switch (option->type) {
    case OPTION_CHOICE:
        index = choice_index(option->choices, value);
        *(unsigned *)field = (unsigned)GREATER(index, 0);
        return index >= 0;
    case OPTION_SWITCH:
        index = choice_index("off|on|false|true|no|yes|0|1", value);
        *(bool *)field = index % 2 == 1;
        return index >= 0;
    case OPTION_DURATION:
        return parse_duration(value, field);
    case OPTION_SIZE:
        return parse_size(value, field) && *(uint64_t *)field > 0 && *(uint64_t *)field <= option->most;
    case OPTION_COUNT:
        if (!parse_count(value, 1, option->most, &count))
            return false;
        *(uint32_t *)field = (uint32_t)count;
        return true;
    case OPTION_TIMESTAMP:
        return timestamp_parse(value, field) && ((struct timestamp *)field)->wall > 0;
    case OPTION_END:
        return parse_end(value, field);
    case OPTION_TEXT:
        free(*(char **)field);
        *(char **)field = text_copy(value);
        return *value != '\0';
    case OPTION_FRACTION:
        return parse_fraction(value, field);
    case OPTION_CORES:
        return parse_cores(value, option->most, field);
    }
    return false;
}

static const char *describe_values(const struct option_spec *option, char text[96])
{
    char most[UNITS_TEXT_SIZE];
    switch (option->type) {
    case OPTION_CHOICE:
        return option->choices;
    case OPTION_SWITCH:
        return "on|off";
    case OPTION_DURATION:
        return "a duration with its unit, such as 250ms or 5s";
    case OPTION_SIZE:
        snprintf(text, 96, "a size such as 16MiB or 16MB, up to %s", format_size(option->most, most));
        return text;
    case OPTION_COUNT:
        snprintf(text, 96, "a number from 1 to %s", format_count(option->most, most));
        return text;
    case OPTION_TIMESTAMP:
    case OPTION_END:
        return TIME_FORMS;
    case OPTION_FRACTION:
        return "a number from 0 to 1";
    case OPTION_CORES:
        return "all, or cores counted from 0, such as 0,2-3";
    default:
        return "a name";
    }
}

const struct option_spec *option_find(const struct option_spec *table, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    for (const struct option_spec *option = table; option != NULL && option->name != NULL; option++)
        if (strlen(option->name) == length && strncasecmp(option->name, assignment, length) == 0)
            return option;
    return NULL;
}

bool option_assign(const struct option_spec *option, const char *assignment, void *owner, struct error *error)
{
    union {
        struct timestamp largest;
        char *text;
    } scratch = {0};
    const char *equals = strchr(assignment, '=');
    const char *value = equals != NULL ? equals + 1 : option->type == OPTION_SWITCH ? "on" : NULL;
    bool is_valid =
        value != NULL &&
        parse_value(option, value, owner != NULL ? (char *)owner + option->offset : (char *)&scratch);
    if (option->type == OPTION_TEXT)
        free(scratch.text);
    char values[96];
    return is_valid || error_set(error, ERROR_USAGE, "%s cannot be \"%s\"; it takes %s", option->name,
                                 value != NULL ? value : "", describe_values(option, values));
}

bool option_fill(const struct option_spec *table, const struct text_list *assignments, void *owner,
                 struct error *error)
{
    for (const struct option_spec *option = table; option != NULL && option->name != NULL; option++)
        if (option->initial != NULL)
            INVARIANT(parse_value(option, option->initial, (char *)owner + option->offset));
    for (size_t index = 0; assignments != NULL && index < assignments->count; index++) {
        const struct option_spec *option = option_find(table, assignments->items[index]);
        if (option != NULL && !option_assign(option, assignments->items[index], owner, error))
            return false;
    }
    return true;
}

void option_print_help(const struct option_spec *table, FILE *output)
{
    static const char *const placeholders[] = {
        [OPTION_SWITCH] = "on|off", [OPTION_DURATION] = "DURATION", [OPTION_SIZE] = "SIZE",
        [OPTION_COUNT] = "N",       [OPTION_TIMESTAMP] = "TIME",    [OPTION_END] = "TIME",
        [OPTION_TEXT] = "NAME",     [OPTION_FRACTION] = "FRACTION", [OPTION_CORES] = "LIST"};
    for (const struct option_spec *option = table; option != NULL && option->name != NULL; option++) {
        fprintf(output, "  %s=%s", option->name,
                option->choices != NULL ? option->choices : placeholders[option->type]);
        if (option->initial != NULL)
            fprintf(output, "  (default %s)", option->initial);
        fprintf(output, "\n      %s\n", option->help);
    }
}
