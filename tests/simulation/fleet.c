#include "tests/simulation/fleet.h"

#define CLAIM_DELAY_MAX_NS (20 * MILLISECOND)

static const struct relay_key fleet_key = {.name = "fleet"};

static unsigned shard_of(const struct fleet *self, const struct relay_process *process)
{
    return (unsigned)(process - self->processes) / 2;
}

static struct relay_process *rival_of(struct fleet *self, const struct relay_process *process)
{
    return &self->processes[(process - self->processes) ^ 1];
}

static struct relay_process *process_of(struct fleet *self, unsigned shard, const struct holder *holder)
{
    for (unsigned index = 2 * shard; holder != NULL && index < 2 * shard + 2; index++)
        if (self->processes[index].instance == holder->instance)
            return &self->processes[index];
    return NULL;
}

void simulated_relay_end(struct simulated_relay *relay)
{
    if (relay->relay == NULL)
        return;
    relay_destroy(relay->relay);
    link_destroy(relay->link);
    relay->relay = NULL;
}

static void drop_spare(struct relay_process *process)
{
    if (process->spare != NULL)
        process->spare->relay.channel.destroy(&process->spare->relay.channel);
    process->spare = NULL;
}

static void end_process(struct fleet *self, struct relay_process *process)
{
    drop_spare(process);
    for (struct simulated_relay *relay = self->relays; relay < self->relays + RELAYS_MAX; relay++)
        if (relay->process == process)
            simulated_relay_end(relay);
    *process = (struct relay_process){.claim_ns = a_little_later()};
}

/* The relay before it may still be running, on a link that it has not seen break. */
static void serve_spare(struct fleet *self, struct relay_process *process)
{
    unsigned shard = shard_of(self, process);
    struct simulated_relay *relay =
        &self->relays[2 * shard + (self->newest[shard] == &self->relays[2 * shard])];
    NARRATE("shard %u: the feed takes a link", shard);
    simulated_relay_end(relay);
    if (self->newest[shard] != NULL)
        self->newest[shard]->access.superseded = true;
    self->newest[shard] = relay;
    relay->access = (struct source_access){"sim://", &self->databases[shard], self->checker, false};
    relay->process = process;
    relay->thread = (struct thread){.steady_offset_ns = draw_scaled(SECOND, 1000000 * SECOND)};
    relay->connection = process->spare;
    relay->link = link_create(&relay->connection->relay.channel, LINK_VERSION);
    relay->relay = relay_create(&fake_source_driver, relay->access.url, relay->link,
                                fake_port_open(port_of_relay(self, relay)));
    relay->fleet = self;
    relay->epoch = 0;
    relay_set_gate(relay->relay, (struct relay_gate){self->admit, relay});
    process->spare = NULL;
    process->claim_ns = one_in(4) ? a_little_later() : world.now_ns;
}

static struct connection *connection_of(const struct fleet *self, const struct channel *channel)
{
    const struct channel *inner =
        self->scenario->remote ? ((const struct held_link *)channel)->inner : channel;
    return ((const struct connection_end *)inner)->connection;
}

static struct link *take(struct link_supply *supply, const char *source)
{
    struct fleet *self = (struct fleet *)supply;
    unsigned shard = (unsigned)(source[1] - '0');
    struct holder *holder = holders_find(&self->holders, source);
    struct relay_process *process =
        self->scenario->remote ? process_of(self, shard, holder) : &self->processes[2 * shard];
    struct channel *channel = self->scenario->remote   ? holder_take_spare(holder)
                              : process->spare != NULL ? &process->spare->control.channel
                                                       : NULL;
    if (channel == NULL)
        return NULL;
    connection_of(self, channel)->is_taken = true;
    /* If not, the link is dead and the appliance has yet to notice. */
    if (process != NULL && process->spare != NULL)
        serve_spare(self, process);
    return link_create(channel, LINK_VERSION);
}

static unsigned version_of(struct link_supply *supply, const char *source)
{
    const struct fleet *self = (struct fleet *)supply;
    return self->scenario->nodes == 0 || holders_find(&self->holders, source) != NULL ? LINK_VERSION : 0;
}

static void dismiss(struct link_supply *supply, const char *source)
{
    holders_dismiss(&((struct fleet *)supply)->holders, source);
}

void fleet_init(struct fleet *self, const struct scenario *scenario, struct network *network,
                struct database *databases, struct checker *checker)
{
    *self = (struct fleet){
        .supply = {.take = take, .version_of = version_of, .dismiss = scenario->remote ? dismiss : NULL},
        .scenario = scenario,
        .network = network,
        .databases = databases,
        .checker = checker};
    for (unsigned index = 0; index < RELAYS_MAX; index++)
        self->processes[index].claim_ns = index % 2 == 0 && index / 2 < scenario->shards ? 0 : NEVER;
}

void fleet_free(struct fleet *self)
{
    for (unsigned index = 0; index < RELAYS_MAX; index++)
        simulated_relay_end(&self->relays[index]);
    VECTOR_EACH (connection, self->connections)
        connection_destroy(*connection);
    VECTOR_FREE(self->connections);
}

