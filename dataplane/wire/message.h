/* What the control core and a relay say to each other. A session runs from START until the control core
 * fences it; a message that carries another session's number is ignored. */
#pragma once

#include "drivers/net/port/port.h"
#include "drivers/source/source.h"
#include "frontier/placement/placement.h"
#include "frontier/progress/frontier.h"

/* Each end of a link speaks the lower of their two versions. In version 1 a message has only a fixed part.
 * From version 2 on, tagged fields follow it, and a reader passes over those that it does not know. From
 * version 3 on, a spare link is told of a cluster's nodes. */
#define LINK_VERSION 3
#define LINK_VERSION_OLDEST 1
#define LINK_VERSION_OF_REVIEWS 2
#define LINK_VERSION_OF_CLUSTERS 3

enum message_kind {
    /* To the relay. */
    MESSAGE_START,
    MESSAGE_BARRIER_DONE,
    MESSAGE_RELEASE,
    MESSAGE_PROBE, /* send a marker through the log, and report it with a barrier */
    MESSAGE_RAISE,
    MESSAGE_PAUSE, /* come to a barrier, so that routes can change */
    MESSAGE_CLOSE,
    MESSAGE_DROP, /* release all that the feed holds in the source, outside any session */
    /* To the control core. */
    MESSAGE_BARRIER,
    MESSAGE_FAILED,
    MESSAGE_NOTICE,
    MESSAGE_STATUS,
    MESSAGE_CLOSED, /* the answer to CLOSE and to DROP */
    /* To the relay and back, on a link that has no session. */
    MESSAGE_REVIEW,
    MESSAGE_REVIEWED,
    MESSAGE_MEASURE, /* to the relay, on such a link; STATUS answers with the retained log, or FAILED */
};

/* What a relay goes on with, at the start of a session and after each barrier. */
struct assignment {
    struct placement routes;
    uint64_t chunk_cores; /* the set that may take a scan's chunks */
    int64_t clock;        /* the source's */
};

struct session_start {
    struct source_start source;
    struct frontier *committed; /* the source's spans; a replay skips what they hold */
    VECTOR(struct endpoint) cores;
    uint32_t window;
    int64_t mark_interval_ns;
    struct assignment assignment;
    uint64_t epoch; /* of its writer, if the feed can move between nodes; otherwise 0 */
};

struct session_close {
    uint64_t position; /* to release the log up to */
    bool drops;        /* also release all that the feed holds in the source */
};

enum barrier_reason {
    BARRIER_ORDER,
    BARRIER_IN_CHANGE, /* a record that is already routed waits behind it, so no range may move */
    BARRIER_PROBED,
    BARRIER_END_TIME,  /* the relay reads no further in this session */
    BARRIER_EXHAUSTED, /* nor in any other */
};

struct barrier {
    uint32_t number; /* from 1 in each session */
    enum barrier_reason reason;
    bool has_catalog; /* otherwise the state at most ticks */
    struct source_state state;
};

struct outcome {
    enum error_kind kind;
    char *text;
};

/* It asks what `names` stand for; or if there are none, whether the source's settings would work. */
struct review {
    struct source_start source;
    struct text_list names;
    struct source_change change;
};

struct review_answer {
    struct outcome outcome;
    struct text_list topics; /* see the driver's look_up; none if it has none */
};

void review_answer_free(struct review_answer *answer);

struct notice {
    bool is_warning;
    char *text;
};

struct range_load {
    uint64_t key;
    uint64_t rows;
    uint64_t bytes;
};

struct range_loads {
    struct range_load *items;
    size_t count;
};

struct relay_status {
    uint64_t retained_bytes;
    int64_t period_ns; /* that the rest was counted over */
    uint64_t rows;
    uint64_t retransmits;
    struct range_loads loads;
    struct source_gauges gauges;
    bool awaits_transactions;
    uint64_t hash_key_mark; /* see struct source_start */
};

struct message {
    enum message_kind kind;
    uint32_t session;
    union {
        struct session_start start;
        struct assignment barrier_done;
        uint64_t release_position;
        int64_t raise_wall; /* tick up to this */
        struct session_close close;
        struct source_start drop; /* also of MEASURE */
        struct barrier barrier;
        struct outcome outcome; /* of FAILED and CLOSED */
        struct notice notice;
        struct relay_status status;
        struct review review;
        struct review_answer reviewed;
    };
};

void message_code(struct codec *codec, struct message *message, unsigned version);
/* For a message that was read. One that is written only borrows what it points to. */
void message_free(struct message *message);
