#include "control/monitor/overview.h"

#include "control/api/json_fields.h"
#include "control/api/views.h"
#include "control/monitor/tally.h"
#include "drivers/system/clock.h"

#define TABLES_SHOWN 6

static bool is_live(const struct job *job)
{
    return job->feed != NULL && job->state == JOB_RUNNING;
}

/* Negative for a source that has finished. One that never began is as far behind as the feed's run is old. */
static int64_t source_lag_ns(const struct job *job, const struct source_task *task, int64_t now)
{
    int64_t wall = task_high_water(task).wall;
    if (task->state == TASK_FINISHED || task->exhausted)
        return -1;
    return GREATER(now - (wall != NEVER ? wall : job->opened_wall), 0);
}

static int64_t feed_lag_ns(const struct job *job, int64_t now)
{
    int64_t greatest = -1;
    VECTOR_EACH (task, job->feed->tasks) {
        int64_t lag_ns = source_lag_ns(job, task, now);
        greatest = GREATER(greatest, lag_ns);
    }
    return greatest;
}

static uint64_t ranges_at_or_before(const struct source_task *task, int64_t wall)
{
    const struct ledger *ledger = task->context->ledger;
    uint64_t ranges = 0;
    struct timed_span part;
    VECTOR_EACH (table, ledger->catalogs.items[task->id].catalog.tables)
        for (struct span rest = table_span(task->id, table->id, table->keyed);
             frontier_next(ledger->checkpoint.spans, &rest, &part);)
            ranges += part.time.wall <= wall ? part.span.end - part.span.start : 0;
    return ranges;
}

static json_t *live_source(const struct job *job, const struct source_task *task, int64_t now)
{
    int64_t threshold_ns = job->options.lagging_threshold_ns;
    int64_t lag_ns = source_lag_ns(job, task, now);
    bool is_lagging = lag_ns >= threshold_ns;
    bool is_scanning =
        task_checkpoint(task)->scanning && (task_checkpoint(task)->begun || task->ticket.is_waiting);
    uint64_t ranges = 0;
    VECTOR_EACH (table, job->feed->ledger.catalogs.items[task->id].catalog.tables)
        ranges += table->keyed ? TABLE_RANGES : 1;
    json_t *view = view_source(job, task, now);
    json_object_update_new(
        view, json_pack("{so sb sb sb so so so so}", "lag_seconds", json_seconds(lag_ns), "up",
                        view_is_up(task), "lagging", is_lagging, "scanning", is_scanning, "ranges",
                        json_count(ranges), "lagging_ranges",
                        json_count(is_lagging ? ranges_at_or_before(task, now - threshold_ns) : 0),
                        "scan_chunks", json_count(is_scanning ? task->progress.chunks_total : 0),
                        "scan_chunks_left", json_count(is_scanning ? task->progress.chunks_left : 0)));
    return view;
}

static json_t *sources_of(const struct job *job, int64_t now)
{
    json_t *sources = json_array();
    const struct text_list *names = job->feed != NULL ? &job->feed->source_names : &job->spec.sources;
    for (size_t index = 0; index < names->count; index++) {
        const struct source_task *task = job->feed != NULL ? &job->feed->tasks.items[index] : NULL;
        json_t *view = is_live(job) ? live_source(job, task, now)
                                    : json_pack("{so}", "name", json_text(names->items[index]));
        tally_show_source(job->tally, names->items[index], task, view);
        json_array_append_new(sources, view);
    }
    return sources;
}

/* Rows a second by topic, over all sources. */
static json_t *table_rates(const struct feed *feed)
{
    json_t *rates = json_object();
    VECTOR_EACH (task, feed->tasks)
        VECTOR_EACH (table, feed->ledger.catalogs.items[task->id].catalog.tables) {
            uint64_t rate = view_rate_in(task, table_span(task->id, table->id, table->keyed));
            if (rate > 0)
                json_object_set_new_nocheck(
                    rates, table->topic,
                    json_count(rate + (uint64_t)json_integer_value(json_object_get(rates, table->topic))));
        }
    return rates;
}

