#include "tests/simulation/cluster/site.h"

enum actor {
    ACTOR_NOBODY,
    ACTOR_ETCD,
    ACTOR_WRITER,
    ACTOR_FAULT,
    ACTOR_CALM,
    ACTOR_OPERATOR,
    ACTOR_RELAY,
    ACTOR_START,
    /* These are in a host's process. */
    ACTOR_CORE,
    ACTOR_CONTROL,
    ACTOR_DELIVERY,
    ACTOR_CLIENT,
    ACTOR_CLAIM,
    ACTOR_HOUSEKEEPING,
};

struct step {
    int64_t due_ns;
    enum actor actor;
    struct host *host;
    unsigned index;
};

struct host *site_twin_of(struct site *self, const struct host *host)
{
    SITE_EACH_HOST (other, self)
        if (other != host && other->profile.name == host->profile.name)
            return other;
    return NULL;
}

int64_t site_some_leases_later(const struct site *self)
{
    int64_t lease_ns = self->scenario.lease_ns;
    int64_t later_ns = world.now_ns + (one_in(3) ? draw_scaled(MILLISECOND, lease_ns)
                                                 : draw_between(lease_ns, 4 * lease_ns));
    return LESSER(later_ns, self->scenario.calm_from_ns);
}

static inline void consider(struct step *best, int64_t due_ns, enum actor actor, struct host *host,
                            unsigned index)
{
    if (due_ns < best->due_ns)
        *best = (struct step){due_ns, actor, host, index};
}

static struct step next_step_of_process(struct host *host)
{
    const struct machine *machine = &host->machine;
    struct step best = {host_control_due(host), ACTOR_CONTROL, host, 0};
    for (unsigned index = 0; index < machine->cores.count; index++)
        consider(&best, machine_core_due(machine, index), ACTOR_CORE, host, index);
    for (unsigned index = 0; index < 2 * machine->scenario->shards; index += 2) {
        int64_t claim_ns = fleet_claim_due(&host->fleet, index);
        consider(&best, GREATER(claim_ns, host->no_relays_until_ns), ACTOR_CLAIM, host, index);
    }
    consider(&best, machine_delivery_due(machine), ACTOR_DELIVERY, host, 0);
    consider(&best, fake_client_due(&host->client), ACTOR_CLIENT, host, 0);
    consider(&best, host->fleet.next_housekeeping_ns, ACTOR_HOUSEKEEPING, host, 0);
    best.due_ns = GREATER(best.due_ns, host->frozen_until_ns);
    return best;
}

static struct step next_step(struct site *self, int64_t until_ns)
{
    struct step best = {.due_ns = until_ns};
    consider(&best, fake_etcd_due(&self->etcd), ACTOR_ETCD, NULL, 0);
    consider(&best, self->next_look_ns, ACTOR_OPERATOR, NULL, 0);
    if (self->stage == SITE_FAULTS) {
        consider(&best, self->next_write_ns, ACTOR_WRITER, NULL, 0);
        consider(&best, self->next_fault_ns, ACTOR_FAULT, NULL, 0);
        consider(&best, until_ns == NEVER ? self->scenario.calm_from_ns : NEVER, ACTOR_CALM, NULL, 0);
    }
    SITE_EACH_HOST (host, self) {
        for (unsigned index = 0; index < 2 * self->scenario.shards; index++)
            if (host->fleet.relays[index].relay != NULL)
                consider(&best, fleet_relay_due(&host->fleet, index), ACTOR_RELAY, host, index);
        consider(&best, host->start_ns, ACTOR_START, host, 0);
        if (!host->machine.is_up || host->is_in_request)
            continue;
        struct step own = next_step_of_process(host);
        consider(&best, own.due_ns, own.actor, host, own.index);
    }
    return best;
}

static void write_to_a_database(struct site *self)
{
    unsigned shard = draw_below(self->scenario.shards);
    int64_t gap_ns = self->scenario.transaction_gap_ns;
    NARRATE("shard %u: a transaction", shard);
    database_transact(&self->databases[shard]);
    self->next_write_ns = world.now_ns + draw_scaled(gap_ns / 16, 3 * gap_ns);
    SITE_EACH_HOST (host, self)
        if (host->fleet.newest[shard] != NULL)
            host->fleet.newest[shard]->thread.next_turn_ns = 0;
}

