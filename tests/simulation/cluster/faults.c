/* What happens to a cluster's nodes and to its etcd. */
#include "tests/simulation/cluster/site.h"

/* Mostly one that has the feed. NULL if the lot falls on one that cannot be touched. */
static struct host *draw_victim(struct site *site)
{
    struct host *host = &site->hosts[draw_below(HOSTS)];
    for (unsigned tries = 0; tries < 8 && (!host->machine.is_up || (tries < 4 && host_job(host) == NULL));
         tries++)
        host = &site->hosts[draw_below(HOSTS)];
    return host->machine.is_up && !host->is_in_request ? host : NULL;
}

/* A machine that is suspended may not count that time. */
static void freeze(struct host *host, int64_t until_ns)
{
    host_enter(host);
    if (world.now_ns >= until_ns || world.now_ns < host->frozen_until_ns)
        return;
    host->frozen_until_ns = until_ns;
    if (one_in(3)) {
        host->machine.control.steady_offset_ns -= until_ns - world.now_ns;
        host->drifted_ns = until_ns;
    }
}

void site_interleave(void *context)
{
    struct site *site = context;
    struct host *host = site->entered;
    if (one_in(site->scenario.lateness))
        object_store_catch_up(&site->bucket.store);
    /* A takeover has few requests, and the worst moments. */
    const struct job *job = host_job(host);
    if (job == NULL || host->machine.storage.dead || (!job->is_opening && !one_in(8)) ||
        !strikes(FAULT_FROZEN_IN_REQUEST))
        return;
    NARRATE("fault: node %s freezes before a request", host->profile.name);
    freeze(host, site_some_leases_later(site));
    host->is_in_request = true;
    site_run_until(site, host->frozen_until_ns);
    host->is_in_request = false;
    NARRATE("node %s goes on with its request", host->profile.name);
    host_enter(host);
}

static void kill_somehow(struct host *host)
{
    if (one_in(2)) {
        host->machine.storage.operations_left = (unsigned)draw_scaled(1, 100);
        return;
    }
    host_kill(host);
    if (one_in(2))
        filesystem_lose_power(&host->filesystem);
}

/* The node seems to be dead, so it is set up again on another machine. */
static bool start_twin(struct site *site, struct host *host)
{
    struct host *spare = &site->hosts[HOSTS - 1];
    if (spare->profile.name != NULL)
        return false;
    spare->profile.name = host->profile.name;
    spare->start_ns = a_little_later();
    if (one_in(2))
        freeze(host, site_some_leases_later(site));
    if (one_in(2))
        host->client.cut_until_ns = site_some_leases_later(site);
    return true;
}

/* A node that hears from neither etcd nor the bucket goes on asking its relays. */
static void cut_from_etcd(struct site *site, struct host *host)
{
    host->client.cut_until_ns = site_some_leases_later(site);
    if (one_in(2))
        host->machine.storage.no_bucket_until_ns = host->client.cut_until_ns;
}

static void cut_from_relays(struct site *site, struct host *host)
{
    host->no_relays_until_ns = site_some_leases_later(site);
    VECTOR_EACH (connection, host->fleet.connections)
        connection_cut(*connection);
}

static void kill_relay(struct site *site)
{
    unsigned shard = draw_below(site->scenario.shards);
    SITE_EACH_HOST (host, site)
        if (host->fleet.newest[shard] != NULL)
            fleet_kill_relay(&host->fleet, shard);
}

static void restore_etcd(struct site *site, bool is_emptied)
{
    fake_etcd_restore(&site->etcd, is_emptied);
    rules_on_restore(site);
    SITE_EACH_HOST (host, site)
        if (host->machine.is_up)
            fake_client_note_changes(&host->client);
}

