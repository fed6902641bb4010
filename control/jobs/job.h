/* A feed as a job: what was asked, its state, and the feed that runs while that state is RUNNING.
 * Verbs change the state, and their caller stores it; the poll then starts, stops or restarts the feed to
 * match.
 *
 *   RUNNING ◄──► PAUSED       by an operator; or to PAUSED by an error
 *   RUNNING ───► FAILED       by an error, with on_error=fail
 *   RUNNING ───► SUCCEEDED    the feed has reached its end, and all is delivered
 *   any ───────► CANCELED     by an operator, or when an ephemeral job's reader goes
 *
 * Invariants:
 *   1. A job that has ended never runs again.
 *   2. A feed is open only while its folder is claimed, and is closed only after its delivery has ended.
 *   3. That a slot is used is stored before a relay is told to make it.
 *   4. A feed whose slots are in use opens only on the state that named them.
 *   5. A slot is not released if the sink says that another writer has the feed.
 *   6. In a cluster, a job does nothing until etcd has said that it is this node's, and "stored" in 3 means
 * there. */
#pragma once

#include "control/jobs/job_file.h"
#include "control/jobs/job_leader.h"
#include "control/jobs/job_spool.h"
#include "control/jobs/lag_warnings.h"

#define RUN_HAS_ONE_NODE \
    "`tidemark run` is one node; give nodes=1, or make the feed with `tidemark feed create` on a cluster"

/* Others read it, and only the functions here and control/spread/ write it. */
struct job {
    const struct job_settings *settings;
    struct job_record record;
    struct job_counters counters;
    uint64_t client;  /* that reads an ephemeral job */
    char *folder;     /* its sink's, as that was written, or its spool */
    const char *root; /* the path in that */
    struct sink_claim claim;
    struct job_spool spool;
    struct lag_warnings warnings;
    struct job_leader *leader; /* NULL unless its feed is spread; it then opens none itself */
    bool must_restart;
    bool is_opening;  /* its options are read and its folder claimed, and its feed awaits the takeover */
    bool has_asked;   /* the sink about the slots that it is releasing */
    bool is_stopping; /* with the process */
    bool is_hurried;  /* and does not wait for its delivery */

    /* In a cluster. */
    bool is_held;           /* until its term is confirmed */
    uint64_t least_term;    /* that its sink would take */
    uint64_t shared_serial; /* of the newest record that etcd is known to have */
    char *declined;         /* why it could not start here, while it waits to be moved; or NULL */
    bool must_try_here;     /* no other node would take it */

    /* Of this run. */
    struct feed_options options;
    struct sink_folder store_folder;
    struct state_store *store;
    struct feed *feed; /* NULL between runs */
    int64_t opened_wall;
    uint64_t commits_counted;
    int64_t next_watch_ns; /* over its relays */
};

/* Takes over the record. A job whose sink has a spool keeps it in the state folder, or in `spool` if that is
 * given. */
struct job *job_create(const struct job_settings *settings, struct job_record record, const char *spool);
struct job *job_load(const struct job_settings *settings, const char *file_name, struct error *error);
/* Only while its feed does not run. */
void job_destroy(struct job *self);
/* Destroys the job that had its name, and goes on with its counters. */
void job_replace(struct job *self, struct job *old);
/* Claims the sink and loads the feed, which the next poll starts. A feed that must first be taken over is
 * loaded by a later poll, once there are cores. */
bool job_open(struct job *self, struct error *error);
/* Gives it a leader, with what that has stored, which it takes over. job_open does so where it is due. */
void job_begin_leading(struct job *self, json_t *spread);
/* The poll of such a job. */
unsigned job_lead(struct job *self, int64_t now_ns);
/* For a job that goes on from a failed one. If that has parts, they are this one's now. */
void job_inherit_parts(struct job *self, const struct job *old);
/* That takeover has ended. */
bool job_can_finish_opening(const struct job *self);
bool job_finish_opening(struct job *self, struct error *error);
/* It has found its feed in the sink, and waits for that feed's writer or for the sink. */
bool job_stands_by(const struct job *self);
bool job_store(struct job *self, struct error *error);
/* For changes that no one asked for, and that a restart would find out again. */
void job_store_or_warn(struct job *self);

unsigned job_poll(struct job *self, int64_t now_ns);
int64_t job_prepare_sleep(const struct job *self, int64_t now_ns, struct wait_set *set);

/* To RUNNING, PAUSED or CANCELED. */
void job_set_state(struct job *self, enum job_state state);
void job_stop_for_error(struct job *self, const struct error *error, enum on_error on_error);
/* For an error that keeps its feed from starting, and might not on another node. Returns whether the job
 * waits to be moved; otherwise the error is to stop it. */
bool job_decline(struct job *self, const struct error *error);
/* It tries once more, and an error stops it. */
void job_insist(struct job *self);
void job_succeed(struct job *self);
/* Gives up the slots in all its sources. With `abandons`, it does not even ask their relays. */
void job_release_slots(struct job *self, bool abandons);
void job_owe_rescan(struct job *self, const char *source);
/* Of these tables, in those of `sources` that have them; none means all. A refusal changes nothing. */
bool job_owe_table_rescans(struct job *self, const struct text_list *sources, const struct text_list *tables,
                           struct error *error);
/* The same for a job that leads. */
bool job_owe_table_rescans_in_parts(struct job *self, const struct text_list *sources,
                                    const struct text_list *tables, struct error *error);
/* Takes over a spec that has been checked. With `only_flushing`, just its last option is new, which is
 * async_flush; every other change restarts the feed from its checkpoint, which repeats nothing. */
void job_alter(struct job *self, struct job_spec altered, bool only_flushing);
/* Takes over the trial of the alteration that follows, in place of any other. */
void job_set_trial(struct job *self, struct trial trial);
/* Whoever asked for the alteration has been told how it went so far. */
void job_note_answer(struct job *self);
void job_set_reader(struct job *self, uint64_t client);
/* With the process, so its state stays. With `is_hurried` it does not wait for its delivery. */
void job_stop(struct job *self, bool is_hurried);

/* etcd has the job as this node's, under this term, with the record of this serial. */
void job_confirm(struct job *self, uint64_t term, uint64_t shared_serial);

/* Its sink has seen this later term. Either another node has the job by now, or etcd was restored. */
void job_yield_to_term(struct job *self, uint64_t term);

/* Its feed has yet to catch up with its state. */
bool job_is_settling(const struct job *self);

static inline bool job_has_ended(const struct job *self)
{
    return self->record.state >= JOB_FAILED;
}

/* A failed feed may yet be continued. */
static inline bool job_has_state_to_forget(const struct job *self)
{
    return self->record.state_id != 0 && job_has_ended(self) && self->record.state != JOB_FAILED;
}

static inline bool job_is_releasing(const struct job *self)
{
    return slots_are_releasing(&self->record.slots) || job_has_state_to_forget(self);
}

/* As users know it. */
static inline const char *job_feed_name(const struct job *self)
{
    return self->record.spec.part_of != NULL ? self->record.spec.part_of : self->record.spec.name;
}

static inline bool job_is_part(const struct job *self)
{
    return self->record.spec.part_of != NULL;
}

/* The rest is only for its own files. */

/* One step towards an open feed, if the record asks for one. A failure goes into the record. */
void job_open_if_wanted(struct job *self);
/* It keeps its claim on the folder. */
void job_close_feed(struct job *self);
struct keeper_context job_keeper_context(const struct job *self);
/* Returns whether its takeover has met a later term, for which the job is then held. */
bool job_yield_to_later_term(struct job *self);
