/* Sends a spool's committed files to a bucket or to Kafka, in name order, and deletes each once that is
 * recorded. It has a thread of its own, so a slow sink stops only the emptying of the spool. */
#pragma once

#include "control/sinks/status.h"
#include "drivers/system/doorbell.h"
#include "frontier/schema/form.h"

struct delivery_settings {
    const char *uri;
    const char *spool; /* which the caller has locked */
    const char *label; /* before each line that it logs */
    enum row_envelope envelope;
    enum compression compression;
    bool looks_first;      /* a feed that has run before also waits for one try to reach the sink */
    struct doorbell *bell; /* rung when it is ready and when it has ended; may be NULL */
};

/* Checks the settings and the spool. It changes nothing, and does not reach for the sink. */
struct delivery *delivery_open(struct delivery_settings settings, struct error *error);
/* Stops it, and waits for that. */
void delivery_close(struct delivery *self);

/* If it cannot, it ends with an error. */
void delivery_start(struct delivery *self, uint64_t feed_id);
/* The topics of the feed's tables, which get resolved messages before they have rows. Takes them over. */
void delivery_expect_topics(struct delivery *self, struct text_list topics);
/* Writes its record again if that was removed. */
void delivery_keep_record(struct delivery *self);
/* There may be new files. */
void delivery_wake(struct delivery *self);
/* No more files will come, so it ends when the spool is empty. */
void delivery_finish(struct delivery *self);
/* It ends soon, whatever is left. */
void delivery_stop(struct delivery *self);

/* The feed may start: it has run before, or the sink has been reached and found fit. */
bool delivery_is_ready(const struct delivery *self);
bool delivery_has_ended(const struct delivery *self);
/* Since delivery_finish, nothing has moved for longer than a stop should wait. */
bool delivery_is_stalled(struct delivery *self, int64_t now_ns);
/* Sets all but what is spooled. */
void delivery_read_status(struct delivery *self, struct delivery_status *status);
