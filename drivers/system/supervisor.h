/* What a program tells the service manager that started it. Without one, these do nothing. */
#pragma once

#include <stdbool.h>

void supervisor_tell_ready(void);
bool supervisor_has_watchdog(void);
void supervisor_feed_watchdog(void);
