/* Something that an operator should know of, and how bad it is. */
#pragma once

#include "frontier/base/memory.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_NOTICE, /* healthy, but not to be forgotten */
    SEVERITY_TROUBLE,
};

/* The worst is last. */
enum concern_kind {
    CONCERN_NONE,
    CONCERN_RELAY_REFUSED,
    CONCERN_PAUSED,
    CONCERN_UNRELEASED,
    CONCERN_NODES_DIFFER,
    CONCERN_NODE_DOWN,
    CONCERN_SET_ASIDE, /* from here on, it is trouble */
    CONCERN_ALTER_REFUSED,
    CONCERN_CLOCK_AHEAD,
    CONCERN_SOURCE_BEHIND,
    CONCERN_SINK_BEHIND,
    CONCERN_TABLE_STOPPED,
    CONCERN_SOURCE_DOWN,
    CONCERN_SINK_FAILING,
    CONCERN_STOPPED_BY_ERROR,
    CONCERN_ETCD_AWAY,
    CONCERN_NODE_LOST,
    CONCERN_CORE_STALLED,
    CONCERN_KINDS,
};

/* It owns its texts, which are NULL for CONCERN_NONE. */
struct concern {
    enum concern_kind kind;
    char *summary; /* has no figure that changes by itself */
    char *text;
};

const char *severity_name(enum severity severity);
const char *concern_name(enum concern_kind kind);
enum severity concern_severity(const struct concern *self);
void concern_free(struct concern *self);
