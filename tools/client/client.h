/* The CLI's end of the control socket. */
#pragma once

#include <jansson.h>

#include "tools/cli/command.h"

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

/* The same in steps, for a command that asks more than once. */
struct client {
    int socket;
    const char *path;
    bool wants_json;
};

bool client_open(struct client *self, const struct arguments *arguments, struct error *error);
void client_close(struct client *self);
/* A new reference to the result, or NULL with an error, which is transient if no answer came. */
json_t *client_call(struct client *self, const char *verb, json_t *request, struct error *error);
/* Takes over the result. False if it is NULL. */
bool client_print(const struct client *self, json_t *result, void (*print)(const json_t *result));
