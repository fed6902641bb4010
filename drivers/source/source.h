/* A database, as the relay sees it: a stream of events that is pulled one at a time.
 *
 * From one position and catalog a source must give the same transactions, with the same times and keys.
 * Whatever it learns from outside its log it puts into an EVENT_STATE, which is durable before the next
 * event is asked for. An event's memory stays valid until then too.
 *
 * Positions alone cannot show that a database was restored and written to again. So before a session gives
 * any event, it finds the stored witness in the log. If that is not there, the session ends in ERROR_GAP. */
#pragma once

#include "drivers/source/column_record.h"
#include "drivers/source/gauges.h"
#include "drivers/source/inspector.h"
#include "drivers/source/set_aside.h"
#include "drivers/system/doorbell.h"
#include "frontier/base/option.h"
#include "frontier/progress/checkpoint.h"
#include "frontier/schema/layout.h"

#define SCAN_LANES_MAX 16
#define SOURCE_SCHEMES_MAX 2
#define RESCAN_REMEDY \
    "add --rescan, or run `tidemark feed rescan`, for a fresh scan that starts each table with a truncate"

enum initial_scan {
    INITIAL_SCAN_YES,
    INITIAL_SCAN_NO,
    INITIAL_SCAN_ONLY,
};

enum schema_change_policy {
    SCHEMA_CHANGE_BACKFILL,
    SCHEMA_CHANGE_NOBACKFILL,
    SCHEMA_CHANGE_STOP,
    SCHEMA_CHANGE_MINIMAL, /* link version 1 lacks it */
};

/* The part of a feed's options that its relays need. */
struct source_settings {
    struct text_list tables; /* as SQL writes them; none means all */
    struct text_list excluded;
    struct text_list
        options; /* NAME=VALUE: the drivers' own, each once (see option_fill), and column rules */
    enum initial_scan initial_scan;
    enum schema_change_policy schema_change_policy;
    bool deletes_by_value; /* the policy is minimal, and the sink can take a row_filter for a truncate */
    bool needs_layouts;    /* see struct source_state */
    bool diff;
    bool rescan;
    struct text_list rescanned_topics; /* these tables start again, in a log that goes on */
    struct timestamp cursor;           /* zero for none */
    int64_t end_time;                  /* NEVER for none */
    int64_t heartbeat_ns;
    int64_t slice_ns; /* for which a scan may keep the log waiting at a time; 0 for as long as it takes */
    uint64_t chunk_bytes;
    uint64_t max_row_bytes;
    uint32_t scan_connections;
};

/* What `feed alter` is about to do, beyond the settings. */
struct source_change {
    struct text_list added_tables; /* as SQL writes them; none of these may be set aside */
    bool may_rescan;               /* before it runs, so it need not fit the log that the source has */
};

/* Where a source starts from. */
struct source_start {
    uint64_t feed_id;
    uint32_t source_id;
    struct source_settings settings;
    uint64_t position;
    struct buffer token;    /* that came with the position; see struct log_mark */
    struct buffer catalog;  /* empty if the source has not begun */
    struct span_set chunks; /* those of its unfinished scan that are committed; the sink may have more */
    /* The newest transaction of which the sink has anything. It is the one that ends at `position`, or a
     * later one. The log is never released past its position. */
    struct witness witness;
    /* Only with settings.rescan: the old log is not to be read, and each table starts with a truncate. The
     * catalog may have been lost too. A gap that a rescan meets is reported first, and comes back as this. */
    bool has_gap;
    bool follows_gap;          /* it has one, or the unfinished scan began at one; its truncates say so */
    bool owes_scan;            /* one is unfinished, or the feed has forgotten the source */
    uint32_t failures;         /* of the sessions just before this one, which got no further */
    char *sink;                /* which feed this is, for people; NULL or empty if that is not known */
    uint64_t set_aside_digest; /* of the stored list; a source that finds another gives a state */
    bool needs_every_table;    /* only for `check`: one that would be set aside fails it */
    /* The relay adds these. */
    const struct source_change *change; /* only for `check`, and NULL unless `feed alter` asks */
    int64_t clock;                      /* the last wall before `position` */
    int64_t newest_wall;    /* of all that the sink has of the source; a replay must stamp alike up to here */
    uint64_t hash_key_mark; /* of the key under which columns are hashed; 0 if none is */
};

