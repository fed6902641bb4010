/* From a feed's options to its format. The options are `format` itself and those of each format. */
#pragma once

#include "dataplane/format/format.h"

bool format_has_option(const char *assignment);
/* Checks the value of one that it has. */
bool format_check_option(const char *assignment, struct error *error);
void format_print_help(FILE *output);

bool format_choose(struct format_request request, struct format_choice *choice, struct error *error);
/* Checks that a feed of this many sources can add `wanted` files to the `stored`. A new sink takes them. */
bool format_adopt(struct file_format *stored, struct file_format wanted, bool is_new, size_t sources,
                  struct error *error);
