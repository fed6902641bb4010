#include "control/feed/retries.h"

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

#define DELAY_MIN_NS (100 * MILLISECOND)
#define DELAY_MAX_NS (2 * SECOND) /* it adds to the time that a failover takes */
#define HEALTHY_AFTER_NS (30 * SECOND)
#define REPEATS_MAX 2
#define RESCAN_PAUSE_MIN_NS (10 * SECOND)
#define RESCAN_PAUSE_MAX_NS (3600 * SECOND)
#define CALM_NS (2 * RESCAN_PAUSE_MAX_NS)

enum error_kind retries_judge(struct retries *self, enum error_kind kind, const char *text, bool owes_rescan)
{
    uint64_t hash = bytes_hash(text, strlen(text), 0);
    self->repeats = self->failures > 0 && hash == self->failure_hash ? self->repeats + 1 : 0;
    self->failure_hash = hash;
    self->failures++;
    if (kind != ERROR_REPEATABLE && kind != ERROR_UNREADABLE)
        return kind;
    if (self->repeats < REPEATS_MAX)
        return ERROR_TRANSIENT;
    return kind == ERROR_UNREADABLE && owes_rescan ? ERROR_GAP : ERROR_FATAL;
}

void retries_back_off(struct retries *self, int64_t lasted_ns, int64_t now_ns)
{
    self->delay_ns =
        CLAMPED(lasted_ns > HEALTHY_AFTER_NS ? 0 : 2 * self->delay_ns, DELAY_MIN_NS, DELAY_MAX_NS);
    self->due_ns = now_ns + self->delay_ns;
    self->total++;
}

int64_t retries_schedule_rescan(struct retries *self, int64_t now_ns)
{
    if (self->rescan_pause_ns == 0 || now_ns - self->rescan_ns > CALM_NS) {
        self->rescan_pause_ns = RESCAN_PAUSE_MIN_NS;
        self->rescan_ns = now_ns;
    } else {
        self->rescan_ns = GREATER(now_ns, self->rescan_ns + self->rescan_pause_ns);
        self->rescan_pause_ns = LESSER(2 * self->rescan_pause_ns, RESCAN_PAUSE_MAX_NS);
    }
    self->due_ns = self->rescan_ns;
    self->total++;
    return self->rescan_ns - now_ns;
}