struct table_summary {
    uint32_t id;
    bool keyed;
    char *topic;
};

struct table_summaries {
    struct table_summary *items;
    size_t count;
};

/* Some of the chunks of a table's scan. */
struct table_chunks {
    uint32_t table;
    struct span chunks;
};

struct scan_outline {
    struct table_chunks *items;
    size_t count;
};

struct source_state {
    struct buffer catalog; /* the driver's own encoding; empty in a state that only ticks */
    struct table_summaries tables;
    struct aside_tables set_aside; /* with a catalog */
    bool scanning;                 /* a scan is owed, and no RESOLVED may pass until a state says otherwise */
    bool names_incomplete; /* then only these tables are, and the others are complete as the log goes on */
    struct span_set incomplete;  /* their ids */
    uint64_t chunks_owed;        /* for showing progress */
    struct scan_outline outline; /* likewise; may be left empty */
    /* Between transactions only: the state takes a wall of its own, at least `time`, which stamps the
     * chunks that follow. The log goes on from `position`. */
    bool ticks;
    int64_t time;
    uint64_t position;
    struct buffer token;
    struct witness witness; /* of what the tick's scan shows, if it is newer than the last that was given */
    bool keeps_no_position; /* with a catalog: the database cannot tell that a sink has gone back in time */
    /* If the settings need them, in each state with a catalog that ticks because tables or columns may have
     * changed: every layout of its tables, from this tick on. See layout_list_add. */
    bool has_layouts;
    struct buffer layouts;
};

enum source_event_kind {
    EVENT_NONE,           /* nothing for now */
    EVENT_BEGIN,          /* time, witness */
    EVENT_CHANGE,         /* layout, and tuples in old_row, new_row or both */
    EVENT_TRUNCATE,       /* layout */
    EVENT_PASS,           /* a heartbeat, or a change that the feed does not take: it counts, and no more */
    EVENT_COMMIT,         /* position, and token if the source has them */
    EVENT_STATE,          /* state */
    EVENT_BARRIER,        /* all before it is committed before anything after it */
    EVENT_PROBED,         /* all that was committed before probe() has been given */
    EVENT_CHUNK_BEGIN,    /* lane, layout, chunk; chunk 0 is not recorded as done */
    EVENT_CHUNK_ROW,      /* lane, layout, a line in new_row */
    EVENT_CHUNK_TRUNCATE, /* lane, where */
    EVENT_CHUNK_END,      /* lane */
    EVENT_CHUNK_DISCARD,  /* lane; it ends the chunk, and nothing of that is kept */
    EVENT_END,            /* the source has nothing more, ever */
    EVENT_ERROR,          /* see the source's error; only close() may follow */
};

struct source_event {
    const struct layout *layout;
    struct slice old_row;
    struct slice new_row;
    bool is_insert;     /* may be left false */
    struct slice where; /* the JSON of a row_filter, if a truncate takes only those rows */
    int64_t time;
    uint64_t position;
    struct slice token;
    struct witness witness;
    uint64_t chunk;
    unsigned lane;
    struct source_state *state;
};

/* What a driver may ask of the relay that runs it. */
struct source_host {
    /* Called every few milliseconds while a driver waits for its database. False means give up. */
    bool (*keep_waiting)(struct source_host *self);
    void (*notice)(struct source_host *self, bool warning, const char *text);
};

struct source {
    enum source_event_kind (*next)(struct source *self, int64_t now_ns, struct source_event *event);
    /* Called in every turn, also while no event is wanted, to keep connections alive. */
    void (*tend)(struct source *self, int64_t now_ns);
    void (*probe)(struct source *self);
    /* The log up to `position` is durable in the sink, and the witness is not before it. */
    void (*release)(struct source *self, uint64_t position);
    /* After EVENT_NONE: adds what to sleep on, and returns the longest sleep. */
    int64_t (*prepare_sleep)(struct source *self, struct wait_set *set);
    void (*close)(struct source *self);
    uint64_t retained_bytes;     /* of log that the database keeps for this feed */
    bool awaits_transactions;    /* a scan cannot begin until some that are open have ended */
    struct source_gauges gauges; /* its own metrics; the relay sends them with each status */
    struct error error;
};

