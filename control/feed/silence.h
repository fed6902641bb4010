/* Notices a relay that is connected and says nothing, as when its process is frozen. In a session, a relay
 * speaks about once a second. Silence is counted in checks and not by the clock, so a control core that was
 * frozen itself blames no relay. */
#pragma once

#include "control/feed/task.h"

/* For so many seconds of silence, a source is down. */
#define SILENT_SECONDS 5

/* Once a second, after the task's turn. With `may_dismiss` it drops the link of a relay that stays silent,
 * and then returns true. */
bool silence_check(struct source_task *task, bool may_dismiss, int64_t now_ns);

static inline bool task_is_silent(const struct source_task *task)
{
    return task->state == TASK_RUNNING && task->session.is_silent;
}
