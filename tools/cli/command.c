#include "tools/cli/command.h"

#include <errno.h>

#include "drivers/source/table/sources.h"

static void blank(char *from, const char *to)
{
    memset(from, 'x', (size_t)(to - from));
}

static void hide_passwords(char *word, bool is_sink)
{
    char *authority = strstr(word, "://");
    if (authority == NULL)
        return;
    for (char *parameter = authority; (parameter = strstr(parameter, "password=")) != NULL;) {
        parameter += strlen("password=");
        blank(parameter, parameter + strcspn(parameter, "&"));
    }
    char *colon = strchr(authority + 3, ':');
    const char *at = strrchr(authority, '@');
    /* Too many of a sink's settings can be secret to list them. First, as an @ may follow the ?. */
    char *query = strchr(authority, '?');
    if (query != NULL && is_sink)
        blank(query + 1, query + strlen(query));
    if (colon != NULL && at != NULL && colon < at)
        blank(colon + 1, at);
}

static char joint(const struct subcommand *command)
{
    return command->is_program ? '-' : ' ';
}

static const struct flag *find_flag(const struct subcommand *command, const char *name, size_t length)
{
    for (const struct flag *flag = command->flags; flag->name != NULL; flag++)
        if (strlen(flag->name) == length && strncmp(flag->name, name, length) == 0)
            return flag;
    return NULL;
}

static bool take_operand(struct arguments *arguments, const struct subcommand *command, char *word,
                         struct error *error)
{
    if (command->operand != NULL && arguments->operand == NULL && word[0] != '-') {
        arguments->operand = text_copy(word);
        return true;
    }
    /* It may be a connection string that lost its flag, so only a plain word is quoted. */
    size_t plain = strcspn(word, "=:@ ");
    return error_set(error, ERROR_USAGE, "`tidemark%c%s` does not take \"%.*s%s\"; see `tidemark%c%s --help`",
                     joint(command), command->name, (int)plain, word, word[plain] != '\0' ? "..." : "",
                     joint(command), command->name);
}

bool arguments_parse(struct arguments *arguments, const struct subcommand *command, char **words,
                     struct error *error)
{
    for (; *words != NULL; words++) {
        size_t length = strcspn(*words, "=");
        const struct flag *flag =
            strncmp(*words, "--", 2) == 0 ? find_flag(command, *words + 2, length - 2) : NULL;
        if (flag == NULL) {
            if (!take_operand(arguments, command, *words, error))
                return false;
            continue;
        }
        char *value = (*words)[length] == '=' ? *words + length + 1 : flag->value != NULL ? *++words : NULL;
        if ((value == NULL) != (flag->value == NULL))
            return error_set(error, ERROR_USAGE, "--%s takes %s; see `tidemark%c%s --help`", flag->name,
                             flag->value != NULL ? "a value" : "no value", joint(command), command->name);
        if (!flag->repeats && arguments_value(arguments, flag->name) != NULL)
            return error_set(error, ERROR_USAGE, "--%s is given twice; give it once", flag->name);
        *VECTOR_PUSH(arguments->flags) =
            (struct given_flag){flag->name, text_copy(value != NULL ? value : "")};
        if (value != NULL)
            hide_passwords(value, strcmp(flag->name, "sink") == 0);
    }
    return true;
}

void arguments_free(struct arguments *arguments)
{
    VECTOR_EACH (flag, arguments->flags)
        free(flag->value);
    VECTOR_FREE(arguments->flags);
    free(arguments->operand);
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;
    VECTOR_EACH (flag, arguments->flags)
        if (strcmp(flag->name, name) == 0)
            value = flag->value;
    return value;
}

const char *arguments_require(const struct arguments *arguments, const char *name, struct error *error)
{
    const char *value = arguments_value(arguments, name);
    if (value == NULL)
        error_set(error, ERROR_USAGE, "--%s is missing; add --help to see how to give it", name);
    return value;
}

void arguments_values(const struct arguments *arguments, const char *name, struct text_list *values)
{
    VECTOR_EACH (flag, arguments->flags)
        if (strcmp(flag->name, name) == 0)
            text_list_add(values, flag->value);
}

bool finish_output(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
           error_set(error, ERROR_FATAL, "cannot write to standard output: %s; send it elsewhere",
                     strerror(errno));
}

char *help_text(const struct subcommand *command, const char *text)
{
    char *filled = command->fill_in != NULL ? command->fill_in(text) : text_copy(text);
    const char *mark = strstr(filled, SOURCE_SCHEMES);
    if (mark == NULL)
        return filled;
    char *schemes = source_schemes();
    char *help =
        text_format("%.*s%s%s", (int)(mark - filled), filled, schemes, mark + strlen(SOURCE_SCHEMES));
    free(schemes);
    free(filled);
    return help;
}

void subcommand_print_help(const struct subcommand *command, FILE *output)
{
    char *summary = help_text(command, command->summary);
    fprintf(output, "Usage: tidemark%c%s %s\n\n%s\n\n", joint(command), command->name, command->usage,
            summary);
    free(summary);
    for (const struct flag *flag = command->flags; flag->name != NULL; flag++) {
        int width = fprintf(output, "  --%s %s", flag->name, flag->value != NULL ? flag->value : "");
        char *help = help_text(command, flag->help);
        fprintf(output, "%*s%s\n", GREATER(24 - width, 2), "", help);
        free(help);
    }
    if (command->print_more_help != NULL)
        command->print_more_help(output);
}
