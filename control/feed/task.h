/* One source of one feed, as the control core sees it: its relay's sessions, its routes, and how reports
 * and barriers move its part of the checkpoint. */
#pragma once

#include "control/commit/ledger.h"
#include "control/cores/cores.h"
#include "dataplane/wire/link.h"

enum shard_state {
    SHARD_WAITING, /* for a link, or for the time to try again */
    SHARD_RUNNING,
    SHARD_FINISHED, /* it reached its end, and its session is open but quiet */
    SHARD_FENCING,  /* until every core has closed its stream, and all that they had is committed */
    SHARD_CLOSING,  /* until the relay has released the log */
    SHARD_CLOSED,
};

/* What a feed's shards have in common. */
struct shard_context {
    struct ledger *ledger;
    const struct feed_options *options;
    struct cores *cores;
    uint32_t feed_number; /* on the cores */
    bool is_held;         /* the sink is full or the feed is stopping, so sources wait at a barrier */
};

struct shard {
    const struct shard_context *context;
    uint32_t id;
    char *label;      /* for errors: "source NAME: ", or nothing */
    char *feed_label; /* what log lines have before that */
    struct link *link;
    enum shard_state state;
    uint32_t session;
    uint32_t home_core;
    struct placement routes;
    uint64_t chunk_cores;
    uint64_t placement_inputs;
    struct placement moves; /* to lay over the routes at the next barrier */
    int64_t move_asked_ns;  /* 0 unless a barrier was asked for, to change the routes */
    int64_t move_taken_ns;  /* the same, once they have changed and until the relay is told */
    struct stream_progress streams[CORES_MAX]; /* the last that each core reported */

    struct message
        barrier; /* announced, and not reached by every core yet; its number is 0 if there is none */
    enum barrier_reason reached;
    uint64_t awaited_commit; /* that ends the barrier or the fence; 0 for none */
    bool barrier_is_committed;
    bool scan_begins; /* after this barrier */
    bool hold_asked;
    uint64_t committing_position;
    uint64_t durable_position;
    uint64_t released_position;
    int64_t committing_wall; /* its high-water's, or 0 */
    int64_t durable_wall;
    int64_t published_from_wall; /* where the last commit took it from; 0 if that did not move it */

    bool has_turn; /* to scan or catch up */
    bool waits_for_turn;
    bool has_caught_up; /* in this session */
    int64_t turn_began_ns;
    int64_t last_row_ns;

    bool rescan_owed;
    uint64_t rescan_commit; /* in which its rescan began */
    bool sink_is_behind;    /* says its error, for the feed to act on */
    uint32_t failures;      /* in a row, with no progress */
    uint32_t repeats;       /* of the last of those, word for word */
    uint64_t failure_hash;
    bool exhausted;
    int64_t probed_wall; /* for --until now; 0 until its marker has come through */
    int64_t raise_sent;
    int64_t retry_at_ns;
    int64_t retry_delay_ns;
    int64_t started_ns;
    uint64_t retries;
    uint64_t rows_received;
    uint64_t bytes_received;
    uint64_t retransmits;
    uint64_t chunks_total;
    uint64_t chunks_left;
    uint64_t retained_bytes;
    uint64_t rows_per_second;
    struct range_loads loads; /* for each second, by rising key */
    uint64_t moves_made;
    int64_t move_pause_ns; /* from asking for the last move until the source was let go on */
    struct error error;    /* the last; a fatal one is for the feed to act on */
};

void shard_init(struct shard *self, const struct shard_context *context, uint32_t id);
void shard_free(struct shard *self);
/* Where a process has several feeds, log lines name the feed too. */
void shard_set_label(struct shard *self, const char *feed_name);

static inline struct source_checkpoint *shard_source(const struct shard *self)
{
    return &self->context->ledger->checkpoint.sources.items[self->id];
}

/* All of the source is committed up to here. Its wall is NEVER before the source has begun. */
struct timestamp shard_high_water(const struct shard *self);
/* Borrows from the ledger and the options. */
struct source_start shard_source_start(const struct shard *self);

/* Takes over a relay's link. An older link is dropped, and its session fenced. */
void shard_attach(struct shard *self, struct link *link, int64_t now_ns);
/* Reads the link, and starts a session when one is due and `may_start`. Returns the work done. */
unsigned shard_poll(struct shard *self, int64_t now_ns, bool may_start);
void shard_tell(struct shard *self, struct message message);
void shard_raise(struct shard *self, int64_t wall);
void shard_fence(struct shard *self);
void shard_fail(struct shard *self, enum error_kind kind, const char *text, int64_t now_ns);
void shard_close(struct shard *self, bool drop);

void shard_on_commit_begun(struct shard *self);
void shard_on_commit_done(struct shard *self);

/* In shard_progress.c. A report is applied only if all of it continues the checkpoint. */
bool shard_continues(const struct shard *self, uint32_t core, const struct stream_progress *progress);
void shard_apply_progress(struct shard *self, uint32_t core, const struct stream_progress *progress);
bool shard_apply_chunk(struct shard *self, uint64_t chunk);
/* CSV cannot say which rows a second scan replaces or removes, so a source is scanned once or not at all. */
bool shard_would_spoil_csv(const struct shard *self, const struct message *barrier);
/* Takes over the message, unless it makes no sense. */
bool shard_announce_barrier(struct shard *self, struct message *message);
/* Keeps a source that has nothing more from holding back the others. */
void shard_follow(struct shard *self, int64_t wall);

/* In shard_routes.c. The cores that it may use: the feed's, or all if those are drained. */
uint64_t shard_usable_cores(const struct shard *self);
/* Gives these spans other owners at the next barrier, and asks for one. With no spans, it moves what has to
 * move because cores were drained or enabled. */
void shard_move(struct shard *self, const struct placement *moves, int64_t now_ns);
/* Brings the routes up to date. Only while no core has anything of the source in hand. */
void shard_take_routes(struct shard *self);

/* In shard_turns.c. Joins the queue, and says whether its turn has come. */
bool shard_take_turn(struct shard *self, int64_t now_ns);
/* Gives up its turn, or its place in the queue. */
void shard_end_turn(struct shard *self);
/* When it loses its turn if nothing happens, or NEVER. */
int64_t shard_turn_deadline(const struct shard *self);
