#include "tools/reader/commands.h"

const struct subcommand *const reader_commands[] = {&cat_command, &verify_command, NULL};
