/* What a feed does only as a part of a spread one. */
#include "control/feed/feed.h"

void feed_hear_peers(struct feed *self, struct peers peers, int64_t offered)
{
    self->peers = peers;
    self->ledger.offered = offered;
    if (self->phase != FEED_RUNNING)
        return;
    VECTOR_EACH (task, self->tasks)
        self->ledger.changed |= task_would_follow(task, peers.greatest_wall);
    if (checkpoint_may_resolve(&self->ledger.checkpoint, offered))
        ledger_demand_commit(&self->ledger);
}

int64_t feed_kept_resolvable(struct feed *self)
{
    const struct ledger *ledger = &self->ledger;
    struct sample newest = {ledger->durable_commit, ledger->published_resolvable};
    if (self->awaited.commit <= self->context.kept_commit) {
        self->kept = newest.commit <= self->context.kept_commit ? newest : self->awaited;
        self->awaited = newest;
    }
    return LESSER(self->kept.resolvable, checkpoint_resolvable(&ledger->checkpoint));
}
