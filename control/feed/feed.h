/* A running feed: its sources, its sink, and the rhythm of cuts and commits between them. */
#pragma once

#include "control/feed/task.h"

enum feed_phase {
    FEED_OPENED,
    FEED_RUNNING,
    FEED_DRAINING, /* fencing its sources, to commit what is in hand under a last RESOLVED */
    FEED_CLOSING,  /* waiting for its relays and cores to let go */
    FEED_STOPPED,
};

struct feed {
    struct shard_context context;
    struct ledger ledger;
    struct text_list source_names;
    struct shard *shards; /* one for each name */
    size_t shard_count;

    enum feed_phase phase;
    bool completed;  /* it stopped at its end, not before */
    bool restarting; /* from the checkpoint, once it has closed */
    bool stop_asked;
    bool core_has_failed;
    bool final_commit_begun;
    uint64_t start_commit; /* sessions wait for this one */
    uint32_t cuts_awaited;
    uint32_t cores_open;
    int64_t next_cut_ns;
    int64_t next_commit_ns;
    int64_t next_upkeep_ns;
    int64_t resolved_ns;     /* when the last RESOLVED was committed */
    int64_t last_resolvable; /* at the last commit that moved it */
    unsigned removals;       /* of staged files, with nothing published between */
    int64_t deadline_ns;     /* of draining, and then of closing */
    int64_t until_wall;      /* for --until now; 0 until every source's marker has come through */
    uint64_t refused_reports;
    int64_t commit_began_ns;
    int64_t commit_duration_ns; /* of the last */
    char *loss;                 /* to be stored once it has closed, or NULL */
    int64_t behind_wall;        /* likewise, or 0 */
    struct error error;
};

#define EACH_SHARD(shard, feed) \
    for (struct shard *shard = (feed)->shards; (shard) < (feed)->shards + (feed)->shard_count; (shard)++)

/* Loads the sink's state, and changes nothing in any source. Borrows the store, the options and the cores. */
struct feed *feed_open(struct store store, const struct feed_options *options,
                       const struct text_list *source_names, struct cores *cores, struct error *error);
/* Only before it is started, or once it has stopped. */
void feed_destroy(struct feed *self);

void feed_start(struct feed *self, int64_t now_ns);
/* Commits what is in hand, and then stops. */
void feed_stop(struct feed *self);
/* Published rows are lost. The feed stops, and every source has a gap, which `text` explains. */
void feed_note_gap(struct feed *self, const char *text);
/* The same for a sink that has had more than its state knows of. Names will sort after `newest_wall`. */
void feed_note_sink_behind(struct feed *self, int64_t newest_wall, const char *text);
/* After async_flush has changed in its options. */
void feed_update_output(struct feed *self);
/* The source that holds the high-water: one that has not begun, or else the one furthest behind. */
const struct shard *feed_slowest_shard(const struct feed *self);

/* For a report whose `feed` is this feed's number. The caller frees it. */
void feed_take_report(struct feed *self, struct report *report, int64_t now_ns);
/* One turn. Returns the work done. */
unsigned feed_poll(struct feed *self, int64_t now_ns);
/* Adds what to sleep on, besides reports, and returns the longest sleep. */
int64_t feed_prepare_sleep(const struct feed *self, int64_t now_ns, struct wait_set *set);
