/* What a job does in place of running a feed, while that is spread over parts. It reads no source. It keeps
 * the parts in line with its record, writes the feed's RESOLVED files, and shows the parts as one feed. */
#pragma once

#include "control/jobs/job.h"

/* For job_settings. It does nothing until it is polled. */
struct job_leader *leader_open(struct job *job);
