#include "tests/simulation/cluster/rules.h"

#include <inttypes.h>

#include "tests/simulation/cluster/site.h"

void rules_free(struct rules *self)
{
    roster_free(&self->roster);
    VECTOR_FREE(self->grants);
    VECTOR_FREE(self->intents);
}

/* A feed that an error has paused was meant to run. */
struct intent intent_of(const struct job_record *record)
{
    struct intent intent = {.state = record->error.kind != ERROR_NONE ? JOB_RUNNING : record->state};
    VECTOR_EACH (option, record->spec.options)
        if (strncmp(*option, EDITION_OPTION, strlen(EDITION_OPTION)) == 0)
            intent.edition = (unsigned)strtoul(*option + strlen(EDITION_OPTION), NULL, 10) - EDITION_BASE;
    return intent;
}

static bool has_lost_etcd(const struct site *site)
{
    return site->etcd.restores > 0;
}

static bool is_intended(const struct site *site, const struct job_record *record)
{
    struct intent found = intent_of(record);
    VECTOR_EACH (intent, site->rules.intents)
        if (intent->edition == found.edition &&
            (intent->state == found.state || record->error.kind != ERROR_NONE))
            return true;
    return has_lost_etcd(site) || site->stage >= SITE_FINISHING;
}

static void check_record(const struct site *site)
{
    const struct roster_feed *feed = roster_feed(&site->rules.roster, FEED_NAME);
    REQUIRE(feed == NULL || feed->fault == NULL, "the feed: %s", feed->fault);
    REQUIRE(feed != NULL ? is_intended(site, &feed->record)
                         : site->rules.acknowledged_ns == 0 || has_lost_etcd(site),
            "etcd lacks a change that was acknowledged");
}

void rules_acknowledge(struct site *site)
{
    struct rules *self = &site->rules;
    const struct roster_feed *feed = roster_feed(&self->roster, FEED_NAME);
    self->intents.items[0] = self->intents.items[self->intents.count - 1];
    self->intents.count = 1;
    self->acknowledged_ns = world.now_ns;
    self->acknowledged_revision = feed != NULL ? feed->revision : 0;
    check_record(site);
}

void rules_on_restore(struct site *site)
{
    struct etcd_pairs all = fake_etcd_read(&site->etcd);
    roster_replace(&site->rules.roster, &all);
    etcd_pairs_free(&all);
}

static bool has_key(const struct site *site, const struct host *host)
{
    const struct roster_node *node =
        host->machine.is_up ? roster_node(&site->rules.roster, host->profile.name) : NULL;
    return node_is_up(node) &&
           (uint64_t)json_integer_value(json_object_get(node->report, "instance")) == host->profile.instance;
}

/* Nodes have names of one letter. */
static struct grant grant_of(const struct roster *roster)
{
    const struct roster_feed *feed = roster_feed(roster, FEED_NAME);
    return feed != NULL ? (struct grant){feed->owner.term, feed->owner.node[0]} : (struct grant){0};
}

static void check_grant(struct site *site, struct grant before, struct grant after, const char *sender)
{
    NARRATE("the feed is node %c's, under the term %" PRIu64, after.node, after.term);
    *VECTOR_PUSH(site->rules.grants) = after;
    REQUIRE(after.term > before.term, "the feed goes from node %c to node %c without a higher term",
            before.node, after.node);
    if (before.node == 0 || before.node == after.node)
        return;
    bool is_handed_over = sender[0] == before.node;
    world.tallies[is_handed_over ? SEEN_HANDOVERS : SEEN_RESCUES]++;
    REQUIRE(is_handed_over || has_lost_etcd(site) ||
                !node_is_up(roster_node(&site->rules.roster, (char[]){before.node, '\0'})),
            "the feed is taken from node %c, which has its lease", before.node);
}

void rules_check_changes(struct site *site, const struct etcd_pairs *changes, const char *sender)
{
    struct roster *roster = &site->rules.roster;
    struct grant before = grant_of(roster);
    bool had_key[HOSTS];
    SITE_EACH_HOST (host, site)
        had_key[host - site->hosts] = has_key(site, host);
    roster_apply(roster, changes);
    SITE_EACH_HOST (host, site)
        REQUIRE(sender == NULL || !had_key[host - site->hosts] || has_key(site, host),
                "the key of node %s is taken from a process that lives and has its lease",
                host->profile.name);
    struct grant after = grant_of(roster);
    if (after.term != before.term || after.node != before.node)
        check_grant(site, before, after, sender);
    check_record(site);
}

static bool was_granted(const struct rules *self, const struct host *host, uint64_t term)
{
    VECTOR_EACH (grant, self->grants)
        if (grant->term == term && grant->node == host->profile.name[0])
            return true;
    return false;
}

static void check_new_writer(struct site *site, const struct host *host, const struct head *head)
{
    struct rules *self = &site->rules;
    unsigned edition = intent_of(&host_job(host)->record).edition;
    NARRATE("node %s has the head, under the term %" PRIu64, host->profile.name, head->writer.mandate.term);
    REQUIRE(was_granted(self, host, head->writer.mandate.term),
            "node %s takes the head under a term that it was not given", host->profile.name);
    REQUIRE(edition >= self->edition || has_lost_etcd(site),
            "node %s takes the head back under options that were altered since", host->profile.name);
}

void rules_check_head(void *context, struct slice file)
{
    struct site *site = context;
    struct rules *self = &site->rules;
    struct head head = {0};
    struct error error;
    REQUIRE(head_decode(&head, file, &error), "the head %s", error.text);
    bool is_new = head.writer.id != self->writer;
    REQUIRE(head.writer.mandate.term >= self->term,
            "the head goes back from the term %" PRIu64 " to %" PRIu64, self->term, head.writer.mandate.term);
    REQUIRE(head.epoch >= self->epoch + is_new, "the head has another writer without a higher epoch");
    SITE_EACH_HOST (host, site) {
        const struct job *job = host_job(host);
        world.tallies[SEEN_TWO_WRITERS] += is_new && self->writer != 0 && host_writer(host) == self->writer;
        if (host_writer(host) != head.writer.id)
            continue;
        if (is_new)
            check_new_writer(site, host, &head);
        if (self->acknowledged_ns != 0 && intent_of(&job->record).edition == self->intents.items[0].edition)
            self->edition = self->intents.items[0].edition;
    }
    self->writer = head.writer.id;
    self->epoch = head.epoch;
    self->term = head.writer.mandate.term;
    head_free(&head);
    if (is_new)
        gate_on_new_writer(site);
}

/* A process that has run the feed since before a change, and has heard nothing of it, may go on. */
void rules_check_host(const struct site *site, const struct host *host)
{
    const struct rules *self = &site->rules;
    const struct job *job = host_job(host);
    bool knows_all = host->member.is_current && host->client.restores == site->etcd.restores &&
                     host->client.revision == site->etcd.contents.revision;
    REQUIRE(!knows_all || !member_is_ready(&host->member) || has_key(site, host),
            "node %s takes a lease for its own that is not", host->profile.name);
    if (job == NULL || job->is_stopping || host->registry.is_stopping ||
        (job->feed == NULL && !job->is_opening))
        return;
    bool could_know =
        host->started_ns > self->acknowledged_ns || host->client.revision >= self->acknowledged_revision;
    REQUIRE(!could_know || is_intended(site, &job->record),
            "node %s runs the feed under a record that is out of date", host->profile.name);
}
