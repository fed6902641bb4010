/* Stream sockets with a path. */
#pragma once

#include "frontier/base/error.h"

/* A non-blocking listener that only its owner can reach, or -1. It replaces a socket that nobody serves, and
 * nothing else. */
int unix_listen(const char *path, struct error *error);
/* A non-blocking connection, or -1 if none waits. */
int unix_accept(int listener);
/* A blocking connection whose calls give up after `timeout_ns`, or a negative errno. */
int unix_connect(const char *path, int64_t timeout_ns);
/* Takes a name that is in no folder, until the descriptor is closed or the process ends. Nobody can connect
 * to it. A negative errno on failure, which is -EADDRINUSE if another has the name. */
int unix_claim_name(const char *name);
