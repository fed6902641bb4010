/* Carries out the treatments of columns, between a source and the router. So all that comes after it, from
 * the choice of a range to the text of an error, sees only what may leave. A feed without rules has none. */
#pragma once

#include "drivers/source/source.h"

/* What a relay is given for private columns, by whoever starts it. */
struct relay_privacy {
    struct slice hash_key;  /* may be empty */
    struct text_list rules; /* as options */
};

/* Before the driver sees `start`, which gets the relay's own rules and the mark of its key. NULL if there are
 * no rules, or with an error if they cannot be carried out. */
struct concealer *concealer_open(const struct relay_privacy *privacy, const struct source_driver *driver,
                                 struct source_start *start, struct error *error);
void concealer_destroy(struct concealer *self);

/* Gives the event as it may leave, valid until the next call; or NULL, with an error. */
const struct source_event *concealer_take(struct concealer *self, enum source_event_kind kind,
                                          const struct source_event *event, struct error *error);
