/* How a job claims its folder, takes its feed over and opens it. Only for control/jobs/. */
#pragma once

#include "control/jobs/job.h"

/* One step towards an open feed, if the record asks for one. A failure goes into the record. */
void job_open_if_wanted(struct job *self);
/* It keeps its claim on the folder. */
void job_close_feed(struct job *self);
struct keeper_context job_keeper_context(const struct job *self);
/* Returns whether its takeover has met a later term, for which the job is then held. */
bool job_yield_to_later_term(struct job *self);
