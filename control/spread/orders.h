/* An order says all that a part should be, as of one revision of its leader's record. A leader sends it to
 * each part that reports another revision, so one that is lost or comes twice does no harm. */
#pragma once

#include "control/jobs/job.h"
#include "control/spread/lineup.h"

enum course {
    COURSE_PAUSE,
    COURSE_RUN,
    COURSE_CANCEL,  /* and release its sources */
    COURSE_ABANDON, /* and leave them as they are */
    COURSE_RETIRE,  /* likewise, and be forgotten */
    COURSES,
};

const char *course_name(enum course course);
/* COURSES if there is none. */
enum course course_named(const char *name);

/* The leader's slots are those of the lineup, by id. */
json_t *order_for_part(const struct job_record *leader, const struct lineup *lineup, uint32_t part,
                       enum course course);
json_t *order_to_retire(void);

/* `*part` is NULL for one that does not exist, and is then made unless it is to retire. It stores the part.
 */
bool order_obey(struct job **part, const struct job_settings *settings, const json_t *order,
                struct error *error);
