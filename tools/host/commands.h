/* The commands that this folder adds. */
#pragma once

#include "tools/cli/command.h"

extern const struct subcommand doctor_command;
extern const struct subcommand setup_command;
