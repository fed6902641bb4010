#include "tests/simulation/scenario.h"

#include <inttypes.h>

#include "tests/simulation/database.h"

/* Each seed leaves about half of the faults out, so that the others get far enough to meet. */
static void draw_rates(void)
{
    static const unsigned most_in_a_thousand[FAULT_PARTITION] = {
        [FAULT_PACKET_LOST] = 300,    [FAULT_PACKET_DOUBLED] = 200, [FAULT_PACKET_DELAYED] = 300,
        [FAULT_PACKET_DAMAGED] = 50,  [FAULT_PORT_FULL] = 100,      [FAULT_DISK_FAILED] = 4,
        [FAULT_SHORT_WRITE] = 500,    [FAULT_SLOW_DISK] = 20,       [FAULT_BAD_REPORT] = 10,
        [FAULT_REQUEST_FAILED] = 100, [FAULT_REQUEST_LATE] = 100,
    };
    for (unsigned fault = 0; fault < FAULT_KINDS; fault++)
        if (one_in(2))
            world.rates[fault] =
                (unsigned)draw_scaled(1, fault < FAULT_PARTITION ? most_in_a_thousand[fault] : 8);
}

static void draw_sizes(struct scenario *self)
{
    bool has_huge_rows = one_in(100);
    self->datagram_max = (size_t)(has_huge_rows ? 9000 : draw_scaled(100, 3000));
    self->window_least = has_huge_rows ? 64 * KIB : 256;
    self->value_length_most = has_huge_rows ? VALUE_LENGTH_MAX : (size_t)draw_scaled(8, 3000);
    self->changes_most = has_huge_rows ? 2 : (unsigned)draw_scaled(2, 24);
}

/* The checker then sees files only as they reach the bucket, perhaps a run later. So the sources stay the
 * same, and their histories too. Nothing that happens to the folder may cause a gap. */
static void draw_keeping(struct scenario *self)
{
    self->first_shards = self->shards;
    self->small_size = (size_t)draw_scaled(1, 64 * KIB);
    self->lateness = (unsigned)draw_scaled(2, 60);
    world.rates[FAULT_SOURCE_RESTORED] = 0;
    world.rates[FAULT_STAGED_REMOVED] = world.rates[FAULT_CATALOG_REMOVED];
    world.rates[FAULT_MACHINE_LOST] *= 3;
    world.rates[FAULT_MACHINE_FROZEN] *= 3;
}

void scenario_draw(struct scenario *self)
{
    *self = (struct scenario){0};
    self->shards = 1 + draw_below(SHARDS_MAX);
    self->initial_scan = one_in(12) ? INITIAL_SCAN_ONLY : one_in(5) ? INITIAL_SCAN_NO : INITIAL_SCAN_YES;
    self->first_shards =
        self->initial_scan != INITIAL_SCAN_ONLY && one_in(4) ? 1 + draw_below(self->shards) : self->shards;
    self->tables = 1 + draw_below(TABLES);
    self->keyless_tables = one_in(2) ? 1U << draw_below(TABLES) : 0;
    self->remote = one_in(2);
    self->is_kept = one_in(4);
    self->delivers = self->is_kept || one_in(3);
    self->keeps_no_position = one_in(4);
    self->partition_format = (enum partition_format)draw_below(PARTITION_FLAT + 1);
    draw_sizes(self);
    self->calm_from_ns = draw_between(200 * MILLISECOND, 1200 * MILLISECOND);
    self->transaction_gap_ns = self->calm_from_ns / draw_between(4, 30);
    self->fault_gap_ns = self->calm_from_ns / draw_between(2, 12);
    self->clock_spread_ns = draw_scaled(MILLISECOND, one_in(4) ? 7200 * SECOND : 100 * MILLISECOND);
    self->network_latency_ns = draw_scaled(10 * MICROSECOND, 2 * MILLISECOND);
    self->link_latency_ns = draw_scaled(10 * MICROSECOND, 2 * MILLISECOND);
    self->disk_latency_ns = draw_scaled(20 * MICROSECOND, 2 * MILLISECOND);
    self->turn_ns = draw_scaled(5 * MICROSECOND, 200 * MICROSECOND);
    draw_rates();
    if (!self->remote)
        world.rates[FAULT_NARROW_PATH] = world.rates[FAULT_PACKET_DAMAGED] =
            world.rates[FAULT_RELAY_TAKEOVER] = 0;
    /* After a gap only order and the last state can be checked, so most seeds are spared one. */
    for (unsigned fault = FAULT_SOURCE_RESTORED; fault < FAULT_KINDS; fault++)
        world.rates[fault] *= one_in(3) && self->initial_scan != INITIAL_SCAN_ONLY ? 3 : 0;
    if (self->delivers)
        world.rates[FAULT_HOLD] = world.rates[FAULT_SINK_RESTORED] = world.rates[FAULT_STAGED_REMOVED] =
            world.rates[FAULT_SECOND_WRITER] = 0;
    else
        world.rates[FAULT_BUCKET_DOWN] = world.rates[FAULT_SPOOLED_REMOVED] = 0;
    if (self->is_kept)
        draw_keeping(self);
    else
        world.rates[FAULT_MACHINE_LOST] = world.rates[FAULT_MACHINE_FROZEN] = 0;
}