int64_t fleet_relay_due(const struct fleet *self, unsigned index)
{
    const struct simulated_relay *relay = &self->relays[index];
    if (relay->relay == NULL)
        return NEVER;
    int64_t link_ns = connection_end_due(&relay->connection->relay);
    int64_t port_ns = fake_port_due(port_of_relay(self, relay));
    return thread_due(&relay->thread, LESSER(link_ns, port_ns));
}

void fleet_turn_relay(struct fleet *self, unsigned index)
{
    struct simulated_relay *relay = &self->relays[index];
    int64_t now_ns = thread_clock(&relay->thread);
    struct wait_set set = {0};
    int64_t sleep_ns =
        relay_poll(relay->relay, now_ns) > 0 ? 0 : relay_prepare_sleep(relay->relay, now_ns, &set);
    VECTOR_FREE(set);
    thread_rest(&relay->thread, self->scenario, sleep_ns);
    if (relay->link->broken)
        simulated_relay_end(relay);
}

int64_t fleet_claim_due(const struct fleet *self, unsigned index)
{
    const struct relay_process *process = &self->processes[index];
    return process->spare != NULL ? process->spare->relay.broken_ns : process->claim_ns;
}

/* A claim's age is as old as its way was long, so starts that are closer than that may be judged either way.
 */
static void check_verdict(const struct relay_process *claimant, const struct relay_process *before,
                          bool has_won, int64_t offset_ns)
{
    if (before == NULL || before == claimant)
        return;
    /* While the control thread blocks, only its own clock goes on. */
    int64_t lead_ns = claimant->started_ns + offset_ns - (before->started_ns + before->judged_offset_ns);
    REQUIRE(!has_won || (!claimant->has_lost && lead_ns >= -CLAIM_DELAY_MAX_NS),
            "a relay takes a source from a living one that is newer, or that has beaten it before");
    REQUIRE(has_won || claimant->has_lost || lead_ns <= CLAIM_DELAY_MAX_NS, "a newer relay is turned away");
}

static void note_defeat(struct fleet *self, struct relay_process *process)
{
    process->has_lost = true;
    world.tallies[SEEN_FENCED_RELAYS]++;
    VECTOR_EACH (connection, self->connections)
        (*connection)->control.is_fenced |= (*connection)->instance == process->instance;
}

/* Returns the holder, if the claim has won. */
static struct holder *judge(struct fleet *self, struct relay_process *process, int64_t now_ns)
{
    unsigned shard = shard_of(self, process);
    int64_t age_ns = world.now_ns - process->started_ns - draw_between(0, CLAIM_DELAY_MAX_NS);
    struct claim claim = {LINK_VERSION, process->instance, GREATER(age_ns, 0), {'s', (char)('0' + shard)}};
    const struct holder *known = holders_find(&self->holders, claim.source);
    struct relay_process *before = process_of(self, shard, known);
    if (known == NULL) {
        world.tallies[SEEN_RETURNED_RELAYS] += process->has_lost;
        process->has_lost = rival_of(self, process)->has_lost = false;
    }
    struct holder *holder = holders_judge(&self->holders, &claim, &fleet_key, &(struct endpoint){0}, now_ns);
    bool has_won = holder->instance == process->instance;
    NARRATE("shard %u: a relay's claim is %s", shard, has_won ? "accepted" : "refused");
    check_verdict(process, before, has_won, now_ns - world.now_ns);
    if (has_won && before != process)
        process->judged_offset_ns = now_ns - world.now_ns;
    if (!has_won || (before != NULL && before != process))
        note_defeat(self, has_won ? before : process);
    return has_won ? holder : NULL;
}

void fleet_claim(struct fleet *self, unsigned index, int64_t now_ns)
{
    struct relay_process *process = &self->processes[index];
    if (process->instance == 0)
        *process = (struct relay_process){.instance = draw() | 1, .started_ns = world.now_ns};
    drop_spare(process);
    struct holder *holder = self->scenario->remote ? judge(self, process, now_ns) : NULL;
    if (self->scenario->remote && holder == NULL) {
        process->claim_ns = world.now_ns + draw_scaled(10 * MILLISECOND, SECOND);
        return;
    }
    process->spare = *VECTOR_PUSH(self->connections) = connection_create(self->scenario, process->instance);
    if (holder != NULL)
        holder_add_spare(holder, &process->spare->control.channel);
}

void fleet_keep_house(struct fleet *self, int64_t now_ns)
{
    self->next_housekeeping_ns = world.now_ns + SECOND;
    VECTOR_EACH (holder, self->holders)
        holder_check_spare(*holder);
    holders_note_living(&self->holders, now_ns);
}

/* Remote relays and their packets outlive the appliance. */
void fleet_on_appliance_gone(struct fleet *self)
{
    holders_free(&self->holders);
    if (self->scenario->remote)
        return;
    for (unsigned shard = 0; shard < self->scenario->shards; shard++)
        end_process(self, &self->processes[2 * shard]);
    network_clear(self->network);
}

/* It is started again, unless a rival is left to take over. */
void fleet_kill_relay(struct fleet *self, unsigned shard)
{
    struct relay_process *process = self->newest[shard]->process;
    end_process(self, process);
    if (rival_of(self, process)->instance != 0 && one_in(2))
        process->claim_ns = NEVER;
}

void fleet_start_rival(struct fleet *self, unsigned shard)
{
    struct relay_process *process = rival_of(self, self->newest[shard]->process);
    end_process(self, process);
    process->claim_ns = world.now_ns;
}
