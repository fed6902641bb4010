#include "drivers/system/supervisor.h"

#include <stddef.h>
#include <systemd/sd-daemon.h>

void supervisor_tell_ready(void)
{
    sd_notify(false, "READY=1");
}

bool supervisor_has_watchdog(void)
{
    return sd_watchdog_enabled(false, NULL) > 0;
}

void supervisor_feed_watchdog(void)
{
    sd_notify(false, "WATCHDOG=1");
}
