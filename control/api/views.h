/* Snapshots as the control socket shows them. Each view is a new reference. */
#pragma once

#include <jansson.h>

#include "control/status/status.h"

json_t *view_source(const struct source_status *source, int64_t now);
json_t *view_progress(const struct feed_progress *progress);
/* The way back, for a job's file. */
struct feed_progress progress_of_view(const json_t *view);
/* Two fields, for a feed's view or its job's file. */
json_t *view_set_aside(const struct aside_report *report);
struct aside_report set_aside_of_view(const json_t *view);
/* Takes over `spec`, whose fields are shown too. With it, each source is. It may be NULL. */
json_t *view_feed(const struct feed_status *feed, json_t *spec);
json_t *view_spans(const struct span_statuses *spans, int64_t now);
json_t *view_core(const struct appliance_status *status, size_t core);
/* Takes over the view of its relays. */
json_t *view_appliance(const struct appliance_status *status, json_t *relays);
/* `feed` is NULL for a concern of the appliance. */
json_t *view_concern(const struct concern *concern, const struct feed_status *feed);
