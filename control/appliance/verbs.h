/* Their context is a struct registry. */
#pragma once

#include "control/api/verbs.h"
#include "control/appliance/registry.h"

extern const struct verb feed_verbs[];
extern const struct verb core_verbs[];

/* What `feed.alter` shares with the other verbs of feeds. */
struct job *verbs_require_live_job(const struct registry *self, const json_t *request, struct error *error);
/* All that can be judged without its sources. */
bool verbs_check_alteration(const struct registry *self, const struct job *job,
                            const struct job_spec *altered, struct error *error);
/* The change holds in this process even if it cannot be stored, and the error says so. */
bool verbs_store(struct job *job, struct error *error);
json_t *verbs_view_job(const struct job *job);
