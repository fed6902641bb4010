#include "control/jobs/source_status.h"

#include "control/feed/silence.h"

struct feed_progress feed_progress_of(const struct feed *feed)
{
    const struct ledger *ledger = &feed->ledger;
    const struct ledger_totals *published = &ledger->published;
    return (struct feed_progress){.high_water = ledger->published_high_water,
                                  .resolved = ledger->published_resolved,
                                  .counters = {published->rows, published->bytes, published->files,
                                               published->commits, feed->refused_reports},
                                  .published_rows = ledger->lifetime_rows,
                                  .published_bytes = ledger->lifetime_bytes,
                                  .last_commit_seconds =
                                      (double)feed->cadence.commit_duration_ns / (double)SECOND};
}

bool source_is_listed_aside(const struct feed *feed, const struct source_task *task)
{
    return task_is_set_aside(task) && task_checkpoint(task)->gap != NULL && feed->error.kind == ERROR_NONE;
}

struct aside_report aside_report_of(const struct feed *feed)
{
    struct aside_report report = {0};
    VECTOR_EACH (task, feed->tasks)
        if (source_is_listed_aside(feed, task))
            aside_report_add(&report, task_checkpoint(task)->name, ASIDE_WHOLE_SOURCE,
                             task_checkpoint(task)->gap);
    VECTOR_EACH (task, feed->tasks)
        VECTOR_EACH (table, ledger_catalog(&feed->ledger, task->id)->set_aside)
            aside_report_add(&report, task_checkpoint(task)->name, table->topic, table->reason);
    return report;
}

struct source_counters source_counters_of(const struct source_task *task)
{
    return (struct source_counters){task->traffic.rows_received, task->traffic.bytes_received,
                                    task->traffic.retransmits, task->retries.total, task->routing.moves_made};
}

bool source_is_up(const struct source_task *task)
{
    return task->state == TASK_FINISHED ||
           (task->link != NULL && !task_is_silent(task) &&
            (task->error.kind == ERROR_NONE ||
             (task->state == TASK_RUNNING && task->traffic.rows_per_second > 0)));
}

const char *source_activity(const struct source_task *task, const char *held)
{
    if (task->state == TASK_FINISHED)
        return "finished";
    if (task_is_set_aside(task))
        return "set aside";
    if (!source_is_up(task))
        return task->link == NULL ? "no relay" : task_is_silent(task) ? "silent relay" : "retrying";
    if (task->ticket.is_waiting)
        return "waiting for its turn";
    if (task->context->is_held)
        return held;
    if (task->state != TASK_RUNNING || !task_checkpoint(task)->begun)
        return task->state == TASK_WAITING || task->state == TASK_RUNNING ? "starting" : "stopping";
    if (task->traffic.awaits_transactions)
        return WAITING_FOR_TRANSACTIONS;
    return task_checkpoint(task)->scanning ? "scanning"
           : task->session.has_caught_up   ? "streaming"
                                           : "catching up";
}

uint64_t source_rate_in(const struct source_task *task, struct span span)
{
    const struct range_load *loads = task->traffic.loads.items;
    size_t first = 0;
    for (size_t end = task->traffic.loads.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (loads[middle].key < span.start)
            first = middle + 1;
        else
            end = middle;
    }
    uint64_t rows = 0;
    for (size_t index = first; index < task->traffic.loads.count && loads[index].key < span.end; index++)
        rows += loads[index].rows;
    return rows;
}

uint64_t source_ranges_at_or_before(const struct source_task *task, int64_t wall)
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
