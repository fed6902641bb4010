/* A job's spool: back-pressure when it is full, and for a remote sink or tables the delivery that empties it.
 * A delivery lives as long as its feed, which stays open after it has stopped until the spool has drained.
 * For a sink without a spool, all of this does nothing. */
#pragma once

#include "control/jobs/job_keeper.h"

/* What it borrows from its job. */
struct spool_context {
    const struct job_settings *settings;
    const struct job_spec *spec;
    const struct text_list *rescans;
    const char *root;
    int64_t tables_complete; /* as it was stored, for a sink whose record does not say */
};

struct job_spool {
    struct commit_observer observer;
    struct spool_context context;
    const struct sink_kind *kind;  /* see sink_kind_delivering */
    struct delivery_status status; /* of a remote sink; it outlasts a run */
    struct completeness delivered; /* likewise */
    struct job_keeper keeping;

    /* Of this run. */
    struct feed *feed;
    struct delivery *delivery;
    struct spool_watch {
        int64_t next_check_ns;
        uint64_t weight;
        uint64_t ledger_run; /* another after each recovery */
        uint64_t catalog_commit;
        bool has_started;
        bool has_seen_end; /* of its delivery */
    } watch;
};

/* Reads the status as the spool has it, before any delivery runs. */
void job_spool_init(struct job_spool *self, struct spool_context context);
void job_spool_free(struct job_spool *self);
/* Once its folder is claimed, and before its feed is opened. */
bool job_spool_open(struct job_spool *self, const struct feed_options *options, struct error *error);
/* Borrows the feed until it is closed. */
void job_spool_attach(struct job_spool *self, struct feed *feed);
void job_spool_close(struct job_spool *self);
/* Whether an altered sink is sound, and still this feed's. */
bool job_spool_check_sink(const struct job_spool *self, const struct job_spec *altered,
                          const struct feed_options *options, struct error *error);

/* Its feed may start. */
bool job_spool_is_ready(const struct job_spool *self);
/* Its delivery has reached the sink in this run, and found it fit. */
bool job_spool_has_connected(const struct job_spool *self);
/* After each turn of its feed. Returns the work done. */
unsigned job_spool_poll(struct job_spool *self, int64_t now_ns);
int64_t job_spool_sleep_ns(const struct job_spool *self, int64_t now_ns);

enum drain {
    DRAIN_NOTHING,
    DRAIN_WHILE_MOVING,
    DRAIN_ALL,
};

/* Once its feed has made its last commit. Returns whether the delivery has ended. */
bool job_spool_drain(struct job_spool *self, enum drain drain, int64_t now_ns);
/* NULL unless it has a delivery. */
const struct delivery_status *job_spool_status(const struct job_spool *self);
/* Of an open feed: the wall up to which a table is complete in the sink, or 0. With NULL, that of the tables
 * which no scan holds back. */
int64_t job_spool_complete_wall(const struct job_spool *self, const char *topic);
