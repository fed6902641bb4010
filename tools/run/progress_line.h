/* What `run` tells its user while it works: a live line on a terminal, log lines otherwise, and a summary. */
#pragma once

#include "control/feed/feed.h"
#include "control/status/delivery_status.h"

enum progress_style {
    PROGRESS_LIVE,
    PROGRESS_LOGGED,
    PROGRESS_QUIET, /* rows are going to the terminal */
};

struct progress_line {
    enum progress_style style;
    int64_t started_ns;
    int64_t shown_ns;
    uint64_t rows_when_shown;
    int64_t next_ns;
};

void progress_line_init(struct progress_line *self, int64_t now_ns, enum progress_style style);
/* `delivery` may be NULL. */
void progress_line_show(struct progress_line *self, const struct feed *feed,
                        const struct delivery_status *delivery, int64_t now_ns);
void progress_line_summarise(const struct progress_line *self, const struct feed *feed, int64_t now_ns);
