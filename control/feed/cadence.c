#include "control/feed/cadence.h"

/* Files that were sealed by size are published this often, unless someone waits for a commit. */
#define LAZY_COMMIT_INTERVAL_NS (200 * MILLISECOND)
#define UPKEEP_INTERVAL_NS SECOND
#define UPKEEP_INTERVAL_PER_SOURCE_NS (2 * MILLISECOND)
#define FIRST_EAGER_CUT_NS (250 * MILLISECOND)
#define STANDSTILL_NS MILLISECOND

/* A little is kept in hand for the commit itself. */
static int64_t cut_interval_ns(const struct cadence *self)
{
    return self->options->checkpoint_interval_ns / 10 * 9;
}

/* A feed that may just have moved makes its first cuts early. */
static void plan_cut(struct cadence *self, int64_t now_ns)
{
    int64_t eager_ns =
        self->options->is_in_cluster ? GREATER((now_ns - self->started_ns) / 2, FIRST_EAGER_CUT_NS) : NEVER;
    self->next_cut_ns = now_ns + LESSER(cut_interval_ns(self), eager_ns);
}

void cadence_start(struct cadence *self, const struct feed_options *options, int64_t now_ns)
{
    *self = (struct cadence){.options = options, .started_ns = now_ns, .resolved_ns = now_ns};
    plan_cut(self, now_ns);
}

bool cadence_takes_cut(struct cadence *self, uint32_t cores, int64_t now_ns)
{
    if (now_ns < self->next_cut_ns || self->cuts_awaited > 0)
        return false;
    plan_cut(self, now_ns);
    self->cuts_awaited = cores;
    return true;
}

bool cadence_takes_upkeep(struct cadence *self, size_t sources, int64_t now_ns)
{
    if (now_ns < self->next_upkeep_ns)
        return false;
    self->next_upkeep_ns = now_ns + UPKEEP_INTERVAL_NS + (int64_t)sources * UPKEEP_INTERVAL_PER_SOURCE_NS;
    return true;
}

/* After a source's clock was set back, its stamps creep on by nanoseconds until the clock has caught up. Then
 * this machine's clock sets the pace. */
int64_t cadence_begin_commit(struct cadence *self, int64_t resolvable, int64_t now_ns)
{
    int64_t interval_ns = self->options->resolved_interval_ns;
    bool stands_still =
        resolvable > self->last_resolvable && resolvable - self->last_resolvable < STANDSTILL_NS;
    self->last_resolvable = resolvable;
    self->commit_began_ns = now_ns;
    self->next_commit_ns = now_ns + LESSER(cut_interval_ns(self), LAZY_COMMIT_INTERVAL_NS);
    return stands_still && now_ns - self->resolved_ns >= interval_ns ? 0 : interval_ns;
}

int64_t cadence_deadline(const struct cadence *self, bool has_changes)
{
    int64_t deadline_ns =
        self->cuts_awaited == 0 ? LESSER(self->next_cut_ns, self->next_upkeep_ns) : self->next_upkeep_ns;
    return has_changes ? LESSER(deadline_ns, self->next_commit_ns) : deadline_ns;
}
