/* One process's hold on a sink folder. Its locks turn a second process away; where they fail to, the fence
 * makes the first one stop. */
#pragma once

#include "frontier/base/error.h"

struct sink_claim {
    char *root; /* absolute */
    int lock;   /* on the state folder; -1 while there is no claim */
    int file_lock;
    bool made_root;
};

/* The folder that a sink's URI names: a path, or file:// and a path. NULL, with an error, for any other. */
const char *sink_folder_of(const char *uri, struct error *error);

/* How a database names the feed of this sink: HOST:/absolute/path, or the URI, which must have no secrets.
 * The folder need not exist. To be freed. */
char *sink_label(const char *uri);

/* Locks the sink, and checks that it can be written. With `create` it makes the folders that are missing. */
bool sink_claim(struct sink_claim *claim, const char *uri, bool create, struct error *error);
/* False if there is none, or the folder has been removed or replaced since. */
bool sink_is_claimed(const struct sink_claim *claim);
/* Also removes the folders that it made, if no feed was stored in them. */
void sink_release(struct sink_claim *claim);
/* Whether it is meant as one, even if mistyped. A folder of such a name would show the sink's secrets. */
bool sink_is_uri(const char *text);
