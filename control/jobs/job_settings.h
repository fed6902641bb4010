/* What the jobs of one process share. */
#pragma once

#include "control/feed/feed.h"
#include "control/jobs/platform.h"
#include "control/relays/link_supply.h"

struct job_settings {
    const struct platform *platform;
    const char *state_folder;                /* NULL under `run`, whose one job is not stored */
    const struct text_list *default_options; /* NAME=VALUE, for every feed that does not set its own */
    struct cores *cores;
    struct doorbell *bell;        /* wakes the control core; may be NULL */
    struct link_supply *links;    /* NULL under `run`, whose job keeps the links that it starts with */
    struct reader_check *readers; /* NULL unless this process can reach the sources itself */
    void (*on_feed_stopped)(void *observer, const struct feed *feed); /* may be NULL */
    void *observer;
};
