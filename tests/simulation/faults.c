/* The faults that strike at a time of their own. */
#include "tests/simulation/simulation.h"

static int64_t some_time_from_now(void)
{
    return world.now_ns + draw_scaled(MILLISECOND, 400 * MILLISECOND);
}

void doom(struct simulation *self, bool loses_power)
{
    self->machine.storage.operations_left = (unsigned)draw_scaled(1, 100);
    self->death_is_power_loss = loses_power;
}

static void stall(struct simulation *self, struct simulated_relay *relay)
{
    struct machine *machine = &self->machine;
    struct thread *thread = one_in(3)                                ? &machine->control
                            : machine->delivery != NULL && one_in(2) ? &machine->sender
                            : one_in(2)                              ? &relay->thread
                                        : &machine->simulated[draw_below(machine->cores.count)].thread;
    thread->stalled_until_ns = some_time_from_now();
}

static void partition(struct simulation *self, const struct simulated_relay *relay)
{
    struct fake_port *port = one_in(2) ? port_of_relay(&self->fleet, relay)
                                       : &self->network.ports[draw_below(self->machine.cores.count)];
    *(one_in(2) ? &port->deaf_until_ns : &port->mute_until_ns) = some_time_from_now();
}

static void move_some_ranges(struct source_task *task, const struct machine *machine)
{
    struct placement moves = {0};
    for (unsigned table = 0; table < machine->scenario->tables; table++)
        for (unsigned range = one_in(2) ? 0 : draw_below(TABLE_RANGES); range < TABLE_RANGES;) {
            unsigned end = range + 1 + draw_below(TABLE_RANGES - range);
            *VECTOR_PUSH(moves) = (struct placed_span){
                span_of(range_key(task->id, table, range), range_key(task->id, table, 0) + end),
                draw_below(machine->cores.count)};
            range = end + draw_below(64);
        }
    task_move(task, &moves, thread_clock(&machine->control));
    VECTOR_FREE(moves);
}

/* By hand, by the rebalancer's plan, or by draining cores. */
static void move(struct machine *machine, unsigned index)
{
    int64_t now_ns = thread_clock(&machine->control);
    if (!one_in(3)) {
        move_some_ranges(&machine->feed->tasks.items[index], machine);
    } else if (one_in(2)) {
        struct rebalance_plan plan = {0};
        rebalancer_force_plan(&machine->rebalancer, &machine->cores, (struct feed_list){&machine->feed, 1},
                              &plan);
        rebalance_plan_apply(&plan, now_ns);
        rebalance_plan_free(&plan);
    } else {
        machine->cores.drained = draw_below(core_set_first(machine->cores.count));
        VECTOR_EACH (task, machine->feed->tasks)
            task_move(task, &(struct placement){0}, now_ns);
    }
}

static void strike_control(struct simulation *self, enum tally fault, unsigned shard)
{
    struct machine *machine = &self->machine;
    machine->control.next_turn_ns = 0;
    if (fault == FAULT_MOVE) {
        move(machine, shard);
    } else if (fault == FAULT_HOLD) {
        feed_hold(machine->feed, true);
        self->hold_ends_ns = some_time_from_now();
    } else {
        machine_pause(machine);
    }
}

