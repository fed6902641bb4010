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
