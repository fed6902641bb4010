#include "tools/run/progress_line.h"

#include "control/jobs/source_status.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define LIVE_INTERVAL_NS (200 * MILLISECOND)
#define FIRST_LOG_NS (2 * SECOND)
#define LOG_INTERVAL_NS (10 * SECOND)

void progress_line_init(struct progress_line *self, int64_t now_ns, enum progress_style style)
{
    *self = (struct progress_line){.style = style, .started_ns = now_ns, .shown_ns = now_ns};
    self->next_ns = now_ns + (self->style == PROGRESS_LIVE ? LIVE_INTERVAL_NS : FIRST_LOG_NS);
}

static uint64_t per_second(uint64_t count, int64_t duration_ns)
{
    return (uint64_t)((double)count * (double)SECOND / (double)GREATER(duration_ns, 1));
}

static void describe_activity(const struct feed *feed, struct buffer *line)
{
    uint64_t chunks = 0;
    uint64_t chunks_left = 0;
    size_t starting = 0;
    size_t retrying = 0;
    bool awaits_transactions = false;
    for (const struct source_task *task = feed->tasks.items; task < feed->tasks.items + feed->tasks.count;
         task++) {
        chunks += task_checkpoint(task)->scanning ? task->progress.chunks_total : 0;
        chunks_left += task_checkpoint(task)->scanning ? task->progress.chunks_left : 0;
        starting += !task_checkpoint(task)->begun;
        awaits_transactions |= task->traffic.awaits_transactions;
        retrying += task->error.kind != ERROR_NONE;
    }
    if (chunks > 0)
        buffer_printf(line, "scanning %u%%", (unsigned)(100 * (chunks - chunks_left) / chunks));
    else
        buffer_append_text(line, starting > 0 ? "starting" : "streaming");
    if (awaits_transactions)
        buffer_append_text(line, " (a scan is " WAITING_FOR_TRANSACTIONS ")");
    if (retrying > 0)
        buffer_printf(line, " (%zu of %zu source%s retrying)", retrying, feed->tasks.count,
                      plural(feed->tasks.count));
}

void progress_line_show(struct progress_line *self, const struct feed *feed,
                        const struct delivery_status *delivery, int64_t now_ns)
{
    if (now_ns < self->next_ns || self->style == PROGRESS_QUIET)
        return;
    char first[UNITS_TEXT_SIZE];
    char second[UNITS_TEXT_SIZE];
    uint64_t rows = cores_total(feed->context.cores, COUNTER_ROWS);
    struct buffer line = {0};
    if (feed->phase == FEED_STOPPED)
        buffer_append_text(&line, "delivering");
    else
        describe_activity(feed, &line);
    buffer_printf(&line, ", %s row%s, %s rows/s", format_count(rows, first), plural(rows),
                  format_count(per_second(rows - self->rows_when_shown, now_ns - self->shown_ns), second));
    int64_t high_water = frontier_minimum(feed->ledger.checkpoint.spans).wall;
    int64_t lag_ns = clock_wall_ns() - high_water;
    if (high_water != NEVER && -lag_ns >= CLOCK_LEAD_MAX_NS)
        buffer_printf(&line, ", clock %s ahead", format_duration(-lag_ns, first));
    else if (high_water != NEVER)
        buffer_printf(&line, ", lag %s", format_duration(GREATER(lag_ns, 0), first));
    uint64_t retained = 0;
    for (size_t index = 0; index < feed->tasks.count; index++)
        retained += feed->tasks.items[index].traffic.retained_bytes;
    if (retained > 0)
        buffer_printf(&line, ", retained WAL %s", format_size(retained, first));
    if (delivery != NULL && delivery->spooled_bytes > 0)
        buffer_printf(&line, ", spooled %s%s", format_size(delivery->spooled_bytes, first),
                      delivery->error.kind != ERROR_NONE ? " (retrying)" : "");
    if (self->style == PROGRESS_LIVE)
        log_status(buffer_text(&line));
    else
        log_info("%s", buffer_text(&line));
    buffer_free(&line);
    self->shown_ns = now_ns;
    self->rows_when_shown = rows;
    self->next_ns = now_ns + (self->style == PROGRESS_LIVE ? LIVE_INTERVAL_NS : LOG_INTERVAL_NS);
}

void progress_line_summarise(const struct progress_line *self, const struct feed *feed, int64_t now_ns)
{
    const struct ledger *ledger = &feed->ledger;
    const struct cores *cores = feed->context.cores;
    char texts[5][UNITS_TEXT_SIZE];
    char time[TIMESTAMP_TEXT_SIZE];
    log_status("");
    /* A feed that failed at once has nothing to add to its error. */
    if (feed->error.kind != ERROR_NONE && ledger->published.rows == 0)
        return;
    struct buffer line = {0};
    if (cores->count > 1) {
        for (uint32_t core = 0; core < cores->count; core++)
            buffer_printf(&line, " %s",
                          format_count(core_counter(cores->handles[core], COUNTER_ROWS), texts[0]));
        log_info("rows by core:%s", buffer_text(&line));
    }
    int64_t elapsed_ns = now_ns - self->started_ns;
    /* Scripts read this line, so its words do not change with the numbers. */
    log_info("published %s rows (%s) in %s files in %s, %s rows/s; %s%s",
             format_count(ledger->published.rows, texts[0]), format_size(ledger->published.bytes, texts[1]),
             format_count(ledger->published.files, texts[2]), format_duration(elapsed_ns, texts[3]),
             format_count(per_second(ledger->published.rows, elapsed_ns), texts[4]),
             ledger->published_resolved != 0 ? "complete up to " : "no RESOLVED yet",
             ledger->published_resolved != 0 ? timestamp_format_iso(ledger->published_resolved, time) : "");
    buffer_free(&line);
}
