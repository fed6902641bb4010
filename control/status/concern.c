#include "control/status/concern.h"

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"ok", "notice", "trouble"};
    return names[severity];
}

const char *concern_name(enum concern_kind kind)
{
    static const char *const names[CONCERN_KINDS] = {
        [CONCERN_NONE] = "none",
        [CONCERN_RELAY_REFUSED] = "relay_refused",
        [CONCERN_PAUSED] = "paused",
        [CONCERN_UNRELEASED] = "unreleased",
        [CONCERN_NODES_DIFFER] = "nodes_differ",
        [CONCERN_NODE_DOWN] = "node_down",
        [CONCERN_SET_ASIDE] = "set_aside",
        [CONCERN_ALTER_REFUSED] = "alter_refused",
        [CONCERN_CLOCK_AHEAD] = "clock_ahead",
        [CONCERN_SOURCE_BEHIND] = "source_behind",
        [CONCERN_SINK_BEHIND] = "sink_behind",
        [CONCERN_TABLE_STOPPED] = "table_stopped",
        [CONCERN_SOURCE_DOWN] = "source_down",
        [CONCERN_SINK_FAILING] = "sink_failing",
        [CONCERN_STOPPED_BY_ERROR] = "stopped_by_error",
        [CONCERN_ETCD_AWAY] = "etcd_away",
        [CONCERN_NODE_LOST] = "node_lost",
        [CONCERN_CORE_STALLED] = "core_stalled",
    };
    return names[kind];
}

enum severity concern_severity(const struct concern *self)
{
    return self->kind >= CONCERN_SET_ASIDE ? SEVERITY_TROUBLE
           : self->kind != CONCERN_NONE    ? SEVERITY_NOTICE
                                           : SEVERITY_OK;
}

void concern_free(struct concern *self)
{
    free(self->summary);
    free(self->text);
}
