/* Lists a job's tables. It takes one step for each table of each source, and sorts nothing. */
#pragma once

#include "control/jobs/job.h"
#include "control/status/table_list.h"

/* To be freed with table_list_free. */
struct table_list job_tables(const struct job *job);
