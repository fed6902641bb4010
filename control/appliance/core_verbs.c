/* The verbs about the appliance as a whole: its health, its tables and spans, and where they are placed. */
#include "control/api/json_fields.h"
#include "control/api/relay_views.h"
#include "control/api/table_views.h"
#include "control/api/views.h"
#include "control/appliance/registry.h"
#include "control/appliance/verbs.h"
#include "control/jobs/job_status.h"
#include "control/jobs/job_tables.h"
#include "drivers/system/clock.h"

#define SPANS_SHOWN 1000
#define SPANS_SHOWN_MAX 100000
#define TABLES_SHOWN_MAX 100000

static json_t *status(void *context, const json_t *request, struct error *error)
{
    (void)request, (void)error;
    struct appliance_status snapshot;
    registry_status(context, DETAIL_FEED, &snapshot);
    json_t *view = view_appliance(&snapshot, view_relays(&snapshot.relays));
    switchboard_add_cluster(((struct registry *)context)->switchboard, view);
    appliance_status_free(&snapshot);
    return view;
}

/* A number's digits or a string's text, to be freed. NULL if the field is missing. */
static char *word_of(const json_t *request, const char *field)
{
    const json_t *value = json_object_get(request, field);
    return value == NULL            ? NULL
           : json_is_integer(value) ? text_format("%lld", json_integer_value(value))
                                    : text_copy(field_text(request, field));
}

static json_t *tables(void *context, const json_t *request, struct error *error)
{
    const struct job *job = registry_require(context, request, "name", error);
    char *offset = word_of(request, "offset");
    char *limit = word_of(request, "limit");
    struct table_query query;
    json_t *view = NULL;
    if (job != NULL && table_query_parse(&query, field_text(request, "match"),
                                         json_string_value(json_object_get(request, "sort")), offset, limit,
                                         TABLES_SHOWN_MAX, error)) {
        struct table_list list = job_tables(job);
        view = view_table_list(&list, &query);
        table_list_free(&list);
    }
    free(offset);
    free(limit);
    return view;
}

static json_t *spans(void *context, const json_t *request, struct error *error)
{
    struct registry *self = context;
    const char *only = json_string_value(json_object_get(request, "feed"));
    bool is_led_elsewhere = false;
    VECTOR_EACH (record, self->elsewhere)
        is_led_elsewhere |=
            only != NULL && job_record_leads(*record) && strcmp((*record)->spec.name, only) == 0;
    if (json_object_get(request, "feed") != NULL && !is_led_elsewhere &&
        registry_require(self, request, "feed", error) == NULL)
        return NULL;
    json_int_t limit = json_integer_value(json_object_get(request, "limit"));
    struct span_query query = {.lagging_only = json_is_true(json_object_get(request, "lagging")),
                               .limit = limit > 0 ? (size_t)LESSER(limit, SPANS_SHOWN_MAX) : SPANS_SHOWN,
                               .now = clock_wall_ns()};
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed != NULL && (only == NULL || strcmp(job_feed_name(*job), only) == 0))
            job_spans(*job, &query);
    json_t *views = view_spans(&query.spans, query.now);
    VECTOR_FREE(query.spans);
    return json_pack("{so so}", "total", json_count(query.total), "spans", views);
}

static json_t *view_move(const struct registry *self, const struct source_task *task,
                         const struct loaded_range *range)
{
    const char *feed = "";
    const char *topic = "";
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed != NULL && &(*job)->feed->context == task->context)
            feed = job_feed_name(*job);
    VECTOR_EACH (table, task->context->ledger->catalogs.items[task->id].catalog.tables)
        if (range_key(task->id, table->id, 0) == range->key - range->key % TABLE_RANGES)
            topic = table->topic;
    return json_pack("{so so so si si si sf}", "feed", json_text(feed), "source",
                     json_text(task_checkpoint(task)->name), "table", json_text(topic), "range",
                     (int)(range->key % TABLE_RANGES), "from", (int)range->core, "to",
                     (int)range->planned_core, "load", range->load);
}

static json_t *rebalance(void *context, const json_t *request, struct error *error)
{
    (void)error;
    struct registry *self = context;
    bool dry_run = json_is_true(json_object_get(request, "dry_run"));
    struct rebalance_plan plan;
    rebalancer_force_plan(&self->rebalancer, self->settings.cores, registry_running_feeds(self), &plan);
    json_t *moves = json_array();
    json_t *cores = json_array();
    VECTOR_EACH (range, plan.ranges)
        json_array_append_new(moves, view_move(self, plan.tasks.items[range->holder], range));
    for (uint32_t core = 0; core < plan.expected.count; core++)
        json_array_append_new(cores, json_pack("{si sf sf}", "core", (int)core, "load",
                                               self->rebalancer.loads.busy[core], "expected_load",
                                               GREATER(plan.expected.busy[core], 0.0)));
    if (!dry_run)
        rebalance_plan_apply(&plan, clock_steady_ns());
    rebalance_plan_free(&plan);
    return json_pack("{sb so so}", "applied", !dry_run, "moves", moves, "cores", cores);
}

static json_t *set_drained(struct registry *self, const json_t *request, bool drained, struct error *error)
{
    struct cores *cores = self->settings.cores;
    const json_t *number = json_object_get(request, "core");
    json_int_t core = json_is_integer(number) ? json_integer_value(number) : -1;
    if (core < 0 || core >= cores->count) {
        error_set(error, ERROR_USAGE, "there is no such core; give a number from 0 to %u", cores->count - 1);
        return NULL;
    }
    uint64_t bit = UINT64_C(1) << core;
    if (drained && cores_enabled(cores) == bit) {
        error_set(error, ERROR_FATAL, "core %d is the last one that is enabled; enable another first",
                  (int)core);
        return NULL;
    }
    cores->drained = drained ? cores->drained | bit : cores->drained & ~bit;
    struct feed_list feeds = registry_running_feeds(self);
    VECTOR_EACH (feed, feeds)
        VECTOR_EACH (task, (*feed)->tasks)
            task_move(task, &(struct placement){0}, clock_steady_ns());
    struct appliance_status snapshot;
    registry_status(self, DETAIL_FEED, &snapshot);
    json_t *view = view_core(&snapshot, (size_t)core);
    appliance_status_free(&snapshot);
    return view;
}

static json_t *drain(void *context, const json_t *request, struct error *error)
{
    return set_drained(context, request, true, error);
}

static json_t *enable(void *context, const json_t *request, struct error *error)
{
    return set_drained(context, request, false, error);
}

const struct verb core_verbs[] = {
    {"status", status},
    {"spans", spans},
    {"rebalance", rebalance},
    {"core.drain", drain},
    {"core.enable", enable},
    {"feed.tables", tables},
    {0},
};
