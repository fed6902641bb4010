/* A node's part in its cluster. It follows etcd's news, and sends one errand at a time: for its lease, its
 * jobs, its relays' keys, an operator's wishes, and the placer's orders if it is that. It does no I/O of its
 * own, and without etcd it changes nothing, so running feeds go on. */
#pragma once

#include "control/cluster/member/custody.h"
#include "control/cluster/member/key_pool.h"
#include "control/cluster/member/lease.h"
#include "control/cluster/member/placer.h"
#include "control/cluster/member/report.h"

/* It borrows all of these. */
struct member_settings {
    const struct node_profile *profile;
    const struct seal *seal;
    struct etcd_port *etcd;
    struct registry *registry;
    struct key_store *keys; /* may be NULL */
    struct holders *holders;
    bool has_joined; /* in an earlier run */
};

enum wish_kind {
    WISH_DRAINED,
    WISH_ENABLED,
    WISH_REMOVED,
};

struct wish {
    char *node;
    enum wish_kind kind;
};

/* Others read it. */
struct member {
    struct member_settings settings;
    struct roster roster;
    struct lease lease;
    struct custody custody;
    struct reporter reporter;
    struct placer placer;
    VECTOR(struct wish) wishes;
    uint64_t roster_changes;

    bool has_roster;
    bool is_current; /* etcd's changes are coming in */
    int64_t current_since_ns;
    bool is_asking;
    enum errand_kind asked;
    bool keys_are_pooled;
    bool has_news;
    int64_t next_turn_ns;
    int64_t next_errand_ns;
    int64_t next_placing_ns;
    uint64_t placed_changes;

    char *trouble; /* with etcd; NULL once it has worked for a while */
    int64_t trouble_since_ns;
    int64_t last_trouble_ns;
    bool has_warned;

    int64_t leave_by_ns; /* 0 unless it is leaving */
    bool has_left;
    struct error error; /* it cannot be a node, and does nothing more */
};

/* The member must not move. */
void member_init(struct member *self, struct member_settings settings);
void member_free(struct member *self);

/* One turn. Returns the work done. */
unsigned member_poll(struct member *self, int64_t now_ns);
/* The longest sleep. News rings a bell. */
int64_t member_sleep_ns(const struct member *self, int64_t now_ns);

/* It can change things in etcd. */
bool member_is_ready(const struct member *self);
/* NULL, or why etcd has been of no use for a while. */
const char *member_trouble(const struct member *self, int64_t now_ns);
/* etcd has all that this node brought with it. */
bool member_has_joined(const struct member *self);

void member_note_keys_changed(struct member *self);
/* It tries once, when it next can. The roster shows whether the wish has come true. */
void member_wish(struct member *self, const char *node, enum wish_kind kind);
/* Once its feeds have stopped: hands them over, gives up its lease, and sets `has_left`. */
void member_leave(struct member *self, int64_t now_ns);
