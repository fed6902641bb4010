/* One dataplane core: packets in, durable staged files and reports out. It takes no lock, and with io_uring
 * makes no call that waits. It knows streams and feeds; which spans it owns is the control core's business.
 */
#pragma once

#include "dataplane/aggregator/mail.h"
#include "dataplane/format/format.h"
#include "drivers/disk/disk.h"
#include "drivers/net/port/port.h"

enum core_counter {
    COUNTER_ROWS,
    COUNTER_BYTES,
    COUNTER_PACKETS,
    COUNTER_HANDED_OVER, /* packets that the port gave to this core, and were another's */
    COUNTER_BUSY_NS,
    COUNTER_IDLE_NS,
    COUNTER_BLOCKED_NS, /* with input at hand, waiting for the disk */
    COUNTER_DROPPED_BAD_FRAME,
    COUNTER_DROPPED_MALFORMED,
    COUNTER_DROPPED_UNKNOWN_STREAM,
    COUNTER_DROPPED_DUPLICATE,
    COUNTER_DROPPED_BEYOND_CREDIT,
    COUNTER_DROPPED_UNAUTHENTIC,
    COUNTER_DROPPED_REPLAYED,
    COUNTER_DROPPED_FOREIGN,
    COUNTER_DROPPED_OVERFLOW,
    CORE_COUNTERS,
};

/* What the control core sees of an aggregator. */
struct core_handle {
    struct mailbox commands;
    struct endpoint endpoint;
    bool stopping;                                                 /* the control core writes it */
    __attribute__((aligned(64))) uint64_t counters[CORE_COUNTERS]; /* the aggregator writes them */
    uint64_t format_counts[FORMAT_NUMBERS][FORMAT_COUNTERS];       /* and these */
    int64_t heartbeat_ns;                                          /* and this: when its last turn began */
};

static inline uint64_t core_counter(const struct core_handle *core, enum core_counter counter)
{
    return __atomic_load_n(&core->counters[counter], __ATOMIC_RELAXED);
}

/* For each index from 0 until it returns NULL: the name and count of a core's own counter, or a format's. */
const char *core_count_at(const struct core_handle *core, size_t index, uint64_t *count);

/* On the steady clock. Even an idle core takes a turn each second. */
static inline int64_t core_heartbeat_ns(const struct core_handle *core)
{
    return __atomic_load_n(&core->heartbeat_ns, __ATOMIC_RELAXED);
}

struct aggregator_parts {
    uint32_t core;
    struct core_handle *handle;
    struct mailbox *control;
    struct port_queue *queue;
    struct disk *disk;
    unsigned descriptors_max;
};

struct aggregator *aggregator_create(struct aggregator_parts parts);
/* Discards what is not reported, and waits for the disk to let go of its memory. */
void aggregator_destroy(struct aggregator *self);

/* One turn. Returns the work done, so that the caller can back off. */
unsigned aggregator_poll(struct aggregator *self, int64_t now_ns);
/* Turns until core_stop, and sleeps on the handle's bell when idle. */
void aggregator_run(struct aggregator *self);
void core_stop(struct core_handle *core);
