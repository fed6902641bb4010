#include "tools/command.h"

const struct subcommand *const reader_commands[] = {NULL};
