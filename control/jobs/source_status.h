/* Reads a running feed and its sources into the structs of control/status/. */
#pragma once

#include "control/feed/feed.h"
#include "control/status/status.h"

struct feed_progress feed_progress_of(const struct feed *feed);
struct aside_report aside_report_of(const struct feed *feed);
/* That report has the whole source. */
bool source_is_listed_aside(const struct feed *feed, const struct source_task *task);
/* Of this run. */
struct source_counters source_counters_of(const struct source_task *task);
/* It has a relay that speaks, and is not retrying. */
bool source_is_up(const struct source_task *task);
/* What it is doing, in a few words. `held` are those for a source that waits for room in the spool. */
const char *source_activity(const struct source_task *task, const char *held);
#define WAITING_FOR_READER "waiting for a reader"
#define WAITING_FOR_TRANSACTIONS "waiting for open transactions"
/* Rows a second in these of its ranges, by its relay's last sample. */
uint64_t source_rate_in(const struct source_task *task, struct span span);
/* Of its tables' ranges, those that are complete up to this wall and no further. */
uint64_t source_ranges_at_or_before(const struct source_task *task, int64_t wall);
