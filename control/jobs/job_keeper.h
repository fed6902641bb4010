/* A job's part in keeping its feed in the sink: the takeover before each run, and the keeper of that run.
 * A cluster keeps a feed to Kafka in etcd instead. For any other sink, all of this does nothing. */
#pragma once

#include "control/jobs/job_settings.h"
#include "control/jobs/job_spec.h"
#include "control/sinks/delivery.h"

struct job_keeper {
    struct keeper *keeper; /* NULL unless the sink holds this run's feed, or may */
    struct takeover takeover;
    struct text_list sources;  /* the takeover's */
    struct delivery *stepper;  /* of the takeover, until its outcome is taken */
    struct kept_progress told; /* to the feed */
    bool has_held;             /* in an earlier run, and nobody has stopped the job since */
    bool has_let_go;           /* of its sources, in the last run */
    uint64_t doubted_term;     /* under which the state in etcd was found missing or older; 0 for none */
};

/* What it needs of its job. */
struct keeper_context {
    const struct job_settings *settings;
    const struct job_spec *spec;
    const char *root;
    uint64_t term; /* in a cluster, as are the next two */
    uint64_t state_id;
    bool was_kept;
};

/* Whether etcd holds the state of such a feed, unless it has release=spooled. */
bool job_keeper_uses_etcd(const struct job_settings *settings, const struct job_spec *spec);
/* Refuses release=delivered where nothing can hold the feed. */
bool job_keeper_check(const struct job_settings *settings, const struct job_spec *spec, struct error *error);

/* Starts a takeover, if the feed needs one before it is opened. The folder is claimed. */
bool job_keeper_begin(struct job_keeper *self, struct keeper_context context,
                      const struct feed_options *options, struct error *error);
/* The same, only to ask whether the feed has gone to another writer. */
void job_keeper_ask(struct job_keeper *self, struct keeper_context context);
/* Removes an ended feed's state from etcd. It is to be called again until it returns true. */
bool job_keeper_forget(struct job_keeper *self, struct keeper_context context);
/* Shows in the status what the takeover waits for. */
void job_keeper_watch(struct job_keeper *self, struct delivery_status *status);
/* A takeover is under way. */
bool job_keeper_is_busy(const struct job_keeper *self);
/* It has found the feed, and waits for its writer or its sink. */
bool job_keeper_stands_by(const struct job_keeper *self, const struct delivery_status *status);
/* Once it is not busy. TAKEOVER_SPOOLED where there was no takeover. */
enum takeover_outcome job_keeper_take_outcome(struct job_keeper *self, struct error *error);
/* After the run's delivery has been closed. It also ends a takeover. */
void job_keeper_close(struct job_keeper *self);

/* Tells the feed of a newer commit that its sink has. Returns whether there was one. */
bool job_keeper_tell(struct job_keeper *self, struct feed *feed);
/* Whether the feed should stop reading, so that another machine can take its sources. */
bool job_keeper_should_let_go(const struct job_keeper *self, const struct feed *feed, int64_t now_ns);
/* Once the delivery has ended. Returns true if it has stopped the feed, for good or for another takeover. */
bool job_keeper_answer_end(struct job_keeper *self, struct feed *feed, const struct error *cause);

/* Terms count for one feed. To another feed of the cluster with the same sink, this one is a stranger. */
struct mandate job_mandate(const struct job_settings *settings, const struct job_spec *spec, uint64_t term);