static json_t *busiest_tables(const struct feed *feed)
{
    json_t *rates = table_rates(feed);
    json_t *tables = json_array();
    while (json_array_size(tables) < TABLES_SHOWN && json_object_size(rates) > 0) {
        const char *busiest = json_object_iter_key(json_object_iter(rates));
        const char *topic = NULL;
        json_t *rate = NULL;
        json_object_foreach (rates, topic, rate)
            if (json_integer_value(rate) > json_integer_value(json_object_get(rates, busiest)))
                busiest = topic;
        json_array_append_new(tables, json_pack("{so sO}", "name", json_text(busiest), "rows_per_second",
                                                json_object_get(rates, busiest)));
        json_object_del(rates, busiest);
    }
    json_decref(rates);
    return tables;
}

static void add_to_feed(json_t *view, const struct job *job, int64_t now)
{
    /* Whoever can reach the HTTP port need not learn where the rows are. */
    json_object_del(view, "sink");
    json_object_del(view, "folder");
    json_object_del(view, "source_details");
    json_object_set_new(view, "sources", sources_of(job, now));
    json_object_set_new(view, "stopped_by_error", json_boolean(job->error.kind != ERROR_NONE));
    tally_show_feed(job->tally, job, view);
    if (is_live(job))
        json_object_update_new(
            view, json_pack("{so so so}", "lag_seconds", json_seconds(feed_lag_ns(job, now)),
                            "lagging_threshold_seconds", json_seconds(job->options.lagging_threshold_ns),
                            "busiest_tables", busiest_tables(job->feed)));
}

/* Without their keys and addresses. */
static json_t *count_relays(const json_t *relays)
{
    if (!json_is_object(relays))
        return json_null();
    json_t *counts =
        json_pack("{so}", "connected", json_count(json_array_size(json_object_get(relays, "connected"))));
    const char *reason = NULL;
    json_t *count = NULL;
    json_object_foreach (json_object_get(relays, "refused"), reason, count) {
        char *field = text_format("refused_%s", reason);
        json_object_set(counts, field, count);
        free(field);
    }
    return counts;
}

json_t *overview_take(struct appliance *appliance)
{
    int64_t now = clock_wall_ns();
    json_t *view = appliance_status(appliance);
    for (size_t index = 0; index < appliance->jobs.count; index++)
        add_to_feed(json_array_get(json_object_get(view, "feeds"), index), appliance->jobs.items[index], now);
    const struct history *history = &appliance->history;
    for (uint32_t core = 0; core < appliance->settings.cores->count; core++)
        json_object_update_new(
            json_array_get(json_object_get(view, "cores"), core),
            json_pack("{sf sf}", "busy", history->busy[core].share, "blocked", history->blocked[core].share));
    json_object_set_new(view, "relays", count_relays(json_object_get(view, "relays")));
    json_object_update_new(view, json_pack("{so so so}", "time", json_time(timestamp_at(now, 0)), "started",
                                           json_time(timestamp_at(appliance->started_wall, 0)), "history",
                                           history_view(history, clock_steady_ns())));
    return view;
}

void overview_keep_history(struct appliance *appliance, int64_t now_ns)
{
    if (!history_is_due(&appliance->history, now_ns))
        return;
    int64_t now = clock_wall_ns();
    int64_t greatest = -1;
    VECTOR_EACH (job, appliance->jobs) {
        int64_t lag_ns = is_live(*job) ? feed_lag_ns(*job, now) : -1;
        greatest = GREATER(greatest, lag_ns);
    }
    history_add(&appliance->history, appliance->settings.cores, greatest, now_ns);
}

static json_t *overview(void *context, const json_t *request, struct error *error)
{
    (void)request, (void)error;
    return overview_take(context);
}

const struct verb overview_verbs[] = {{"overview", overview}, {0}};
