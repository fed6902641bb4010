#include "control/feed/silence.h"

#include "drivers/system/log.h"

#define RATE_KNOWN_SECONDS 3
#define DISMISSAL_SECONDS 15U
/* The patience doubles with each dismissal, so a relay that was only busy gets its work done at last. */
#define DOUBLINGS_MAX 5

/* An older relay is quiet while it waits for its database, as it does to begin a scan. */
static bool is_bound_to_speak(const struct source_task *task)
{
    return task->link->version >= 2 || (task->session.has_caught_up && !task_checkpoint(task)->scanning);
}

bool silence_check(struct source_task *task, bool may_dismiss, int64_t now_ns)
{
    if (task->state != TASK_RUNNING || task->link == NULL)
        return false;
    if (task->session.has_caught_up)
        task->dismissals = 0;
    unsigned seconds = task->session.silent_seconds++;
    if (seconds >= RATE_KNOWN_SECONDS)
        traffic_go_quiet(&task->traffic);
    if (seconds < SILENT_SECONDS || !is_bound_to_speak(task))
        return false;
    if (!task->session.is_silent)
        log_warning("%s%sits relay has said nothing for %u s", task->context->label, task->label, seconds);
    task->session.is_silent = true;
    if (!may_dismiss || seconds < DISMISSAL_SECONDS << LESSER(task->dismissals, DOUBLINGS_MAX))
        return false;
    task->dismissals++;
    char *text =
        text_format("its relay was silent for %u s, and has lost the source; wake that relay, or start "
                    "another",
                    seconds);
    task_fail(task, ERROR_TRANSIENT, text, now_ns);
    free(text);
    link_destroy(task->link);
    task->link = NULL;
    return true;
}
