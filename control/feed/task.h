/* One source of one feed, as the control core sees it: the sessions that it runs on that source's relay.
 *
 *   WAITING ──► RUNNING ──► FINISHED      a session starts from the checkpoint, and may reach an end
 *      ▲           │            │
 *      └─────── FENCING ◄───────┘         after a failure, or when the feed stops
 *
 *   any ──► CLOSING ──► CLOSED            once the feed commits nothing more
 *
 * While it is RUNNING, each barrier is ANNOUNCED by the relay, is COMMITTING once every core has reached it,
 * is COMMITTED, and is then passed.
 *
 * Invariants:
 *   1. A session starts only when all that the one before gave to the cores is committed or discarded.
 *   2. The relay is told to release its log only up to a position that a safe commit holds.
 *   3. A source with a gap gets a session only for a rescan.
 *   4. There is one barrier at a time, and the relay passes it only once it is committed.
 *   5. A session starts, and goes on with a new catalog, only from a safe commit. Either may change the
 *      database. In a feed that sends ahead, so does one that goes on after a tick. */
#pragma once

#include "control/feed/progress.h"
#include "control/feed/retries.h"
#include "control/feed/routing.h"
#include "control/feed/table_rescan.h"
#include "control/feed/traffic.h"
#include "dataplane/format/format.h"
#include "dataplane/wire/link.h"

enum task_state {
    TASK_WAITING, /* for a link, or for the time to try again */
    TASK_RUNNING,
    TASK_FINISHED, /* it reached its end, and its session is open but quiet */
    TASK_FENCING,  /* until every core has closed its stream, and all that they had is committed */
    TASK_CLOSING,  /* until the relay has released the log */
    TASK_CLOSED,
};

enum barrier_state {
    BARRIER_NONE,
    BARRIER_ANNOUNCED,
    BARRIER_COMMITTING,
    BARRIER_COMMITTED,
};

/* What a feed's tasks have in common. */
struct task_context {
    struct ledger *ledger;
    const struct feed_options *options;
    struct cores *cores;
    char *label;          /* what log lines start with: "feed NAME: ", or nothing */
    uint32_t feed_number; /* on the cores */
    bool is_held;         /* the sink is full or the feed is stopping, so sources wait at a barrier */
    uint64_t kept_commit; /* the newest that the sink has, if it keeps the feed */
};

/* The newest commit that no later writer of the feed can be without. */
static inline uint64_t safe_commit(const struct task_context *context)
{
    return context->options->is_kept_in_sink ? context->kept_commit : context->ledger->durable_commit;
}

/* What starts afresh with each session. */
struct task_session {
    uint32_t number;
    int64_t started_ns;
    enum barrier_state barrier_state;
    struct barrier barrier;
    uint64_t awaited_commit; /* that ends the barrier or the fence; 0 for none */
    uint64_t released_position;
    int64_t raise_sent;
    bool hold_asked;
    bool has_adopted_catalog; /* so the source has accepted its settings */
    bool has_caught_up;
    unsigned silent_seconds; /* a watch counts them, and each message of the relay starts that again */
    bool is_silent;          /* for so long that the source is down */
};

struct source_task {
    const struct task_context *context;
    uint32_t id;
    char *label; /* for errors: "source NAME: ", or nothing */
    struct link *link;
    enum task_state state;
    struct task_session session;
    struct source_progress progress;
    struct routing routing;
    struct ticket ticket;
    struct retries retries;
    struct traffic traffic;
    uint64_t needed_commit; /* it waits until this is safe: that of its last fence, or new catalog */

    unsigned dismissals; /* of silent relays, since it last caught up */
    bool rescan_owed;
    uint64_t rescan_commit; /* in which its rescan began */
    struct table_rescan table_rescan;
    bool exhausted;
    int64_t probed_wall; /* for --until now; 0 until its marker has come through */
    struct error error;  /* the last; one that is not transient is for the feed to act on */
};

void task_init(struct source_task *self, const struct task_context *context, uint32_t id);
void task_free(struct source_task *self);
/* After the ledger has gone back to its checkpoint. */
void task_rewind(struct source_task *self);

static inline const struct source_checkpoint *task_checkpoint(const struct source_task *self)
{
    return progress_checkpoint(&self->progress);
}

static inline const struct catalog *task_catalog(const struct source_task *self)
{
    return ledger_catalog(self->context->ledger, self->id);
}

static inline const struct format *task_format(const struct source_task *self)
{
    return format_of(&self->context->ledger->checkpoint.format);
}

static inline bool task_has_session(const struct source_task *self)
{
    return self->state == TASK_RUNNING || self->state == TASK_FINISHED;
}

static inline bool task_has_old_relay(const struct source_task *self)
{
    return self->link != NULL && self->link->version < 2;
}

static inline struct timestamp task_high_water(const struct source_task *self)
{
    return progress_high_water(&self->progress);
}

/* Its rescan, if it had one, is in a commit that is durable. */
static inline bool task_has_begun_rescan(const struct source_task *self)
{
    return !self->rescan_owed && self->rescan_commit <= self->context->ledger->durable_commit;
}

/* It owes itself a rescan whenever it has a gap. */
bool task_heals_gaps(const struct source_task *self);
/* It has a gap, and waits for a person to ask for its rescan. The feed goes on if it has another source. */
static inline bool task_is_set_aside(const struct source_task *self)
{
    return self->error.kind == ERROR_GAP;
}

/* It waits with a gap, and its rows in the sink are a state that it really had. They stay so until its
 * rescan, which is stamped above every RESOLVED. So RESOLVED need not wait for it. */
bool task_rests_at_gap(const struct source_task *self);
/* It could be fenced now without cutting a transaction short. */
bool task_is_at_rest(const struct source_task *self);
/* Nothing more of it will come from any core. */
bool task_is_fenced(const struct source_task *self);
/* Borrows from the ledger and the options. */
struct source_start task_source_start(const struct source_task *self);

/* Takes over a relay's link. An older link is dropped, and its session fenced. */
void task_attach(struct source_task *self, struct link *link, int64_t now_ns);
/* Reads the link, and starts a session when one is due and `may_start`. Returns the work done. */
unsigned task_poll(struct source_task *self, int64_t now_ns, bool may_start);
/* Adds what to sleep on, and returns when it next has something to do. */
int64_t task_prepare_sleep(const struct source_task *self, int64_t now_ns, struct wait_set *set);

void task_raise(struct source_task *self, int64_t wall);
/* Keeps a source that has nothing more, or rests at a gap, from holding back the others. */
void task_follow(struct source_task *self, int64_t wall);
bool task_would_follow(const struct source_task *self, int64_t wall);
/* Gives these spans other owners at the next barrier, and asks for one. With no spans, it moves what has to
 * move because cores were drained or enabled. */
void task_move(struct source_task *self, const struct placement *moves, int64_t now_ns);
void task_fence(struct source_task *self);
void task_fail(struct source_task *self, enum error_kind kind, const char *text, int64_t now_ns);
/* Before a session: schedules the rescan that heals a gap, or sets the error that forbids the session. */
void task_check_fitness(struct source_task *self, int64_t now_ns);
void task_close(struct source_task *self, bool drops);

/* For a part of a report that progress_continues has accepted. */
void task_apply_stream(struct source_task *self, uint32_t core, const struct stream_progress *stream);
void task_on_commit_done(struct source_task *self);
void task_on_commit_kept(struct source_task *self, uint64_t position);
