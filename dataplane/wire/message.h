/* What the control core and a relay say to each other. A session runs from START until the control core
 * fences it; a message that carries another session's number is ignored. */
#pragma once

#include "drivers/net/port/port.h"
#include "drivers/source/source.h"
#include "frontier/placement/placement.h"
#include "frontier/progress/frontier.h"

/* Each end of a link speaks the lower of their two versions. Version 1 has only a message's fixed part. From
 * version 2 on tagged fields follow it, and a reader passes over those that it does not know. */
#define LINK_VERSION 2
#define LINK_VERSION_OLDEST 1

enum message_kind {
    /* to the relay */
    MESSAGE_START,        /* start, wall (the source's clock), routes, chunk_cores, flag (a scan is owed) */
    MESSAGE_BARRIER_DONE, /* wall (the source's clock, after a tick), routes, chunk_cores */
    MESSAGE_RELEASE,      /* position */
    MESSAGE_PROBE,        /* send a marker through the log, and report it with a barrier */
    MESSAGE_RAISE,        /* wall: tick up to this */
    MESSAGE_PAUSE,        /* come to a barrier, so that routes can change */
    MESSAGE_CLOSE,        /* position; flag (also release all that the feed holds in the source) */
    MESSAGE_DROP, /* start.source: release all that the feed holds in the source, outside any session */
    /* to the control core */
    MESSAGE_BARRIER, /* barrier, reason, state; flag (the state has a catalog) */
    MESSAGE_FAILED,  /* failure, text */
    MESSAGE_NOTICE,  /* text; flag (it is a warning) */
    MESSAGE_STATUS,  /* retained_bytes; rows, loads and retransmits in the last `wall` nanoseconds */
    MESSAGE_CLOSED,  /* failure, text: the answer to CLOSE and to DROP */
};

enum barrier_reason {
    BARRIER_ORDER,
    BARRIER_IN_CHANGE, /* a record that is already routed waits behind it, so no range may move */
    BARRIER_PROBED,
    BARRIER_END_TIME,  /* the relay reads no further in this session */
    BARRIER_EXHAUSTED, /* nor in any other */
};

struct session_start {
    struct source_start source;
    struct frontier *committed; /* the source's spans; a replay skips what they hold */
    VECTOR(struct endpoint) cores;
    uint32_t window;
    int64_t mark_interval_ns;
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

struct message {
    enum message_kind kind;
    uint32_t session;
    bool flag;
    int64_t wall;
    uint64_t position;
    uint64_t retained_bytes;
    uint64_t rows;
    uint64_t retransmits;
    uint64_t chunk_cores; /* the set that may take a scan's chunks */
    uint32_t barrier;
    enum barrier_reason reason;
    enum error_kind failure;
    char *text;
    struct placement routes;
    struct range_loads loads;
    struct source_state state;
    struct session_start start;
};

void message_code(struct codec *codec, struct message *message, unsigned version);
/* For a message that was read. One that is written only borrows what it points to. */
void message_free(struct message *message);