static bool wish(struct site *site, const struct host *subject)
{
    struct host *host = &site->hosts[draw_below(site->scenario.nodes)];
    if (!host_is_awake(host) || !member_is_ready(&host->member))
        return false;
    const struct roster_node *node = roster_node(&host->member.roster, subject->profile.name);
    VECTOR_EACH (other, host->member.roster.nodes)
        if ((*other)->is_drained && !one_in(4))
            member_wish(&host->member, (*other)->name, WISH_ENABLED);
        else if (!node_is_up(*other) && one_in(4))
            member_wish(&host->member, (*other)->name, WISH_REMOVED);
    if (node != NULL && !node->is_drained)
        member_wish(&host->member, node->name, WISH_DRAINED);
    host->machine.control.next_turn_ns = 0;
    return true;
}

/* Returns whether it could. */
static bool strike(struct site *site, enum tally fault, struct host *host)
{
    switch (fault) {
    case FAULT_NODE_KILLED:
        kill_somehow(host);
        return true;
    case FAULT_NODE_WIPED:
        host_kill(host);
        host_wipe(host);
        return true;
    case FAULT_NODE_FROZEN:
        freeze(host, site_some_leases_later(site));
        return true;
    case FAULT_NODE_TWIN:
        return start_twin(site, host);
    case FAULT_NODE_STOPPED:
        host_stop(host);
        return true;
    case FAULT_CUT_FROM_ETCD:
        cut_from_etcd(site, host);
        return true;
    case FAULT_CUT_FROM_STORE:
        host->machine.storage.no_bucket_until_ns = site_some_leases_later(site);
        return true;
    case FAULT_CUT_FROM_RELAYS:
        cut_from_relays(site, host);
        return true;
    case FAULT_SHARED_RELAY_CRASH:
        kill_relay(site);
        return true;
    case FAULT_ETCD_ELECTION:
    case FAULT_ETCD_NO_QUORUM:
        fake_etcd_elect(&site->etcd,
                        fault == FAULT_ETCD_ELECTION ? a_little_later() : site_some_leases_later(site));
        return true;
    case FAULT_ETCD_RESTORED:
    case FAULT_ETCD_EMPTIED:
        restore_etcd(site, fault == FAULT_ETCD_EMPTIED);
        return true;
    case FAULT_WISH:
        return wish(site, host);
    default:
        return operator_change(site);
    }
}

void site_inject_fault(struct site *site)
{
    int64_t gap_ns = site->scenario.fault_gap_ns;
    /* The worst moment for a fault is just after another. */
    site->next_fault_ns = world.now_ns + (one_in(3) ? draw_scaled(100 * MICROSECOND, 100 * MILLISECOND)
                                                    : draw_between(0, 2 * gap_ns));
    if (one_in(3))
        fake_etcd_take_snapshot(&site->etcd);
    unsigned total = 0;
    for (unsigned fault = FAULT_NODE_KILLED; fault < CLUSTER_FAULT_KINDS; fault++)
        total += world.rates[fault];
    struct host *host = draw_victim(site);
    if (total == 0 || host == NULL)
        return;
    enum tally fault = FAULT_NODE_KILLED;
    for (unsigned lot = draw_below(total); lot >= world.rates[fault]; fault++)
        lot -= world.rates[fault];
    NARRATE("fault: %s, node %s on host %td", tally_name(fault), host->profile.name, host - site->hosts);
    world.tallies[fault] += strike(site, fault, host);
    if (one_in(2))
        site->next_write_ns = world.now_ns;
}

static void retire(struct host *host)
{
    if (host->machine.is_up)
        host_kill(host);
    host->start_ns = NEVER;
    host->brings_feed = false;
}

/* Every freeze has ended by now. Of twins one is left, and one other node may be gone for good. */
void site_end_faults(struct site *site)
{
    NARRATE("the faults end");
    memset(world.rates, 0, sizeof world.rates);
    site->stage = SITE_SETTLING;
    site->settled_ns = NEVER;
    struct host *spare = &site->hosts[HOSTS - 1];
    if (spare->profile.name != NULL)
        retire(one_in(2) ? spare : site_twin_of(site, spare));
    else if (one_in(4))
        retire(&site->hosts[draw_below(site->scenario.nodes)]);
    SITE_EACH_HOST (host, site)
        host->machine.storage.operations_left = 0;
}
