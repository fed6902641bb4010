/* Between a delivery and its kind of sink. All of it runs within a step of the delivery, or on threads that
 * `send` starts and joins. */
#pragma once

#include <stdatomic.h>

#include "control/commit/completeness.h"
#include "control/handover/objects.h"
#include "control/spool/record.h"
#include "control/status/delivery_status.h"
#include "drivers/client/pulse.h"
#include "drivers/client/uri.h"

struct destination_settings {
    const char *sink;                /* as it was written */
    const struct remote_uri *uri;    /* NULL if its kind has no check_uri */
    const struct text_list *options; /* the feed's NAME=VALUE, for option_fill; may be NULL */
    enum compression compression;
    struct file_format format;
    uint64_t spool_size;
    const struct text_list *sources; /* the names of the feed's; NULL if they are not known */
};

struct destination {
    const char *identity; /* for the record */
    /* Reaches the sink, checks that it is this feed's, and sets the record's place. `files` are spooled. */
    bool (*connect)(struct destination *self, const struct spooled_files *files, struct error *error);
    /* Sends and confirms them all. A transient error is tried again, after a new `connect`. */
    bool (*send)(struct destination *self, const struct spooled_files *files, struct error *error);
    /* After a failure of either, and at the end. */
    void (*disconnect)(struct destination *self);
    void (*destroy)(struct destination *self);
    /* NULL, unless it confirms files before their rows are in the sink. It is then called at the end of each
     * round, also of one without files, and in the last it must finish what it can. Errors are as in `send`.
     */
    bool (*tend)(struct destination *self, bool is_last, struct error *error);
};

/* From a destination that tends tables. */
struct table_report {
    struct table_statuses tables;
    int64_t resolved;    /* every table has got this far */
    uint64_t owed_files; /* that it has confirmed, and whose rows could be in the sink by now */
    int64_t pace_ns;     /* the time between snapshots */
};

/* What a delivery offers to its destination. */
struct destination_host {
    struct spool spool;
    const char *label; /* before each line that is logged */
    uint64_t feed_id;
    bool is_new;                   /* the feed had no checkpoint when it was opened */
    struct delivery_record record; /* the destination sets its place and topics */
    struct completeness complete;  /* once all of this round's files are sent */
    struct store_guard *guard;     /* NULL unless the feed is kept in its sink, or apart from it */
    /* Only in the second case. `connect` then fences all others of this name, between two checks of the
     * guard. */
    const char *fence_name;
    const atomic_bool *must_stop;
    struct pulse pulse; /* for requests to the sink, so that a slow one does not look like a dead writer */
    _Atomic uint64_t metrics[SINK_METRICS_MAX];

    bool (*store_record)(struct destination_host *self, struct error *error);
    /* These files, the oldest in the spool, are in the sink. For one thread at a time. */
    bool (*confirm)(struct destination_host *self, const struct spooled_file *files, size_t count,
                    struct error *error);
    /* With a guard, a destination that tends has its own files saved in the sink, before it acts on them. */
    bool (*save)(struct destination_host *self, const struct local_files *own, struct error *error);
    /* Bytes have got through. */
    void (*note_progress)(struct destination_host *self);
    /* Counts a retry, and shows its cause. */
    void (*note_trouble)(struct destination_host *self, const struct error *trouble);
    /* For a `send` that retries by itself: blocks to back off, and returns whether to try again. An error
     * that is not transient stops the delivery. */
    bool (*retry)(struct destination_host *self, unsigned *failures, const struct error *error);
    /* The topics of the feed's tables, if they have changed since the last call. */
    struct text_list (*take_expected_topics)(struct destination_host *self);
    /* From `tend`: the sink has all of this round that it can have yet. */
    void (*note_current)(struct destination_host *self);
    /* Takes over the statuses. */
    void (*report_tables)(struct destination_host *self, struct table_report report);
};
