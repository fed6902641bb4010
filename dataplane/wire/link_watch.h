/* Tells the control core which of its links have something to read, so that a turn makes no system call for
 * the others. */
#pragma once

#include "drivers/system/doorbell.h"

struct link_watch *link_watch_create(struct error *error);
/* After its links. */
void link_watch_destroy(struct link_watch *self);

/* A look clears `*is_quiet` if bytes have come since the one before. False if the kernel has no room. */
bool link_watch_add(struct link_watch *self, int descriptor, bool *is_quiet);
void link_watch_remove(struct link_watch *self, int descriptor);

/* Lets the links that have news be read. A turn of the control core visits every source, so with many of
 * them the looks are spaced, unless `is_urgent`, and each turn takes many messages. */
void link_watch_look(struct link_watch *self, int64_t now_ns, bool is_urgent);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t link_watch_prepare_sleep(const struct link_watch *self, int64_t now_ns, struct wait_set *set);
