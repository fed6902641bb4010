#include "control/cores/watchdog.h"

#include "drivers/system/log.h"
#include "drivers/system/supervisor.h"

#define LOOK_INTERVAL_NS (250 * MILLISECOND)

struct watchdog watchdog_start(const struct cores *cores)
{
    return (struct watchdog){.cores = cores, .is_watched = supervisor_has_watchdog()};
}

static bool all_have_turned_since(const struct cores *cores, int64_t since_ns)
{
    for (uint32_t core = 0; core < cores->count; core++)
        if (core_heartbeat_ns(cores->handles[core]) <= since_ns)
            return false;
    return true;
}

static void log_changes(struct watchdog *self, uint64_t stalled)
{
    for (uint32_t core = 0; core < self->cores->count; core++) {
        uint64_t member = UINT64_C(1) << core;
        if (stalled & ~self->stalled & member)
            log_warning("core %u has stalled; check its disk, and that nothing else holds its CPU", core);
        else if (self->stalled & ~stalled & member)
            log_info("core %u runs again", core);
    }
    self->stalled = stalled;
}

void watchdog_poll(struct watchdog *self, int64_t now_ns)
{
    if (now_ns < self->next_look_ns)
        return;
    /* After a pause of the whole process, the cores get until the next look to wake. */
    if (now_ns - self->next_look_ns < CORE_SILENCE_MAX_NS / 2)
        log_changes(self, cores_stalled(self->cores, now_ns));
    self->next_look_ns = now_ns + LOOK_INTERVAL_NS;
    if (self->is_watched && all_have_turned_since(self->cores, self->fed_ns)) {
        self->fed_ns = now_ns;
        supervisor_feed_watchdog();
    }
}
