#include "drivers/system/clock.h"

#include <stdio.h>
#include <sys/random.h>
#include <time.h>

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_steady_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_sleep_ns(int64_t duration_ns)
{
    struct timespec duration = {duration_ns / SECOND, duration_ns % SECOND};
    nanosleep(&duration, NULL);
}

uint64_t random_id(void)
{
    uint64_t id = 0;
    INVARIANT(getrandom(&id, sizeof id, 0) == sizeof id);
    return id;
}

uint64_t boot_id(void)
{
    char text[64];
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file == NULL)
        return random_id();
    size_t length = fread(text, 1, sizeof text, file);
    fclose(file);
    return length > 0 ? bytes_hash(text, length, 0) : random_id();
}
