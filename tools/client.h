/* The CLI's end of the control socket. */
#pragma once

#include <jansson.h>

#include "tools/command.h"

#define DEFAULT_CONTROL_SOCKET "/run/tidemark/control.sock"

/* For the flag list of every command that asks the control socket. */
#define CLIENT_FLAGS                                                                    \
    {"control", "SOCKET", false,                                                        \
     "the control socket (default: $TIDEMARK_CONTROL, or " DEFAULT_CONTROL_SOCKET ")"}, \
    {                                                                                   \
        "json", NULL, false, "print the answer as JSON"                                 \
    }

/* Sends a verb with the fields of `request`, which it takes over and which may be NULL. Then it prints the
 * result: as JSON under --json, and otherwise with `print`. */
bool client_ask(const struct arguments *arguments, const char *verb, json_t *request,
                void (*print)(const json_t *result), struct error *error);
