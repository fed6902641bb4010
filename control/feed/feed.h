/* A running feed: its sources' tasks, and the cuts and commits between them and its sink.
 *
 *   OPENED ──► RUNNING ──► DRAINING ──► CLOSING ──► STOPPED
 *                 ▲  └───── failure ──────▲  │
 *                 └── from the checkpoint ───┘
 *
 * Invariants:
 *   1. There is one commit at a time, and none once the feed is CLOSING.
 *   2. No source is touched before the feed's id, after which it names what it holds, is in a safe commit.
 *   3. After a refused report or a failed commit, all that is not committed is thrown away. */
#pragma once

#include "control/feed/cadence.h"
#include "control/feed/task.h"

enum feed_phase {
    FEED_OPENED,
    FEED_RUNNING,
    FEED_DRAINING, /* fencing its sources, to commit what is in hand under a last RESOLVED */
    FEED_CLOSING,  /* waiting for its relays and cores to let go */
    FEED_STOPPED,
};

/* Of published rows. It is stored once the feed has closed. */
struct loss {
    char *reason;        /* NULL for none */
    int64_t behind_wall; /* see the checkpoint's */
};

/* What a part of a spread feed has heard of the other parts. A part never ends by itself. */
struct peers {
    int64_t greatest_wall; /* of any of their spans */
    bool are_set_aside;    /* all their sources */
    bool have_ended;       /* all their sources that are not set aside */
    bool are_resting;      /* for a last RESOLVED, so its own sources wait too */
};

struct commit_sample {
    uint64_t commit;
    int64_t resolvable;
};

struct feed {
    struct task_context context;
    struct ledger ledger;
    struct text_list source_names;
    VECTOR(struct source_task) tasks; /* one for each name; they never move */
    struct cadence cadence;
    struct peers peers;
    VECTOR(struct commit_sample) samples; /* see feed_kept_resolvable; at most the first is kept */

    enum feed_phase phase;
    bool stop_asked;
    bool completed;  /* it stopped at its end, not before */
    bool restarting; /* from the checkpoint, once it has closed */
    bool final_commit_begun;
    bool core_has_failed;
    uint64_t start_commit; /* sessions wait for this one */
    uint32_t cores_open;
    int64_t deadline_ns; /* of draining, and then of closing */
    int64_t until_wall;  /* for --until now; 0 until every source's marker has come through */
    uint64_t refused_reports;
    unsigned removals; /* of staged files, with nothing published between */
    struct loss loss;
    struct error error;
};

/* Loads the feed's state, and changes nothing in any source. Borrows the store, the options and the cores. */
struct feed *feed_open(struct state_store *store, const struct feed_options *options,
                       const struct text_list *source_names, struct cores *cores, struct error *error);
/* Only before it is started, or once it has stopped. */
void feed_destroy(struct feed *self);
/* Where a process has several feeds, log lines name the feed too. */
void feed_set_name(struct feed *self, const char *name);

void feed_start(struct feed *self, int64_t now_ns);
/* Commits what is in hand, and then stops. */
void feed_stop(struct feed *self);
/* The same for an error outside it, which becomes its own unless it has one. */
void feed_fail(struct feed *self, const struct error *error);
/* Stops it, as its folder no longer counts. This error, which may be none, replaces any other. */
void feed_leave(struct feed *self, const struct error *error);
/* For a feed that is kept in its sink: that has this commit, with these release positions by source. */
void feed_note_kept(struct feed *self, uint64_t commit, const uint64_t *release_positions);
/* Such a feed has made its last commit, and keeps its sessions so that it can release their logs. */
bool feed_awaits_sink(const struct feed *self);
/* The sink has all that it will get. */
void feed_stop_awaiting(struct feed *self, int64_t now_ns);
/* Its sessions may start. */
bool feed_may_start_sessions(const struct feed *self);
/* Makes a running feed's sources wait, or lets them go on. */
void feed_hold(struct feed *self, bool is_held);
/* Borrows the observer. */
void feed_observe_commits(struct feed *self, struct commit_observer *observer);
/* Once it has stopped: hands over the link of its source at this index, or NULL. */
struct link *feed_take_link(struct feed *self, size_t index);
/* Published rows are lost. The feed stops, and every source has a gap, which `text` explains. */
void feed_note_gap(struct feed *self, const char *text);
/* The same for a sink that has had more than its state knows of. Names will sort after `newest_wall`. */
void feed_note_sink_behind(struct feed *self, int64_t newest_wall, const char *text);
/* Whether its checkpoint has such a loss as every source's gap. */
bool feed_has_stored_loss(const struct feed *self, int64_t newest_wall);
/* Whether every source that has begun will be scanned again. */
bool feed_is_about_to_rescan(const struct feed *self);
/* After async_flush has changed in its options. */
void feed_update_output(struct feed *self);
/* For a part. Its next commit has the offered wall as its RESOLVED, if it may. */
void feed_hear_peers(struct feed *self, struct peers peers, int64_t offered);
/* What is resolvable now, and was so in a commit that its sink has. It sees only the commits that are the
 * newest when it is called. */
int64_t feed_kept_resolvable(struct feed *self);
/* The source that holds the high-water: one that has not begun, or else the one furthest behind. */
const struct source_task *feed_slowest_task(const struct feed *self);

/* For a report whose `feed` is this feed's number. The caller frees it. */
void feed_take_report(struct feed *self, struct report *report, int64_t now_ns);
/* One turn. Returns the work done. */
unsigned feed_poll(struct feed *self, int64_t now_ns);
/* Adds what to sleep on, besides reports, and returns the longest sleep. */
int64_t feed_prepare_sleep(const struct feed *self, int64_t now_ns, struct wait_set *set);

/* The rest is only for its own files. */

/* Moves the sources that have nothing more up to the others' time. */
void feed_raise_quiet_sources(struct feed *self);
/* Under --until now, it also raises the clocks that keep it from there. */
bool feed_has_reached_end(struct feed *self);
/* A gap stops the feed if no other source would go on, or once it alone keeps the feed from its end. */
void feed_judge_gaps(struct feed *self);

/* Opens its ledger at the stored checkpoint. */
bool feed_load(struct feed *self, struct state_store *store, struct error *error);
/* It will not start again by itself. The first failure is the one that it keeps. */
void feed_note_failure(struct feed *self, const char *text);
/* A gap is stored once the feed has closed. */
void feed_note_store_error(struct feed *self, const struct error *error);
/* Once it has closed. Leaves `restarting` set only if it can start again. */
void feed_recover(struct feed *self);