/* What a feed keeps in a database, and what is known there of that feed. */
struct source_hold {
    uint64_t feed_id;
    uint32_t source_id;
    char *name; /* as the database shows it */
    char *sink; /* empty if it is not recorded */
    bool is_in_use;
};

struct source_holds {
    struct source_hold *items;
    size_t count;
};

/* The upper half of a new feed's id is this of its sink, so that its holds can be found without its state. */
static inline uint64_t feed_id_prefix(const char *sink)
{
    return bytes_hash(sink, strlen(sink), 0) & ~(uint64_t)UINT32_MAX;
}

struct column_rules;

/* An entry of the table of sources. */
struct source_driver {
    const char *title;                       /* of the database, for messages */
    const char *schemes[SOURCE_SCHEMES_MAX]; /* with which its URLs start, such as "name://" */
    const char *example_url;
    const struct option_spec *options; /* its own, for --with; may be NULL */
    /* It gives columns their treatments; see column_rules.h. Otherwise a feed with rules is refused. */
    bool takes_column_rules;
    /* Looks at the URL alone. */
    bool (*check_url)(const char *url, struct error *error);
    /* Finds what would stop a new source, or one whose settings are about to change. It changes nothing. */
    bool (*check)(const char *url, const struct source_start *start, struct source_host *host,
                  struct error *error);
    /* Adds the topic of the table that each name stands for, or "". NULL for a source without such names. */
    bool (*look_up)(const char *url, const struct source_start *start, const struct text_list *names,
                    struct source_host *host, struct text_list *topics, struct error *error);
    /* For `doctor`, after `check`: says in notices whether a failover would be survived. May be NULL.
     */
    void (*advise)(const char *url, const struct source_start *start, struct source_host *host);
    /* Does not fail: trouble comes as an event. `start` outlives the source. */
    struct source *(*open)(const char *url, const struct source_start *start, struct source_host *host);
    /* Releases all that the feed holds in the database. */
    bool (*drop)(const char *url, const struct source_start *start, struct source_host *host,
                 struct error *error);
    /* Outside any session: how much log the database keeps for the feed. NULL if it keeps none. */
    bool (*measure)(const char *url, const struct source_start *start, struct source_host *host,
                    uint64_t *retained_bytes, struct error *error);
    /* Those of every feed. NULL for a source in which feeds hold nothing. */
    bool (*list_holds)(const char *url, struct source_host *host, struct source_holds *holds,
                       struct error *error);
    /* For `verify --source`. It gives NULL on failure, and is NULL for a source that cannot be compared. */
    struct source_inspector *(*inspect)(const char *url, struct source_host *host, struct error *error);
    /* For `cat --current`. False if the stored catalog is another driver's. NULL for a source whose tables
     * have no fixed columns. */
    bool (*recall_columns)(const struct buffer *catalog, const char *topic, struct column_record *record);
    /* For `run`, which refuses to lift a rule unasked: adds the column rules that a stored catalog was
     * written under, if it is this driver's. May be NULL. */
    void (*recall_rules)(const struct buffer *catalog, struct column_rules *rules);
    /* For the commands that name a table and read no database: its topic by a stored catalog, to be freed, or
     * NULL. NULL for a source whose names fold to lower case, and are in public unless they say otherwise. */
    char *(*recall_topic)(const struct buffer *catalog, const char *written);
};

/* Of any table. */
static inline bool source_settings_ask_for_rescan(const struct source_settings *settings)
{
    return settings->rescan || settings->rescanned_topics.count > 0;
}

void source_holds_free(struct source_holds *holds);
/* Takes an assignment to a driver's option, in place of any earlier one. */
void source_settings_assign(struct source_settings *settings, const struct option_spec *option,
                            const char *assignment);
/* An assignment that link version 1 has no room for, or NULL. */
const char *source_settings_beyond_version_1(const struct source_settings *settings);
void source_settings_free(struct source_settings *settings);
void source_start_code(struct codec *codec, struct source_start *start);
void source_start_free(struct source_start *start);
void table_summaries_code(struct codec *codec, struct table_summaries *tables);
void table_summaries_free(struct table_summaries *tables);
void source_state_code(struct codec *codec, struct source_state *state);
void source_state_free(struct source_state *state);

/* Refuses a cursor or an end that a source which begins at `now` cannot serve. */
bool source_check_bounds(const struct source_settings *settings, int64_t now, struct error *error);
