#include "tests/simulation/simulation.h"

#include <inttypes.h>

#define DRAIN_PATIENCE_NS (120 * SECOND)

enum actor {
    ACTOR_CORE,
    ACTOR_RELAY,
    ACTOR_CONTROL,
    ACTOR_DELIVERY,
    ACTOR_WRITER,
    ACTOR_CLAIM,
    ACTOR_HOUSEKEEPING,
    ACTOR_START,
    ACTOR_FAULT,
    ACTOR_HOLD,
    ACTOR_READER,
    ACTOR_CALM,
};

struct step {
    int64_t due_ns;
    enum actor actor;
    unsigned index;
};

static inline void consider(struct step *best, int64_t due_ns, enum actor actor, unsigned index)
{
    if (due_ns < best->due_ns)
        *best = (struct step){due_ns, actor, index};
}

static inline int64_t earlier(int64_t a, int64_t b)
{
    return LESSER(a, b);
}

static void consider_machine(const struct simulation *self, struct step *best)
{
    const struct machine *machine = &self->machine;
    for (unsigned index = 0; machine->is_up && index < machine->cores.count; index++)
        consider(best, machine_core_due(machine, index), ACTOR_CORE, index);
    for (unsigned index = 0; machine->is_up && index < RELAYS_MAX; index++)
        consider(best, fleet_claim_due(&self->fleet, index), ACTOR_CLAIM, index);
    if (machine->is_up && self->fleet.holders.count > 0)
        consider(best, self->fleet.next_housekeeping_ns, ACTOR_HOUSEKEEPING, 0);
    if (machine->feed == NULL) {
        consider(best, self->start_ns, ACTOR_START, 0);
        return;
    }
    int64_t woken_ns = earlier(mailbox_due(&machine->reports), fake_disk_due(&machine->control_disk));
    VECTOR_EACH (connection, self->fleet.connections)
        if ((*connection)->is_taken)
            woken_ns = earlier(woken_ns, connection_end_due(&(*connection)->control));
    consider(best, thread_due(&machine->control, woken_ns), ACTOR_CONTROL, 0);
    consider(best, machine_delivery_due(machine), ACTOR_DELIVERY, 0);
    consider(best, self->hold_ends_ns, ACTOR_HOLD, 0);
}

static struct step next_step(struct simulation *self)
{
    struct step best = {self->scenario.delivers ? world.now_ns + SECOND : self->next_read_ns, ACTOR_READER,
                        0};
    consider_machine(self, &best);
    for (unsigned index = 0; index < 2 * self->scenario.shards; index++)
        consider(&best, fleet_relay_due(&self->fleet, index), ACTOR_RELAY, index);
    if (self->stage == STAGE_FAULTS) {
        for (unsigned shard = 0; shard < self->scenario.shards; shard++)
            consider(&best, self->shards[shard].next_write_ns, ACTOR_WRITER, shard);
        consider(&best, self->next_fault_ns, ACTOR_FAULT, 0);
        consider(&best, self->scenario.calm_from_ns, ACTOR_CALM, 0);
    }
    return best;
}

static void write_to(struct simulation *self, unsigned shard)
{
    uint64_t position = database_transact(&self->databases[shard]);
    NARRATE("shard %u: transaction %" PRIu64, shard, position);
    int64_t gap_ns = self->scenario.transaction_gap_ns;
    self->shards[shard].next_write_ns = world.now_ns + draw_scaled(gap_ns / 16, 3 * gap_ns);
    if (self->fleet.newest[shard] != NULL)
        self->fleet.newest[shard]->thread.next_turn_ns = 0;
    maybe_move(self, shard);
}

/* A rescan writes off what the spool has lost, and the RESOLVED files that would have covered it up. */
static void turn_control(struct simulation *self)
{
    struct machine *machine = &self->machine;
    bool had_loss = filesystem_find(&self->filesystem, SINK_ROOT "/" STATE_FOLDER "/loss") != NULL;
    bool was_rescanning = machine->job->record.rescans.count > 0;
    machine_turn_control(machine);
    if (machine->feed != NULL && !machine->storage.dead && !self->scenario.is_kept)
        checker_on_complete(&self->checker, &machine->feed->ledger.published_complete);
    if (had_loss && was_rescanning)
        self->bucket.files_excused = self->checker.files.count;
    if (machine->feed == NULL && !machine->storage.dead)
        on_feed_closed(self);
    else if (machine->feed != NULL && machine->feed->ledger.committing &&
             machine->feed->phase != FEED_STOPPED)
        maybe_meddle(self, 300);
}

static void read_sink(struct simulation *self)
{
    if (self->scenario.delivers)
        return;
    reader_poll(&self->reader);
    self->next_read_ns =
        world.now_ns + (self->reader.deletes ? draw_scaled(5 * MILLISECOND, 100 * MILLISECOND)
                                             : draw_scaled(50 * MILLISECOND, SECOND));
}

