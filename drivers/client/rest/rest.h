/* JSON requests to an Iceberg REST catalog. Any number of threads may share a client. Calls block, and make
 * one attempt, or two if a renewed secret may mend a refusal. No error has a secret. */
#pragma once

#include <jansson.h>

#include "drivers/client/rest/login.h"

/* Borrows both. It reaches for nothing. */
struct rest_client *rest_client_create(const struct rest_settings *settings, const atomic_bool *must_stop);
void rest_client_destroy(struct rest_client *self);

/* Posts `body`, or gets if it is NULL. `target` is escaped, and follows the URL and its slash. Gives the
 * answer's object, or NULL. `*status` is 0 if no answer came. An error lacks what was tried. */
json_t *rest_call(struct rest_client *self, const char *target, const json_t *body, long *status,
                  struct error *error);
