/* The commands that this folder adds. */
#pragma once

#include "tools/cli/command.h"

extern const struct subcommand serve_command;
extern const struct subcommand key_create_command;
extern const struct subcommand key_list_command;
extern const struct subcommand key_revoke_command;