static void step_process(struct site *self, struct step step)
{
    struct host *host = step.host;
    struct machine *machine = &host->machine;
    host_enter(host);
    if (step.actor == ACTOR_CORE) {
        machine_turn_core(machine, step.index);
    } else if (step.actor == ACTOR_CONTROL) {
        host_turn_control(host);
    } else if (step.actor == ACTOR_DELIVERY) {
        machine_turn_delivery(machine);
    } else if (step.actor == ACTOR_CLIENT) {
        fake_client_turn(&host->client);
    } else if (step.actor == ACTOR_CLAIM) {
        fleet_claim(&host->fleet, step.index, thread_clock(&machine->control));
        machine->control.next_turn_ns = 0;
    } else {
        fleet_keep_house(&host->fleet, thread_clock(&machine->control));
    }
    if (step.actor == ACTOR_CONTROL && !machine->storage.dead) {
        operator_await_answer(self, host);
        rules_check_host(self, host);
    }
    if (machine->storage.dead || host->member.has_left)
        host_kill(host);
}

static void take_step(struct site *self, struct step step)
{
    switch (step.actor) {
    case ACTOR_NOBODY:
        break;
    case ACTOR_ETCD:
        fake_etcd_turn(&self->etcd);
        break;
    case ACTOR_WRITER:
        write_to_a_database(self);
        break;
    case ACTOR_FAULT:
        site_inject_fault(self);
        break;
    case ACTOR_CALM:
        site_end_faults(self);
        break;
    case ACTOR_OPERATOR:
        operator_look(self);
        break;
    case ACTOR_RELAY:
        fleet_turn_relay(&step.host->fleet, step.index);
        break;
    case ACTOR_START:
        host_start(step.host);
        break;
    default:
        step_process(self, step);
    }
}

void site_run_until(struct site *self, int64_t until_ns)
{
    while (self->stage != SITE_DONE && world.now_ns < until_ns) {
        struct step step = next_step(self, until_ns);
        world.now_ns = GREATER(world.now_ns + 1, step.due_ns);
        trace(step.actor << 8 | step.index);
        take_step(self, step);
    }
}

static void on_etcd_changes(void *site, const struct etcd_pairs *changes, const char *sender)
{
    struct site *self = site;
    rules_check_changes(self, changes, sender);
    SITE_EACH_HOST (host, self)
        if (host->machine.is_up)
            fake_client_note_changes(&host->client);
}

static void set_up(struct site *self)
{
    static const char *const names[NODES_MOST] = {"a", "b", "c"};
    struct scenario *scenario = &self->scenario;
    scenario_draw_cluster(scenario);
    for (unsigned shard = 0; shard < scenario->shards; shard++)
        database_init(&self->databases[shard], scenario, shard);
    checker_init(&self->checker, self->databases, NULL);
    self->checker.shard_count = scenario->shards;
    self->bucket.store = (struct object_store){.checker = &self->checker,
                                               .reader_deletes = !one_in(3),
                                               .interleave = site_interleave,
                                               .on_head = rules_check_head,
                                               .context = self};
    bucket_serve(&self->bucket);
    self->etcd = (struct fake_etcd){
        .second_ns = one_in(3) ? draw_between(700 * MILLISECOND, 1300 * MILLISECOND) : SECOND,
        .on_changes = on_etcd_changes,
        .context = self};
    self->rules.roster.seal = &self->seal;
    SITE_EACH_HOST (host, self)
        host_init(host, self);
    for (unsigned node = 0; node < scenario->nodes; node++) {
        self->hosts[node].profile.name = names[node];
        self->hosts[node].start_ns = a_little_later();
    }
    self->next_fault_ns = draw_between(0, scenario->fault_gap_ns);
    NARRATE("a cluster of %u nodes, %u shards, %u tables", scenario->nodes, scenario->shards,
            scenario->tables);
}

static void tear_down(struct site *self)
{
    while (self->bucket.store.late.count > 0)
        object_store_catch_up(&self->bucket.store);
    SITE_EACH_HOST (host, self)
        host_free(host);
    rules_free(&self->rules);
    fake_etcd_free(&self->etcd);
    object_store_free(&self->bucket.store);
    checker_free(&self->checker);
    for (unsigned shard = 0; shard < self->scenario.shards; shard++)
        database_free(&self->databases[shard]);
}

void simulate_cluster(uint64_t seed)
{
    world_begin(seed);
    struct site *self = memory_aligned(_Alignof(struct site), sizeof *self);
    memset(self, 0, sizeof *self);
    set_up(self);
    site_run_until(self, NEVER);
    tear_down(self);
    free(self);
}
