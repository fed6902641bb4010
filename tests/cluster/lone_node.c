#include "tests/cluster/lone_node.h"

#include "control/cluster/member/custody.h"
#include "control/jobs/platform.h"

#define NODE_NAME "a"
#define FEED_NAME "feed"

struct lone_node {
    struct seal seal;
    struct job_cluster cluster;
    struct roster roster;
    struct registry registry;
    struct custody custody;
    int64_t revision;
};

static void follow(struct lone_node *self)
{
    INVARIANT(custody_follow(&self->custody, true, SECOND, &(struct error){0}));
}

struct lone_node *lone_node_create(const char *state_folder)
{
    struct lone_node *self = NEW(struct lone_node);
    *self = (struct lone_node){
        .cluster = {.node = NODE_NAME, .seal = &self->seal},
        .roster.seal = &self->seal,
        .registry.settings = {.platform = &system_platform,
                              .state_folder = state_folder,
                              .cluster = &self->cluster},
        .custody = {.node = NODE_NAME, .roster = &self->roster, .registry = &self->registry}};
    custody_start(&self->custody);
    follow(self);
    return self;
}

void lone_node_destroy(struct lone_node *self)
{
    custody_free(&self->custody);
    registry_free(&self->registry);
    roster_free(&self->roster);
    free(self);
}

void lone_node_hear_of_feed(struct lone_node *self, uint64_t term, uint64_t serial)
{
    json_t *spec = json_pack("{ss ss s[s]}", "name", FEED_NAME, "sink", "s3://lake/feed", "sources", "shop");
    struct job_record record = {.is_kept = true, .term = term, .serial = serial};
    INVARIANT(job_spec_read(&record.spec, spec, &(struct error){0}));
    char *text = job_record_text(&record);
    struct etcd_transaction transaction = {0};
    roster_put_sealed(&self->roster, &transaction, roster_key(FEEDS_FOLDER, FEED_NAME), 0, text);
    roster_put_owner(&transaction, FEED_NAME, 0, (struct ownership){.node = NODE_NAME, .term = term + 1});
    self->revision++;
    VECTOR_EACH (write, transaction.writes)
        write->revision = self->revision;
    roster_apply(&self->roster, &transaction.writes);
    follow(self);
    etcd_transaction_free(&transaction);
    free(text);
    job_record_free(&record);
    json_decref(spec);
}

void lone_node_begin_change(struct lone_node *self)
{
    job_store_or_warn(registry_find(&self->registry, FEED_NAME));
    text_list_add(&self->custody.busy, FEED_NAME);
}

void lone_node_end_change(struct lone_node *self)
{
    text_list_remove(&self->custody.busy, FEED_NAME);
    follow(self);
}

int64_t lone_node_shared_serial(const struct lone_node *self)
{
    const struct job *job = registry_find(&self->registry, FEED_NAME);
    return job != NULL ? (int64_t)job->shared_serial : LONE_NODE_NO_JOB;
}
