#include "dataplane/format/choice.h"

/* The option `format`, as a table of one. Its value is a place among the formats. */
struct format_option {
    struct option_spec table[2];
    char choices[256];
    char help[512];
};

static void append_part(char *text, size_t size, const char *separator, const char *part)
{
    size_t length = strlen(text);
    if (part != NULL)
        snprintf(text + length, size - length, "%s%s", length > 0 ? separator : "", part);
}

static const struct option_spec *format_option(struct format_option *self)
{
    *self = (struct format_option){
        .table = {{"format", OPTION_CHOICE, 0, formats[0]->name, self->choices, 0, self->help}}};
    for (const struct format *const *format = formats; *format != NULL; format++) {
        append_part(self->choices, sizeof self->choices, "|", (*format)->name);
        append_part(self->help, sizeof self->help, "; ", (*format)->help);
    }
    return self->table;
}

static const struct option_spec *find_option(const char *assignment, struct format_option *own)
{
    const struct option_spec *option = option_find(format_option(own), assignment);
    for (const struct format *const *format = formats; option == NULL && *format != NULL; format++)
        option = option_find((*format)->options, assignment);
    return option;
}

bool format_has_option(const char *assignment)
{
    struct format_option own;
    return find_option(assignment, &own) != NULL;
}

bool format_check_option(const char *assignment, struct error *error)
{
    struct format_option own;
    return option_assign(find_option(assignment, &own), assignment, NULL, error);
}

void format_print_help(FILE *output)
{
    struct format_option own;
    option_print_help(format_option(&own), output);
    for (const struct format *const *format = formats; *format != NULL; format++)
        option_print_help((*format)->options, output);
}

/* To give an option its default asks for nothing. */
static bool is_changed(const struct option_spec *option, const struct text_list *assignments)
{
    struct option_spec alone[2] = {*option};
    alone->offset = 0;
    union {
        uint64_t words[2];
        char *text;
    } initial = {0}, given = {0};
    struct error ignored = {0};
    option_fill(alone, NULL, &initial, &ignored);
    option_fill(alone, assignments, &given, &ignored);
    if (option->type != OPTION_TEXT)
        return memcmp(initial.words, given.words, sizeof given.words) != 0;
    bool differs = given.text != NULL && (initial.text == NULL || strcmp(initial.text, given.text) != 0);
    free(initial.text);
    free(given.text);
    return differs;
}

static bool refuse_foreign_options(const struct format *chosen, const struct text_list *assignments,
                                   struct error *error)
{
    for (const struct format *const *format = formats; *format != NULL; format++)
        for (const struct option_spec *option = (*format)->options; option != NULL && option->name != NULL;
             option++)
            if (option_find(chosen->options, option->name) == NULL && is_changed(option, assignments))
                return error_set(error, ERROR_USAGE, "%s needs format=%s; give that, or leave it out",
                                 option->name, (*format)->name);
    return true;
}

bool format_choose(struct format_request request, struct format_choice *choice, struct error *error)
{
    struct format_option own;
    unsigned place = 0;
    *choice = (struct format_choice){0};
    if (!option_fill(format_option(&own), request.options, &place, error))
        return false;
    const struct format *format = formats[place];
    choice->files.number = format->number;
    request.has_foreign_option = !refuse_foreign_options(format, request.options, &(struct error){0});
    return format->choose(&request, choice, error) && refuse_foreign_options(format, request.options, error);
}

/* Readers parse all of a sink's files in one way. A column of sources stays when only one is left. */
bool format_adopt(struct file_format *stored, struct file_format wanted, bool is_new, size_t sources,
                  struct error *error)
{
    wanted.has_source_column = format_of(&wanted)->second_source_refusal != NULL && sources > 1;
    if (is_new)
        *stored = wanted;
    const struct format *format = format_of(stored);
    if (format == NULL)
        return error_set(error, ERROR_FATAL,
                         "this release does not know the format of this sink's files; use the newer tidemark "
                         "that wrote them");
    if (!file_format_equal(*stored, wanted))
        return error_set(error, ERROR_FATAL,
                         "this sink's files have another form, and its readers would misread a mixture; give "
                         "--with %s, or use an empty folder",
                         format->describe(stored));
    return stored->has_source_column || !wanted.has_source_column ||
           error_set(error, ERROR_FATAL, "%s", format->second_source_refusal);
}
