/* Keeps a commit that is stamped in the future from moving the feed's clock there. Anyone who replays another
 * server's changes can give a commit any time.
 *
 * Whether a time is in the future depends on when it is read, and a replay has to stamp alike. So the
 * decision is stored first, as a ceiling on the times of all the log that exists by then. The ceiling is not
 * below anything that the sink has, so it undoes no earlier decision. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/log/pgoutput.h"

struct commit_times {
    struct database *database;
    struct stored_catalog *stored; /* which has the ceiling */
    int64_t newest_wall;           /* of all that the sink has */
    bool has_warned;
};

/* Whether a ceiling was set for this commit, which has to be stored before the commit is given. */
bool commit_times_set_ceiling(struct commit_times *self, const struct pgoutput_message *begin);
/* The commit's time, or 0 if that is not believed. */
int64_t commit_time_of(const struct commit_times *self, const struct pgoutput_message *begin);
void commit_times_forget_ceiling(struct stored_catalog *stored);
