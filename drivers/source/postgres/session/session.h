/* One session of a PostgreSQL source: the state that its parts share.
 *
 * The catalog is always ahead of the log. So what a look at it finds is not applied at once: it waits as
 * `pending` until the log has been read up to the same moment. If rows must be scanned, a snapshot is taken
 * then, the catalog is read again inside it, and the log is read up to the snapshot. */
#pragma once

#include "drivers/source/postgres/catalog/reconcile.h"
#include "drivers/source/postgres/log/batch.h"
#include "drivers/source/postgres/log/relations.h"
#include "drivers/source/postgres/log/replication.h"
#include "drivers/source/postgres/scan/scan.h"
#include "drivers/source/postgres/session/options.h"
#include "drivers/source/postgres/slot/holds.h"
#include "drivers/source/postgres/slot/slot.h"

enum session_phase {
    SESSION_UNOPENED,
    SESSION_STREAMING,
    SESSION_SCANNING,
    SESSION_EXPORTED,
};

enum probe_state {
    PROBE_NONE,
    PROBE_ASKED,
    PROBE_LOOKED, /* what the catalog showed since is applied or pending */
    PROBE_SENT,
};

enum backlog_state {
    BACKLOG_POSSIBLE,
    BACKLOG_UNCOMMITTED, /* a batch has been read, and another may follow */
    BACKLOG_OVER,
};

struct pending {
    bool exists;
    struct live_catalog live;
    uint64_t position; /* it applies before the first transaction whose commit record starts here or later */
    bool has_snapshot; /* which the scan's connections hold */
    bool is_stale;     /* the catalog has changed again since */
    int64_t time;
};

struct session {
    struct source source;
    struct source_host host; /* the relay's, and keeps the replication connection alive during waits */
    struct source_host *relay;
    int64_t give_up_ns; /* when waits end by themselves: NEVER, until the session closes */
    bool was_stopped;   /* in the middle of a wait */
    const char *url;
    const struct source_start *start;
    struct postgres_options options;
    struct database database;
    struct catalog_request request;
    struct selection selection;
    struct stored_catalog stored;
    struct span_set chunks_done;
    struct source_state state;
    enum session_phase phase;
    bool has_begun;
    bool is_after_gap;  /* until its first state */
    int64_t server_now; /* as it was last seen */
    bool has_warned_of_future;
    bool has_warned_of_standby; /* since the setting began to name the feed */

    struct replication replication;
    struct batch_reader batch; /* whose messages pass through `replication` too */
    enum backlog_state backlog;
    bool has_opened_log; /* so the server and the slot have passed their checks */
    uint32_t own_reader; /* the last process that held the slot for this session */
    struct relations relations;
    uint64_t position; /* after the last whole transaction */
    bool in_transaction;
    uint64_t commit_position; /* of the open transaction */
    uint64_t messages_taken;  /* of it, besides descriptions */
    uint64_t repeats_left;    /* of those, which come again after a batch was cut off */
    bool is_passing_over;     /* a transaction before `position`, with which a batch began */
    size_t truncates_given;   /* of the current message */

    struct scan scan;
    struct pending pending;
    uint64_t fingerprint;
    bool must_survey; /* whatever the fingerprint says */
    bool must_store;  /* the stored tables have changed */
    bool has_witnessed;
    uint64_t warnings_hash;
    int64_t next_warning_ns;
    int64_t next_look_ns;
    int64_t next_heartbeat_ns;
    enum probe_state probe;
    uint64_t probe_position;
};

/* In opening.c. Connects, and finds all that would stop the source, changing nothing. */
bool session_check(struct session *self);
/* Gets the source ready to stream, or leaves its first state pending. */
bool session_open(struct session *self);

/* In history.c. */
struct witness witness_of(const struct pgoutput_message *begin);
/* How far the slot may be confirmed when a session starts. */
uint64_t history_releasable(const struct source_start *start);
/* Whether this is the feed's database, and its slot can go on from the stored position. */
bool session_check_slot(struct session *self, const struct server *server);
/* Whether the server's log is the one that was read. It acknowledges nothing. */
bool session_prove_history(struct session *self);
/* For a source that is given otherwise than before: a mistake, unless a rescan was asked for. */
enum error_kind session_mismatch_kind(const struct session *self);

/* In commit_time.c. Whether a ceiling was set for this commit, which has to be stored before it is given. */
bool session_set_ceiling(struct session *self, const struct pgoutput_message *begin);
/* The commit's time, or 0 if that is not believed. */
int64_t session_commit_time(const struct session *self, const struct pgoutput_message *begin);
void session_forget_ceiling(struct session *self);

/* In synchronous.c. Fails if the server would take the feed for a synchronous standby. */
bool session_refuse_standby_role(struct session *self);
/* Warns once, if this value of synchronous_standby_names has that effect. */
void session_warn_of_standby_role(struct session *self, const char *setting);

/* In unreadable.c. After a read of the stream has failed: tells an error in decoding from one that passes. */
void session_explain_read_failure(struct session *self, const struct replication *reader);

/* In watch.c. Sorts the wanted tables that are not in the feed yet: an error for each that has to be and
 * cannot, a warning for the others that cannot, and the names of those to publish. */
bool session_admit_tables(struct session *self, const struct live_catalog *live, bool strictly,
                          struct text_list *to_publish);
/* Whether the publication still gives all changes of the feed's tables. If not, that is a gap. */
bool session_publication_is_intact(struct session *self, const struct live_catalog *live);
/* Compares the catalog with what is known, keeps the publication in step, and leaves a difference pending. */
void session_look(struct session *self, int64_t now_ns);
uint64_t session_heartbeat(struct session *self);
bool session_survey_in_snapshot(struct session *self, bool temporary_slot);
/* When the log has reached what is pending. EVENT_NONE if it has to be read further first. */
enum source_event_kind session_apply_pending(struct session *self, struct source_event *event);
enum source_event_kind session_give_state(struct session *self, bool ticks, int64_t time,
                                          struct source_event *event);

/* In backlog.c. Starts a batch or the stream, or asks for a barrier first. */
enum source_event_kind session_open_log(struct session *self);
/* As replication_read. It closes a batch that has ended. */
bool session_read_batch(struct session *self);
/* Confirms what was released. */
void session_close_log(struct session *self);

/* In changes.c. */
enum source_event_kind session_next_in_log(struct session *self, int64_t now_ns, struct source_event *event);
