#include <ctype.h>

#include "tools/manual/manual.h"

/* So that roff takes none of it for a request, and what a reader copies from the page works in a shell. */
static void print_text(const char *text, FILE *output)
{
    fputs("\\&", output);
    for (; *text != '\0'; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                                             : NULL;
        if (escape != NULL)
            fputs(escape, output);
        else
            fputc(*text, output);
    }
}

static void print_between(const char *before, const char *text, const char *after, FILE *output)
{
    fputs(before, output);
    print_text(text, output);
    fputs(after, output);
}

static void print_heading(const char *text, FILE *output)
{
    char *capitals = text_format("%.*s", (int)strcspn(text, ":"), text);
    for (char *letter = capitals; *letter != '\0' && strncmp(letter, "--", 2) != 0; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    print_between(".SH ", capitals, "\n", output);
    free(capitals);
}

static void print_summary(const char *before, const struct subcommand *command, const char *after,
                          FILE *output)
{
    char *summary = help_text(command, command->summary);
    print_between(before, summary, after, output);
    free(summary);
}

static void print_flags(const struct subcommand *command, FILE *output)
{
    for (const struct flag *flag = command->flags; flag->name != NULL; flag++) {
        print_between(".TP\n\\fB\\-\\-", flag->name, "\\fR", output);
        if (flag->value != NULL)
            print_between(" \\fI", flag->value, flag->repeats ? "\\fR..." : "\\fR", output);
        char *help = help_text(command, flag->help);
        print_between("\n", help, "\n", output);
        free(help);
    }
}

static void print_program(const struct manual *manual, const struct subcommand *command, FILE *output)
{
    print_between(".SH SYNOPSIS\n\\fB", manual->program, "\\fR\n", output);
    print_between("", command->usage, "\n", output);
    print_summary(".SH DESCRIPTION\n", command, "\n.SH FLAGS\n", output);
    print_flags(command, output);
}

static void print_more_help(const struct subcommand *command, FILE *output)
{
    struct text_list lines = manual_more_help(command);
    VECTOR_EACH (line, lines) {
        size_t indent = strspn(*line, " ");
        if (indent == 0)
            print_heading(*line, output);
        else
            print_between(indent == 2 ? ".TP\n" : "", *line + indent, "\n", output);
    }
    text_list_free(&lines);
}

static void print_commands(const struct manual *manual, FILE *output)
{
    print_between(".SH SYNOPSIS\n\\fB", manual->program, "\\fR \\fICOMMAND\\fR [\\fIFLAG\\fR]...\n", output);
    VECTOR(const struct subcommand *) with_more_help = {0}; /* one for each text, as commands share them */
    for (size_t group = 0; group < manual->group_count; group++) {
        print_heading(manual->groups[group].title, output);
        for (const struct subcommand *const *each = manual->groups[group].commands; *each != NULL; each++) {
            const struct subcommand *command = *each;
            print_between(".SS ", manual->program, " ", output);
            print_between("", command->name, " \\fR", output);
            print_between("", command->usage, "\n", output);
            print_summary("", command, "\n", output);
            print_flags(command, output);
            bool is_new = true;
            VECTOR_EACH (earlier, with_more_help)
                is_new &= (*earlier)->print_more_help != command->print_more_help;
            if (is_new)
                *VECTOR_PUSH(with_more_help) = command;
        }
    }
    VECTOR_EACH (command, with_more_help)
        print_more_help(*command, output);
    VECTOR_FREE(with_more_help);
}

void manual_print_page(const struct manual *manual, FILE *output)
{
    fprintf(output, ".TH %s 1 \"\" \"Tidemark %s\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", manual->program,
            TIDEMARK_VERSION, manual->program, manual->purpose);
    const struct subcommand *first = manual->groups[0].commands[0];
    if (first->is_program)
        print_program(manual, first, output);
    else
        print_commands(manual, output);
    fprintf(output,
            ".SH EXIT STATUS\n"
            ".TP\n%d\nSuccess, or a stop by SIGINT or SIGTERM.\n"
            ".TP\n%d\nA failure. Standard error names the cause and the remedy.\n"
            ".TP\n%d\nA wrong call, or a wrong configuration.\n%s",
            EXIT_OK, EXIT_FAILED, EXIT_WRONG_CALL, manual->closing);
}
