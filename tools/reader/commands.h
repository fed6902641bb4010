/* The commands that read a sink. They take no lock and change nothing in it. */
#pragma once

#include "tools/cli/command.h"

extern const struct subcommand cat_command;
extern const struct subcommand verify_command;
