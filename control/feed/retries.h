/* A source's failed sessions: when to try again, and when an error has come too often to pass by itself. */
#pragma once

#include "frontier/base/error.h"

struct retries {
    uint64_t total;
    uint32_t failures; /* in a row, with no progress */
    uint32_t repeats;  /* of the last of those, word for word */
    uint64_t failure_hash;
    int64_t delay_ns;
    int64_t due_ns;
    int64_t rescan_pause_ns; /* between the last rescan after a gap and the next; 0 before the first */
    int64_t rescan_ns;       /* when the last was due */
};

/* Counts a failure, and returns what it amounts to. That is never ERROR_REPEATABLE or ERROR_UNREADABLE. */
enum error_kind retries_judge(struct retries *self, enum error_kind kind, const char *text, bool owes_rescan);
/* After a transient failure of a session that lasted this long. */
void retries_back_off(struct retries *self, int64_t lasted_ns, int64_t now_ns);

/* A rescan may cause the next gap, as when its slot keeps too much log. So each waits longer after the one
 * before, until there is a long calm. Returns the wait from now. */
int64_t retries_schedule_rescan(struct retries *self, int64_t now_ns);

static inline void retries_note_progress(struct retries *self)
{
    self->failures = 0;
}
