#include "tests/simulation/world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct world world;

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

void world_begin(uint64_t seed)
{
    world.seed = seed;
    world.dice = mix(seed);
    world.now_ns = 0;
    world.trace = 0;
    memset(world.rates, 0, sizeof world.rates);
}

const char *tally_name(enum tally tally)
{
    static const char *const names[TALLIES] = {
        [FAULT_PACKET_LOST] = "lost_packets",
        [FAULT_PACKET_DOUBLED] = "doubled_packets",
        [FAULT_PACKET_DELAYED] = "delayed_packets",
        [FAULT_PACKET_DAMAGED] = "damaged_packets",
        [FAULT_PORT_FULL] = "full_ports",
        [FAULT_DISK_FAILED] = "disk_errors",
        [FAULT_SHORT_WRITE] = "short_writes",
        [FAULT_SLOW_DISK] = "slow_operations",
        [FAULT_BAD_REPORT] = "bad_reports",
        [FAULT_PARTITION] = "partitions",
        [FAULT_NARROW_PATH] = "narrowed_paths",
        [FAULT_LINK_BROKEN] = "broken_links",
        [FAULT_RELAY_CRASH] = "relay_crashes",
        [FAULT_RELAY_TAKEOVER] = "takeovers",
        [FAULT_SOURCE_DOWN] = "source_outages",
        [FAULT_CRASH] = "crashes",
        [FAULT_POWER_LOSS] = "power_losses",
        [FAULT_DISK_FULL] = "full_disks",
        [FAULT_STALL] = "stalls",
        [FAULT_CLOCK_JUMP] = "clock_jumps",
        [FAULT_PAUSE] = "pauses",
        [FAULT_HOLD] = "holds",
        [FAULT_MOVE] = "moves_asked",
        [FAULT_SOURCE_RESTORED] = "restored_sources",
        [FAULT_SINK_RESTORED] = "restored_sinks",
        [FAULT_STAGED_REMOVED] = "staged_clean_ups",
        [FAULT_CATALOG_REMOVED] = "catalog_clean_ups",
        [FAULT_SECOND_WRITER] = "second_writers",
        [SEEN_FENCED_RELAYS] = "fenced_relays",
        [SEEN_RETURNED_RELAYS] = "returned_relays",
        [FAULT_REQUEST_FAILED] = "failed_requests",
        [FAULT_REQUEST_LATE] = "late_requests",
        [FAULT_MACHINE_LOST] = "lost_machines",
        [FAULT_MACHINE_FROZEN] = "frozen_machines",
        [SEEN_FETCHED_OBJECTS] = "fetched_objects",
        [SEEN_FENCED_WRITERS] = "fenced_writers",
        [SEEN_RETURNED_MACHINES] = "returned_machines",
        [FAULT_BUCKET_DOWN] = "bucket_outages",
        [FAULT_SPOOLED_REMOVED] = "spool_clean_ups",
        [SEEN_DELIVERIES] = "deliveries",
        [SEEN_REPEATED_DELIVERIES] = "repeated_deliveries",
        [SEEN_FULL_SPOOLS] = "turns_with_a_full_spool",
        [SEEN_ALTERED_JOBS] = "altered_jobs",
        [SEEN_RELEASED_SLOTS] = "released_slots",
        [SEEN_GAPS] = "gaps",
        [SEEN_SOURCES_SET_ASIDE] = "sources_set_aside",
        [SEEN_LOST_SINKS] = "lost_sinks",
        [SEEN_DROPPED_SOURCES] = "dropped_sources",
        [SEEN_MOVES] = "moves_made",
        [SEEN_ROWS] = "rows",
        [SEEN_RESOLVED] = "resolved",
        [SEEN_TRUNCATES] = "truncates",
        [SEEN_KEY_MOVES] = "key_moves",
        [SEEN_SCHEMA_CHANGES] = "schema_changes",
        [SEEN_SCANS] = "scans",
        [SEEN_RESUMED_SCANS] = "resumed_scans",
        [SEEN_CHANGES_BESIDE_SCANS] = "changes_beside_scans",
        [SEEN_CORRECTED_ROWS] = "corrected_rows",
        [SEEN_TABLES_AHEAD] = "tables_ahead_of_a_scan",
        [SEEN_EXPORTS] = "exports",
        [SEEN_DIRECT_WRITES] = "direct_writes",
        [SEEN_TORN_FILES] = "torn_files",
        [SEEN_LOST_ENTRIES] = "lost_entries",
        [SEEN_ENCRYPTED_PACKETS] = "encrypted_packets",
        [FAULT_ETCD_REQUEST_LOST] = "lost_etcd_requests",
        [FAULT_ETCD_REQUEST_LATE] = "late_etcd_requests",
        [FAULT_ETCD_ANSWER_LOST] = "lost_etcd_answers",
        [FAULT_ETCD_SLOW] = "slow_etcd_answers",
        [FAULT_FROZEN_IN_REQUEST] = "freezes_in_a_request",
        [FAULT_NODE_KILLED] = "killed_nodes",
        [FAULT_NODE_WIPED] = "wiped_nodes",
        [FAULT_NODE_FROZEN] = "frozen_nodes",
        [FAULT_NODE_TWIN] = "twin_nodes",
        [FAULT_NODE_STOPPED] = "stopped_nodes",
        [FAULT_CUT_FROM_ETCD] = "cuts_from_etcd",
        [FAULT_CUT_FROM_STORE] = "cuts_from_the_store",
        [FAULT_CUT_FROM_RELAYS] = "cuts_from_relays",
        [FAULT_SHARED_RELAY_CRASH] = "shared_relay_crashes",
        [FAULT_ETCD_ELECTION] = "etcd_elections",
        [FAULT_ETCD_NO_QUORUM] = "lost_quorums",
        [FAULT_ETCD_RESTORED] = "restored_etcds",
        [FAULT_ETCD_EMPTIED] = "emptied_etcds",
        [FAULT_WISH] = "drains_and_enables",
        [FAULT_CHANGE] = "changes_asked",
        [SEEN_EXPIRED_LEASES] = "expired_leases",
        [SEEN_RESCUES] = "rescues",
        [SEEN_HANDOVERS] = "handovers",
        [SEEN_HALF_REMOVED_SPOOLS] = "half_removed_spools",
        [SEEN_ACKNOWLEDGED_CHANGES] = "acknowledged_changes",
        [SEEN_TWO_WRITERS] = "heads_taken_from_a_living_node",
        [SEEN_DISPLACED_SESSIONS] = "displaced_sessions",
    };
    return names[tally];
}

