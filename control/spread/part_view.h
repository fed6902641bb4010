/* All that a part shows of itself, as JSON for its leader: its status, its counters, its slots and what it
 * still owes. The readers borrow their texts from the view. */
#pragma once

#include "control/jobs/job.h"
#include "control/status/table_list.h"

json_t *part_view_of(const struct job *part);
json_t *part_tables_of(const struct job *part);

/* Only the fields that a leader sums up. */
struct feed_status part_view_status(const json_t *view);
struct delivery_status part_view_delivery(const json_t *view);
/* Whether the view has that source as a live one. */
bool part_view_source(const json_t *view, struct source_status *source, struct source_gauges *gauges);
/* Adds what the part has counted between two of its views. */
void part_view_count(struct job_counters *counters, const json_t *view, const json_t *earlier);
struct listed_table part_tables_entry(const json_t *entry);
