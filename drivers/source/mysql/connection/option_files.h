/* Reads option files as MySQL's own client does. The library's reader passes over `ssl-mode`, `!includedir`
 * and `loose-` in silence, and keeps a comment as part of a value, so it could leave a certificate unchecked.
 */
#pragma once

#include "frontier/base/error.h"

struct client_option {
    char *name; /* with dashes, and without a prefix such as `skip-` */
    char *value;
};

struct client_options {
    struct client_option *items;
    size_t count;
};

/* The groups for clients and for Tidemark, of this file, or with NULL of the usual ones. Free them either
 * way. */
bool option_files_read(struct client_options *options, const char *only_file, struct error *error);
/* Copies them. A null value changes nothing. */
void client_options_set(struct client_options *self, const char *name, const char *value);
/* The value that was set last; NULL if there is none, or it is empty. */
const char *client_options_get(const struct client_options *self, const char *name);
void client_options_free(struct client_options *self);
