#include "tools/command.h"

const struct subcommand *const serve_commands[] = {NULL};
