/* A feed as a job: what was asked, its state, and the feed that runs while that state is `running`.
 * Verbs change the state and store it; the poll then starts, stops or restarts the feed to match. */
#pragma once

#include "control/appliance/appliance.h"
#include "control/commit/folder/folder_store.h"
#include "control/commit/folder/sink_claim.h"
#include "control/feed/feed.h"
#include "control/jobs/job_spec.h"
#include "control/sinks/delivery.h"

enum job_state {
    JOB_RUNNING,
    JOB_PAUSED,
    JOB_FAILED,
    JOB_SUCCEEDED,
    JOB_CANCELED,
    JOB_STATES,
};

enum holding_state {
    HOLDING_HELD,
    HOLDING_RELEASING, /* as soon as its relay can be reached */
    HOLDING_RELEASED,
    HOLDING_STATES,
};

/* A source in which the feed has, or had, a slot. */
struct holding {
    char *source;
    uint32_t id;
    enum holding_state state;
    bool is_used;      /* a relay was told to start, so the source may have a slot */
    struct link *link; /* while no task has it */
    bool drop_sent;
    int64_t retry_at_ns;
};

/* What the control core last saw of a spool, in this run of the feed. */
struct spool_watch {
    int64_t next_check_ns;
    uint64_t weight;
    uint64_t commit;
    uint64_t catalog_commit;
    bool has_started; /* its delivery */
    bool has_seen_end;
};

struct job {
    const struct appliance_settings *settings;
    /* Stored. */
    struct job_spec spec;
    enum job_state state;
    struct error error; /* that stopped it */
    uint64_t feed_id;
    VECTOR(struct holding) holdings;
    struct text_list rescans; /* sources that owe one */
    json_t *last_progress;    /* from when its feed last stopped, or NULL */
    bool is_ephemeral;        /* it is canceled and forgotten when its reader goes */

    uint64_t client; /* that reads an ephemeral job */
    char *folder;    /* its sink's, or its spool */
    struct sink_claim claim;
    struct feed_options options;
    struct disk *disk;
    struct state_store *store;
    struct feed *feed;
    struct delivery *delivery;
    struct delivery_status *delivery_status; /* NULL unless its sink is a bucket or Kafka */
    struct tally *tally;                     /* the appliance's */
    int64_t opened_wall;
    bool must_restart;
    bool is_stopping; /* with the process */
    bool is_hurried;  /* and does not wait for its delivery */
    struct spool_watch spool;
    int64_t next_lag_warning_ns;
    int64_t next_lead_warning_ns;
};

const char *job_state_name(enum job_state state);
static inline bool job_has_ended(const struct job *job)
{
    return job->state >= JOB_FAILED;
}

/* Takes over the spec. A job whose sink is no folder spools in the state folder, or in `spool` if that is
 * given. */
struct job *job_create(const struct appliance_settings *settings, struct job_spec spec, const char *spool);
/* Only while its feed does not run. */
void job_destroy(struct job *self);
/* Claims the sink and loads the feed, which the next poll starts. */
bool job_open(struct job *self, struct error *error);

unsigned job_poll(struct job *self, int64_t now_ns);
int64_t job_prepare_sleep(const struct job *self, int64_t now_ns, struct wait_set *set);
/* Its feed has yet to catch up with its state. */
bool job_is_settling(const struct job *self);

/* In holdings.c. */
struct holding *job_holding(const struct job *self, const char *source);
/* Marks for release the sources that the spec no longer has, or all of them. */
void job_let_go(struct job *self, bool all);
/* Stops trying to release them. */
void job_abandon(struct job *self);
/* Before its feed is polled: stores which sources are about to be used. */
void job_note_use(struct job *self);
bool job_is_releasing(const struct job *self);
unsigned job_poll_releases(struct job *self, int64_t now_ns);
/* A link for this source: one that was kept, or a new one. NULL if there is none. */
struct link *job_take_link(struct job *self, const char *source);

/* In job_delivery.c. */
/* Its status as the spool has it, before any delivery runs. */
void job_recall_delivery(struct job *self);
/* Once its folder is claimed. */
bool job_open_delivery(struct job *self, struct error *error);
/* Whether an altered sink is sound, and still this feed's. */
bool job_check_sink(const struct job *self, const struct job_spec *altered,
                    const struct feed_options *options, struct error *error);
/* After each turn of its feed. */
void job_watch_spool(struct job *self, int64_t now_ns);
int64_t job_spool_sleep_ns(const struct job *self, int64_t now_ns);
/* Once its feed has stopped. Returns whether the delivery has too. */
bool job_drain_spool(struct job *self, int64_t now_ns);
bool job_has_undelivered(const struct job *self);
void job_warn_of_undelivered(const struct job *self);

/* In job_file.c. Without a state folder these do nothing. */
bool job_store(const struct job *self, struct error *error);
/* For changes that no one asked for, and that a restart would find out again. */
void job_store_or_warn(const struct job *self);
void job_remove_file(const struct job *self);
struct job *job_load(const struct appliance_settings *settings, const char *file_name, struct error *error);
#define JOBS_FOLDER "feeds"
#define JOB_FILE_SUFFIX ".json"