uint64_t draw(void)
{
    return mix(world.dice += UINT64_C(0x9e3779b97f4a7c15));
}

int64_t draw_between(int64_t least, int64_t most)
{
    return least + (int64_t)((unsigned __int128)draw() * (uint64_t)(most - least + 1) >> 64);
}

int64_t draw_scaled(int64_t least, int64_t most)
{
    int64_t doublings = __builtin_clzll((uint64_t)least) - __builtin_clzll((uint64_t)most);
    int64_t ceiling = most >> draw_between(0, doublings);
    return draw_between(GREATER(least, ceiling / 2), GREATER(least, ceiling));
}

unsigned draw_below(size_t bound)
{
    return (unsigned)draw_between(0, (int64_t)bound - 1);
}

bool one_in(unsigned count)
{
    return draw_below(count) == 0;
}

bool strikes(enum tally fault)
{
    bool struck = world.rates[fault] > 0 && draw_below(1000) < world.rates[fault];
    world.tallies[fault] += struck;
    return struck;
}

void trace(uint64_t value)
{
    world.trace = mix(world.trace + value + (uint64_t)world.now_ns);
}

void narrate(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%12.3f ms  ", (double)world.now_ns / MILLISECOND);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
    va_end(arguments);
}

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "seed %" PRIu64 " failed at %.3f ms: ", world.seed, (double)world.now_ns / MILLISECOND);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nreplay it with --seed %" PRIu64 " --verbose\n", world.seed);
    va_end(arguments);
    _exit(1);
}