static void strike(struct simulation *self, enum tally fault, unsigned shard)
{
    struct simulated_relay *relay = self->fleet.newest[shard];
    int64_t spread_ns = self->scenario.clock_spread_ns;
    switch (fault) {
    case FAULT_PARTITION:
        partition(self, relay);
        break;
    case FAULT_NARROW_PATH:
        port_of_relay(&self->fleet, relay)->longest_carried = (size_t)draw_between(PAYLOAD_LEAST, 1500);
        break;
    case FAULT_LINK_BROKEN:
        connection_cut(relay->connection);
        break;
    case FAULT_RELAY_CRASH:
        fleet_kill_relay(&self->fleet, shard);
        break;
    case FAULT_RELAY_TAKEOVER:
        fleet_start_rival(&self->fleet, shard);
        break;
    case FAULT_SOURCE_DOWN:
        self->databases[shard].down_until_ns = some_time_from_now();
        break;
    case FAULT_BUCKET_DOWN:
        self->bucket.store.down_until_ns = some_time_from_now();
        break;
    case FAULT_CRASH:
    case FAULT_POWER_LOSS:
        (one_in(3) ? crash : doom)(self, fault == FAULT_POWER_LOSS);
        break;
    case FAULT_MACHINE_LOST:
        end_process(self);
        replace_machine(self);
        break;
    case FAULT_MACHINE_FROZEN:
        freeze_and_replace(self);
        break;
    case FAULT_DISK_FULL:
        self->filesystem.full_until_ns = world.now_ns + draw_scaled(MILLISECOND, 100 * MILLISECOND);
        break;
    case FAULT_STALL:
        stall(self, relay);
        break;
    case FAULT_CLOCK_JUMP:
        self->databases[shard].clock_offset_ns = draw_between(-4 * spread_ns, 4 * spread_ns);
        break;
    case FAULT_SOURCE_RESTORED:
        restore_source(self, shard);
        break;
    case FAULT_SINK_RESTORED:
        world.tallies[fault] -= !restore_sink(self);
        break;
    case FAULT_STAGED_REMOVED:
        world.tallies[fault] -= !remove_staged_files(self);
        break;
    case FAULT_CATALOG_REMOVED:
        world.tallies[fault] -= !remove_catalogs(self);
        break;
    case FAULT_SPOOLED_REMOVED:
        world.tallies[fault] -= !remove_spooled_file(self);
        break;
    case FAULT_SECOND_WRITER:
        start_second_writer(self);
        break;
    default:
        strike_control(self, fault, shard);
    }
}

void inject_fault(struct simulation *self)
{
    self->next_fault_ns =
        world.now_ns + draw_scaled(self->scenario.fault_gap_ns / 16, 3 * self->scenario.fault_gap_ns);
    unsigned total = 0;
    for (unsigned fault = FAULT_PARTITION; fault < FAULT_KINDS; fault++)
        total += world.rates[fault];
    unsigned shard = draw_below(self->shard_count);
    if (total == 0 || self->machine.feed == NULL || self->fleet.newest[shard] == NULL)
        return;
    enum tally fault = FAULT_PARTITION;
    for (unsigned lot = draw_below(total); lot >= world.rates[fault]; fault++)
        lot -= world.rates[fault];
    NARRATE("fault: %s, shard %u", tally_name(fault), shard);
    world.tallies[fault] += fault != FAULT_CRASH && fault != FAULT_POWER_LOSS;
    strike(self, fault, shard);
    /* An idle feed has little to lose, and the worst moment for a fault is just after another. */
    if (one_in(2))
        self->shards[shard].next_write_ns = world.now_ns;
    if (one_in(3))
        self->next_fault_ns = world.now_ns + draw_scaled(50 * MICROSECOND, 10 * MILLISECOND);
}

void maybe_move(struct simulation *self, unsigned shard)
{
    if (self->machine.feed == NULL || shard >= self->shard_count || draw_below(16) >= world.rates[FAULT_MOVE])
        return;
    NARRATE("fault: a move, shard %u", shard);
    world.tallies[FAULT_MOVE]++;
    strike_control(self, FAULT_MOVE, shard);
}

void maybe_meddle(struct simulation *self, unsigned rarity)
{
    enum tally fault = self->machine.feed != NULL && one_in(3) ? FAULT_SECOND_WRITER : FAULT_STAGED_REMOVED;
    if (world.rates[fault] == 0 || self->machine.storage.dead != !self->machine.is_up || !one_in(rarity))
        return;
    NARRATE("fault: %s", tally_name(fault));
    world.tallies[fault]++;
    strike(self, fault, 0);
}

void maybe_restore_sources(struct simulation *self)
{
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        if (world.rates[FAULT_SOURCE_RESTORED] > 0 && one_in(2)) {
            world.tallies[FAULT_SOURCE_RESTORED]++;
            restore_source(self, shard);
        }
}

void end_faults(struct simulation *self)
{
    NARRATE("the faults end");
    memset(world.rates, 0, sizeof world.rates);
    self->next_fault_ns = NEVER;
    self->stage = STAGE_DRAINING;
    if (self->machine.feed != NULL && self->machine.job->options.source.end_time != NEVER)
        machine_pause(&self->machine);
    self->machine.control.next_turn_ns = 0;
}
