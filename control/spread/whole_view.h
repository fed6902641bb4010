/* Shows a spread feed as one, from the last views of its parts. */
#pragma once

#include "control/jobs/job.h"
#include "control/spread/crew.h"
#include "control/spread/lineup.h"
#include "control/status/table_list.h"

struct whole_view {
    struct table_list tables;            /* by topic */
    VECTOR(struct source_gauges) gauges; /* of the last status */
};

void whole_view_free(struct whole_view *self);
/* Gives the job its parts' figures, counts and tables. */
void whole_view_update(struct whole_view *self, struct job *leader, struct crew *crew);
/* Adds what only the parts know, to a status that has its sources' names. */
void whole_view_describe(struct whole_view *self, const struct crew *crew, const struct lineup *lineup,
                         struct feed_status *status, enum status_detail detail);
struct table_list whole_view_tables(const struct whole_view *self, const char *feed);