static void take_step(struct simulation *self, struct step step)
{
    switch (step.actor) {
    case ACTOR_CORE:
        machine_turn_core(&self->machine, step.index);
        break;
    case ACTOR_RELAY:
        fleet_turn_relay(&self->fleet, step.index);
        break;
    case ACTOR_CONTROL:
        turn_control(self);
        break;
    case ACTOR_DELIVERY:
        machine_turn_delivery(&self->machine);
        break;
    case ACTOR_WRITER:
        write_to(self, step.index);
        break;
    case ACTOR_CLAIM:
        fleet_claim(&self->fleet, step.index, thread_clock(&self->machine.control));
        self->machine.control.next_turn_ns = 0;
        break;
    case ACTOR_HOUSEKEEPING:
        fleet_keep_house(&self->fleet, thread_clock(&self->machine.control));
        break;
    case ACTOR_START:
        start_feed(self);
        break;
    case ACTOR_FAULT:
        inject_fault(self);
        break;
    case ACTOR_HOLD:
        feed_hold(self->machine.feed, false);
        self->machine.control.next_turn_ns = 0;
        self->hold_ends_ns = NEVER;
        break;
    case ACTOR_READER:
        read_sink(self);
        break;
    case ACTOR_CALM:
        end_faults(self);
        break;
    }
}

static void supervise(struct simulation *self)
{
    struct machine *machine = &self->machine;
    if (machine->is_up && machine->storage.dead)
        crash(self, self->death_is_power_loss);
    watch_for_gaps(self);
    if (self->stage == STAGE_DRAINING && self->scenario.initial_scan != INITIAL_SCAN_ONLY &&
        machine->feed != NULL && checker_is_drained(&self->checker) &&
        (!self->scenario.delivers || bucket_is_complete(&self->bucket))) {
        NARRATE("drained");
        self->stage = STAGE_FINISHING;
        machine_pause(machine);
    }
    REQUIRE(world.now_ns < self->scenario.calm_from_ns + DRAIN_PATIENCE_NS,
            "the feed does not %s once the faults stop",
            self->stage == STAGE_DRAINING ? "drain" : "stop and then complete");
}

struct node *make_sink(struct filesystem *filesystem)
{
    filesystem_make(filesystem, SINK_ROOT, true);
    filesystem_make(filesystem, SINK_ROOT "/" STATE_FOLDER, true);
    filesystem_make(filesystem, SINK_ROOT "/" STAGING_FOLDER, true);
    struct node *staging = filesystem_find(filesystem, SINK_ROOT "/" STAGING_FOLDER);
    filesystem_sync_folder(filesystem, staging);
    return staging;
}

static void set_up(struct simulation *self)
{
    struct scenario *scenario = &self->scenario;
    scenario_draw(scenario);
    filesystem_init(&self->filesystem);
    network_init(&self->network, scenario);
    for (unsigned shard = 0; shard < scenario->shards; shard++)
        database_init(&self->databases[shard], scenario, shard);
    checker_init(&self->checker, self->databases, make_sink(&self->filesystem));
    self->reader = (struct reader){&self->filesystem, &self->checker, 0, !one_in(3)};
    fleet_init(&self->fleet, scenario, &self->network, self->databases, &self->checker);
    self->machine.fleet = &self->fleet;
    self->machine.scenario = scenario;
    self->machine.network = &self->network;
    self->machine.storage = (struct storage){.filesystem = &self->filesystem,
                                             .checker = &self->checker,
                                             .latency_ns = scenario->disk_latency_ns,
                                             .has_direct = !one_in(4),
                                             .is_cache = scenario->is_kept};
    self->machine.job_settings = (struct job_settings){.on_feed_stopped = judge_run, .observer = self};
    self->bucket.store = (struct object_store){.checker = &self->checker,
                                               .sender = &self->machine.storage,
                                               .reader_deletes = self->reader.deletes,
                                               .interleave = interleave,
                                               .context = self};
    bucket_serve(&self->bucket);
    self->shard_count = scenario->first_shards;
    NARRATE("%u shards, %u tables, %s relays, initial_scan %u", scenario->shards, scenario->tables,
            scenario->remote ? "remote" : "embedded", scenario->initial_scan);
}

static void tear_down(struct simulation *self)
{
    if (self->machine.is_up)
        machine_kill(&self->machine);
    handover_finish(self);
    fleet_free(&self->fleet);
    object_store_free(&self->bucket.store);
    checker_free(&self->checker);
    backup_free(&self->backup);
    for (unsigned shard = 0; shard < self->scenario.shards; shard++)
        database_free(&self->databases[shard]);
    network_free(&self->network);
    filesystem_free(&self->filesystem);
}

void simulate(uint64_t seed)
{
    world_begin(seed);
    struct simulation *self = memory_aligned(_Alignof(struct simulation), sizeof *self);
    memset(self, 0, sizeof *self);
    set_up(self);
    while (self->stage != STAGE_DONE) {
        struct step step = next_step(self);
        world.now_ns = GREATER(world.now_ns + 1, step.due_ns);
        trace(step.actor << 8 | step.index);
        take_step(self, step);
        supervise(self);
    }
    /* What a feed has called complete must outlast the power. */
    filesystem_lose_power(&self->filesystem);
    read_sink(self);
    REQUIRE(self->scenario.delivers || self->reader.files_read == self->checker.files.count,
            "guarantee 4: %s has vanished", self->checker.files.items[self->reader.files_read].path);
    tear_down(self);
    free(self);
}
