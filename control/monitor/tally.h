/* What has been counted under a feed's name since the process started. A feed counts only its own run; the
 * tally outlives its runs, so that no counter falls when it is paused, altered or made again. */
#pragma once

#include "control/jobs/job.h"

struct tally *tally_create(void);
void tally_destroy(struct tally *self);

/* After each turn of its job. */
void tally_follow(struct tally *self, const struct job *job);
/* Just before the feed is destroyed. */
void tally_end_run(struct tally *self, const struct feed *feed);

/* Each adds fields to a view. `task` is NULL while no feed runs. */
void tally_show_feed(const struct tally *self, const struct job *job, json_t *view);
void tally_show_source(const struct tally *self, const char *name, const struct source_task *task,
                       json_t *view);
