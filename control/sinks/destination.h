/* Between a delivery and its kind of sink. All of it runs on the delivery's thread, or on threads that `send`
 * starts and joins. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "control/sinks/delivery.h"
#include "control/sinks/record.h"
#include "drivers/client/uri.h"
#include "drivers/system/spool_folder.h"

struct destination {
    const char *identity; /* for the record */
    /* Reaches the sink, checks that it is this feed's, and sets the record's place. `files` are spooled. */
    bool (*connect)(struct destination *self, const struct spooled_files *files, struct error *error);
    /* Sends and confirms them all. */
    bool (*send)(struct destination *self, const struct spooled_files *files, struct error *error);
    /* After a failure of either, and at the end. */
    void (*disconnect)(struct destination *self);
    void (*destroy)(struct destination *self);
};

struct delivery {
    char *spool;
    char *label;
    uint64_t feed_id;
    bool is_new;
    struct delivery_record record;
    pthread_mutex_t storing;
    struct buffer stored; /* the record's file, under that lock; empty until it has one */
    struct destination *destination;
    struct doorbell *bell;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_ready;
    atomic_bool has_ended;
    atomic_bool must_stop; /* set under the lock, which guards all that follows */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool may_have_files;
    bool no_more_files;
    struct text_list expected_topics;
    struct delivery_status status;
    int64_t moved_ns;
    int64_t next_warning_ns; /* 0 unless it has warned, and not yet said that all is well again */
};

struct destination *bucket_open(struct delivery *delivery, const struct remote_uri *uri, struct error *error);
struct destination *topics_open(struct delivery *delivery, const struct remote_uri *uri,
                                enum compression compression, struct error *error);

bool delivery_store_record(struct delivery *self, struct error *error);
/* These files, the oldest in the spool, are in the sink. For one thread at a time. */
bool delivery_confirm(struct delivery *self, const struct spooled_file *files, size_t count,
                      struct error *error);
/* Bytes have got through. */
void delivery_note_progress(struct delivery *self);
/* Counts a retry, and shows its cause. */
void delivery_note_trouble(struct delivery *self, const struct error *trouble);
/* Backs off, and returns whether to try again. An error that is not transient stops the delivery. */
bool delivery_retry(struct delivery *self, unsigned *failures, const struct error *error);
/* Those that were given since the last call. */
struct text_list delivery_take_expected_topics(struct delivery *self);
