#include "perf/cluster_model.h"

#include <math.h>

#include "control/api/json_fields.h"
#include "control/cluster/member/placer.h"
#include "drivers/system/log.h"
#include "perf/stopwatch.h"

#define ROUND_NS (500 * MILLISECOND)
#define QUIET_NS (120 * SECOND)
#define SETTLING_MAX_NS (3600 * SECOND)
#define LEAST_LOAD 1e7
#define SKEW 16.0
#define NAME_SIZE 32

struct cluster_model {
    struct cluster_shape shape;
    struct seal seal;
    struct roster roster;
    struct placer placer;
    int64_t revision;
    int64_t now_ns;
    uint64_t bytes_written;
    uint64_t bytes_at_start;
};

static const char *name_of(const char *kind, unsigned number, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s-%04u", kind, number);
    return name;
}

/* Nothing else writes, so every condition holds. */
static void commit(struct cluster_model *self, struct etcd_transaction *transaction)
{
    self->revision++;
    VECTOR_EACH (write, transaction->writes) {
        write->revision = self->revision;
        self->bytes_written += strlen(write->key) + write->value.length;
    }
    roster_apply(&self->roster, &transaction->writes);
    etcd_transaction_free(transaction);
}

static void add_feed(struct cluster_model *self, unsigned number)
{
    char name[NAME_SIZE];
    json_t *sources = json_array();
    for (unsigned source = 0; source < self->shape.sources; source++)
        json_array_append_new(sources,
                              json_string(name_of("shard", number * self->shape.sources + source, name)));
    json_t *spec = json_pack("{ss ss so}", "name", name_of("feed", number, name), "sink", "s3://lake/model",
                             "sources", sources);
    struct job_record record = {.is_kept = true, .term = 1, .serial = 1};
    INVARIANT(job_spec_read(&record.spec, spec, &(struct error){0}));
    char *text = job_record_text(&record);
    struct etcd_transaction transaction = {0};
    roster_put_sealed(&self->roster, &transaction, roster_key(FEEDS_FOLDER, name), 0, text);
    roster_put_owner(&transaction, name, 0, (struct ownership){.node = "node-0000", .term = 1});
    commit(self, &transaction);
    struct roster_feed *feed = roster_feed(&self->roster, name);
    /* The golden ratio scatters the loads evenly, and without chance. */
    feed->load =
        (uint64_t)(LEAST_LOAD * (self->shape.is_skewed ? pow(SKEW, fmod(number * 0.6180339887, 1)) : 1));
    if (self->shape.parts > 1)
        feed->record.spec.part_of = text_format("whole-%u", number / self->shape.parts);
    free(text);
    job_record_free(&record);
    json_decref(spec);
}

static void add_node(struct cluster_model *self, unsigned number)
{
    char name[NAME_SIZE];
    json_t *reach = json_object();
    VECTOR_EACH (feed, self->roster.feeds)
        json_object_set_new(reach, (*feed)->name, json_count(self->shape.sources));
    struct etcd_transaction transaction = {0};
    roster_put_node(&transaction, name_of("node", number, name), 0, "192.0.2.1:7400", false);
    roster_put(&transaction, roster_key(LEASES_FOLDER, name), 0,
               json_pack("{si so so}", "cores", 8, "sources_max",
                         json_count((uint64_t)self->shape.feeds * self->shape.sources), "reach", reach),
               1);
    commit(self, &transaction);
}

struct cluster_model *cluster_model_create(struct cluster_shape shape)
{
    log_set_level(LOG_LEVEL_WARNING);
    struct cluster_model *self = NEW(struct cluster_model);
    *self = (struct cluster_model){.shape = shape, .roster.seal = &self->seal, .now_ns = SECOND};
    for (unsigned feed = 0; feed < shape.feeds; feed++)
        add_feed(self, feed);
    for (unsigned node = 0; node < shape.nodes; node++)
        add_node(self, node);
    self->bytes_at_start = self->bytes_written;
    return self;
}

void cluster_model_destroy(struct cluster_model *self)
{
    placer_free(&self->placer);
    roster_free(&self->roster);
    free(self);
}

void cluster_model_kill(struct cluster_model *self, unsigned node)
{
    struct etcd_transaction transaction = {0};
    etcd_transaction_delete(&transaction, roster_key(LEASES_FOLDER, self->roster.nodes.items[node]->name));
    commit(self, &transaction);
}

void cluster_model_drain(struct cluster_model *self, unsigned node)
{
    struct etcd_transaction transaction = {0};
    roster_put_node(&transaction, self->roster.nodes.items[node]->name, 0, "192.0.2.1:7400", true);
    commit(self, &transaction);
}

static void hand_over(struct cluster_model *self)
{
    struct etcd_transaction transaction = {0};
    VECTOR_EACH (feed, self->roster.feeds)
        if ((*feed)->owner.next != NULL)
            roster_put_owner(
                &transaction, (*feed)->name, 0,
                (struct ownership){.node = (*feed)->owner.next, .term = (*feed)->owner.term + 1});
    commit(self, &transaction);
}

static unsigned count_siblings(const struct roster *roster, const struct roster_feed *feed)
{
    unsigned count = 0;
    VECTOR_EACH (other, roster->feeds)
        count += feed->record.spec.part_of != NULL &&
                 strcmp((*other)->record.spec.part_of, feed->record.spec.part_of) == 0 &&
                 strcmp((*other)->owner.node, feed->owner.node) == 0;
    return count;
}

static void judge(const struct roster *roster, struct settling *result)
{
    double total = 0;
    double peak = 0;
    double open = 0;
    VECTOR_EACH (node, roster->nodes) {
        double load = 0;
        VECTOR_EACH (feed, roster->feeds)
            if (strcmp((*feed)->owner.node, (*node)->name) == 0) {
                load += (double)feed_weight(*feed);
                result->stranded += !node_is_open(*node);
                unsigned siblings = count_siblings(roster, *feed);
                result->most_siblings = GREATER(result->most_siblings, siblings);
            }
        total += load;
        peak = GREATER(peak, load);
        open += node_is_open(*node);
    }
    result->peak_over_mean = total > 0 ? peak * open / total : 0;
}

struct settling cluster_model_settle(struct cluster_model *self)
{
    struct settling result = {0};
    struct stopwatch stopwatch = {.is_cpu_time = true};
    int64_t began_ns = self->now_ns;
    int64_t moved_ns = began_ns;
    int64_t spent_ns = 0;
    unsigned rounds = 0;
    do {
        struct etcd_transaction orders = {0};
        int64_t before_ns = stopwatch_read_ns(&stopwatch);
        placer_plan(&self->placer, &self->roster, true, self->now_ns, &orders);
        spent_ns += stopwatch_read_ns(&stopwatch) - before_ns;
        rounds++;
        self->now_ns += ROUND_NS;
        result.moves += (unsigned)orders.writes.count;
        moved_ns = orders.writes.count > 0 ? self->now_ns : moved_ns;
        commit(self, &orders);
        hand_over(self);
    } while (self->now_ns - moved_ns < QUIET_NS && self->now_ns - began_ns < SETTLING_MAX_NS);
    result.seconds = (double)(moved_ns - began_ns) / (double)SECOND;
    result.round_ms = (double)spent_ns / (double)MILLISECOND / rounds;
    judge(&self->roster, &result);
    return result;
}

uint64_t cluster_model_etcd_bytes(const struct cluster_model *self)
{
    return self->bytes_at_start;
}
