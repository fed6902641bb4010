/* A program's man page and bash completion, written from the tables that parse its command line. The build
 * asks for them with `--help=man` and `--help=bash`. */
#pragma once

#include "tools/cli/command.h"

struct manual {
    const char *program;
    const char *purpose; /* a phrase, for the NAME section */
    const struct command_group *groups;
    size_t group_count;
    const char *closing; /* the page's last sections, in roff */
};

/* Prints what `word` asks for. False if it asks for neither. */
bool manual_print(const struct manual *manual, const char *word);

void manual_print_page(const struct manual *manual, FILE *output);
void manual_print_completion(const struct manual *manual, FILE *output);

/* The lines of what a command's help adds after its flags: a heading, then for each entry NAME=VALUES
 * indented by two, and its meaning indented further. Empty lines are left out. */
struct text_list manual_more_help(const struct subcommand *command);
