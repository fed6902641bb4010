#include "tools/serve/commands.h"

const struct subcommand *const serve_commands[] = {&serve_command, &key_create_command, &key_list_command,
                                                   &key_revoke_command, NULL};