static void draw_cluster_rates(void)
{
    static const enum tally of_parts[] = {FAULT_PACKET_LOST, FAULT_PACKET_DELAYED, FAULT_SLOW_DISK,
                                          FAULT_REQUEST_FAILED, FAULT_REQUEST_LATE};
    memset(world.rates, 0, sizeof world.rates);
    for (size_t index = 0; index < COUNT_OF(of_parts); index++)
        world.rates[of_parts[index]] = one_in(3) ? (unsigned)draw_scaled(1, 30) : 0;
    for (unsigned fault = FAULT_KINDS; fault < CLUSTER_FAULT_KINDS; fault++)
        if (one_in(2))
            world.rates[fault] = (unsigned)draw_scaled(2, fault < FAULT_NODE_KILLED ? 60 : 8);
    /* Less can be checked once etcd has lost something, so most seeds are spared that. */
    if (!one_in(3))
        world.rates[FAULT_ETCD_RESTORED] = world.rates[FAULT_ETCD_EMPTIED] = 0;
    world.rates[FAULT_CHANGE] *= 3;
}

void scenario_draw_cluster(struct scenario *self)
{
    scenario_draw(self);
    self->nodes = 2 + draw_below(NODES_MOST - 1);
    self->shards = self->first_shards = one_in(3) ? 2 : 1;
    self->initial_scan = one_in(3) ? INITIAL_SCAN_NO : INITIAL_SCAN_YES;
    self->remote = self->delivers = self->is_kept = true;
    self->datagram_max = 1400;
    self->window_least = 4 * KIB;
    self->value_length_most = (size_t)draw_scaled(8, 200);
    self->changes_most = (unsigned)draw_scaled(2, 6);
    self->small_size = (size_t)draw_scaled(256, 64 * KIB);
    self->lateness = (unsigned)draw_scaled(2, 60);
    self->lease_ns = one_in(4) ? 2 * SECOND : SECOND;
    self->calm_from_ns = draw_between(3, 8) * self->lease_ns;
    self->transaction_gap_ns = self->calm_from_ns / draw_between(4, 16);
    self->fault_gap_ns = self->calm_from_ns / draw_between(3, 10);
    draw_cluster_rates();
}

struct text_list scenario_draw_options(const struct scenario *self)
{
    static const char *const scans[] = {
        [INITIAL_SCAN_YES] = "yes", [INITIAL_SCAN_NO] = "no", [INITIAL_SCAN_ONLY] = "only"};
    static const char *const partitions[] = {
        [PARTITION_DAILY] = "daily", [PARTITION_HOURLY] = "hourly", [PARTITION_FLAT] = "flat"};
    bool has_huge_rows = self->value_length_most == VALUE_LENGTH_MAX;
    struct text_list options = {0};
    add_option(&options, "initial_scan=%s", scans[self->initial_scan]);
    add_option(&options, "diff=%s", one_in(4) ? "on" : "off");
    add_option(&options, "scan_connections=%u", 1 + draw_below(3));
    add_option(&options, "partition_format=%s", partitions[self->partition_format]);
    add_option(&options, "min_checkpoint_frequency=%" PRId64 "ns",
               self->nodes > 0 ? draw_scaled(300 * MILLISECOND, 2 * SECOND)
                               : draw_scaled(10 * MILLISECOND, 200 * MILLISECOND));
    add_option(&options, "resolved=%" PRId64 "ns",
               one_in(2) ? 0 : draw_scaled(MILLISECOND, 200 * MILLISECOND));
    add_option(&options, "file_size=%" PRId64,
               has_huge_rows ? draw_scaled(MIB / 2, 4 * MIB) : draw_scaled(100, 32 * KIB));
    add_option(&options, "spool_size=%" PRId64, draw_scaled(64 * KIB, 16 * MIB));
    add_option(&options, "range_distribution_strategy=%s", one_in(3) ? "default" : "balanced_simple");
    add_option(&options, "async_flush=%s", one_in(4) ? "off" : "on");
    add_option(&options, "on_error=%s", one_in(4) ? "fail" : "pause");
    /* Not gzip: ISA-L's bytes depend on the processor, and a seed's run must not. */
    add_option(&options, "compression=%s", one_in(4) ? "zstd" : "none");
    return options;
}

uint32_t scenario_draw_window(const struct scenario *self)
{
    return (uint32_t)self->window_least << draw_below(7);
}
