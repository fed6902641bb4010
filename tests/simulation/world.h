/* What every part of one simulated run shares: the clock, the dice, the faults that are on, and the verdict.
 * Nothing else in the simulator may read a clock or draw a random number, so a seed replays exactly. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

enum tally {
    FAULT_PACKET_LOST,
    FAULT_PACKET_DOUBLED,
    FAULT_PACKET_DELAYED,
    FAULT_PACKET_DAMAGED,
    FAULT_PORT_FULL,
    FAULT_DISK_FAILED,
    FAULT_SHORT_WRITE,
    FAULT_SLOW_DISK,
    FAULT_BAD_REPORT,
    FAULT_REQUEST_FAILED,
    FAULT_REQUEST_LATE,
    /* These strike at a time of their own; those above, at an operation. */
    FAULT_PARTITION,
    FAULT_NARROW_PATH,
    FAULT_LINK_BROKEN,
    FAULT_RELAY_CRASH,
    FAULT_RELAY_TAKEOVER,
    FAULT_SOURCE_DOWN,
    FAULT_CRASH,
    FAULT_POWER_LOSS,
    FAULT_DISK_FULL,
    FAULT_STALL,
    FAULT_CLOCK_JUMP,
    FAULT_PAUSE,
    FAULT_HOLD,
    FAULT_BUCKET_DOWN,
    FAULT_MOVE,
    FAULT_MACHINE_LOST,
    FAULT_MACHINE_FROZEN,
    FAULT_SOURCE_RESTORED,
    FAULT_SINK_RESTORED,
    FAULT_STAGED_REMOVED,
    FAULT_CATALOG_REMOVED,
    FAULT_SPOOLED_REMOVED,
    FAULT_SECOND_WRITER,
    FAULT_KINDS,
    /* Only in a cluster: at an operation, */
    FAULT_ETCD_REQUEST_LOST = FAULT_KINDS,
    FAULT_ETCD_REQUEST_LATE,
    FAULT_ETCD_ANSWER_LOST,
    FAULT_ETCD_SLOW,
    FAULT_FROZEN_IN_REQUEST,
    /* and at a time of their own. */
    FAULT_NODE_KILLED,
    FAULT_NODE_WIPED,
    FAULT_NODE_FROZEN,
    FAULT_NODE_TWIN,
    FAULT_NODE_STOPPED,
    FAULT_CUT_FROM_ETCD,
    FAULT_CUT_FROM_STORE,
    FAULT_CUT_FROM_RELAYS,
    FAULT_SHARED_RELAY_CRASH,
    FAULT_ETCD_ELECTION,
    FAULT_ETCD_NO_QUORUM,
    FAULT_ETCD_RESTORED,
    FAULT_ETCD_EMPTIED,
    FAULT_WISH,
    FAULT_CHANGE,
    CLUSTER_FAULT_KINDS,
    /* What the runs came across, to show that they reach it. */
    SEEN_ROWS = CLUSTER_FAULT_KINDS,
    SEEN_RESOLVED,
    SEEN_TRUNCATES,
    SEEN_KEY_MOVES,
    SEEN_SCHEMA_CHANGES,
    SEEN_SCANS,
    SEEN_RESUMED_SCANS,
    SEEN_CHANGES_BESIDE_SCANS,
    SEEN_CORRECTED_ROWS,
    SEEN_TABLES_AHEAD,
    SEEN_EXPORTS,
    SEEN_MOVES,
    SEEN_DROPPED_SOURCES,
    SEEN_FENCED_RELAYS,
    SEEN_RETURNED_RELAYS,
    SEEN_DELIVERIES,
    SEEN_REPEATED_DELIVERIES,
    SEEN_FULL_SPOOLS,
    SEEN_FETCHED_OBJECTS,
    SEEN_FENCED_WRITERS,
    SEEN_RETURNED_MACHINES,
    SEEN_ALTERED_JOBS,
    SEEN_RELEASED_SLOTS,
    SEEN_GAPS,
    SEEN_SOURCES_SET_ASIDE,
    SEEN_LOST_SINKS,
    SEEN_DIRECT_WRITES,
    SEEN_TORN_FILES,
    SEEN_LOST_ENTRIES,
    SEEN_ENCRYPTED_PACKETS,
    SEEN_EXPIRED_LEASES,
    SEEN_RESCUES,
    SEEN_HANDOVERS,
    SEEN_HALF_REMOVED_SPOOLS,
    SEEN_ACKNOWLEDGED_CHANGES,
    SEEN_TWO_WRITERS,
    SEEN_DISPLACED_SESSIONS,
    TALLIES,
};

struct world {
    uint64_t seed;
    uint64_t dice;
    int64_t now_ns;
    uint64_t trace; /* a hash of all that happened */
    bool verbose;
    unsigned rates[CLUSTER_FAULT_KINDS]; /* in a thousand operations, or a weight among the timed faults */
    uint64_t tallies[TALLIES];           /* of all seeds */
};

extern struct world world;

void world_begin(uint64_t seed);
const char *tally_name(enum tally tally);

uint64_t draw(void);
/* From `least` to `most`, both included. */
int64_t draw_between(int64_t least, int64_t most);
/* The same, with each order of magnitude about as likely. `least` is positive. */
int64_t draw_scaled(int64_t least, int64_t most);
unsigned draw_below(size_t bound);
bool one_in(unsigned count);
/* Whether this operation suffers the fault; if so, it is counted. */
bool strikes(enum tally fault);

void trace(uint64_t value);
#define NARRATE(...) (world.verbose ? narrate(__VA_ARGS__) : (void)0)
void narrate(const char *format, ...) PRINTF_LIKE(1);

/* Ends the program, and says how to replay the seed. */
#define REQUIRE(condition, ...) (LIKELY(condition) ? (void)0 : violation(__VA_ARGS__))
__attribute__((noreturn)) void violation(const char *format, ...) PRINTF_LIKE(1);
