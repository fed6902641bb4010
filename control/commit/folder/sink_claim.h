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

/* Locks the sink, and checks that it can be written. With `create` it makes the folders that are missing. */
bool sink_claim(struct sink_claim *claim, const char *folder, bool create, struct error *error);
/* False if there is none, or the folder has been removed or replaced since. */
bool sink_is_claimed(const struct sink_claim *claim);
/* Also removes the folders that it made, if no feed was stored in them. */
void sink_release(struct sink_claim *claim);
