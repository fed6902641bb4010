/* How a feed judges a failure, goes back to its checkpoint, and stores a loss. Only for control/feed/. */
#pragma once

#include "control/feed/feed.h"

/* Opens its ledger at the stored checkpoint. */
bool feed_load(struct feed *self, struct state_store *store, struct error *error);
/* It will not start again by itself. The first failure is the one that it keeps. */
void feed_note_failure(struct feed *self, const char *text);
/* A gap is stored once the feed has closed. */
void feed_note_store_error(struct feed *self, const struct error *error);
/* Once it has closed. Leaves `restarting` set only if it can start again. */
void feed_recover(struct feed *self);
