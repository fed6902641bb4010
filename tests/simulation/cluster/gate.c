/* A relay serves every node, and of two sessions for one feed it prefers the later writer's, as offer.c does.
 */
#include "tests/simulation/cluster/site.h"

typedef VECTOR(struct simulated_relay *) relay_list;

static relay_list rivals_of(struct site *site, const struct simulated_relay *relay)
{
    relay_list rivals = {0};
    SITE_EACH_HOST (host, site)
        for (struct simulated_relay *other = host->fleet.relays; other < host->fleet.relays + RELAYS_MAX;
             other++)
            if (other != relay && other->relay != NULL && other->epoch != 0 &&
                other->feed_id == relay->feed_id && other->access.database == relay->access.database)
                *VECTOR_PUSH(rivals) = other;
    return rivals;
}

bool gate_admit(void *simulated_relay, uint64_t feed_id, uint64_t epoch)
{
    struct simulated_relay *relay = simulated_relay;
    struct host *host = relay->fleet->owner;
    relay->feed_id = feed_id;
    relay->access.superseded |= host_writer(host) != host->site->rules.writer;
    relay_list rivals = rivals_of(host->site, relay);
    bool is_latest = true;
    VECTOR_EACH (rival, rivals)
        is_latest &= (*rival)->epoch <= epoch;
    relay->epoch = is_latest ? epoch : 0;
    REQUIRE(is_latest || relay->access.superseded, "a relay refuses the writer that has the head");
    for (size_t index = 0; is_latest && index < rivals.count; index++) {
        world.tallies[SEEN_DISPLACED_SESSIONS]++;
        simulated_relay_end(rivals.items[index]);
    }
    VECTOR_FREE(rivals);
    return is_latest;
}

void gate_on_new_writer(struct site *site)
{
    SITE_EACH_HOST (host, site)
        for (unsigned index = 0; index < RELAYS_MAX; index++)
            host->fleet.relays[index].access.superseded |= host_writer(host) != site->rules.writer;
}
