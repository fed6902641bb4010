/* What a feed does only as a part of a spread one. */
#include "control/feed/feed.h"

#define SAMPLES_MAX 1024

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
    uint64_t kept = self->context.kept_commit;
    while (self->samples.count > 1 && self->samples.items[1].commit <= kept)
        VECTOR_REMOVE(self->samples, 0);
    size_t count = self->samples.count;
    struct commit_sample newest = {ledger->durable_commit, ledger->published_resolvable};
    if (newest.commit <= kept)
        count = self->samples.count = 0;
    if (count == 0 || (count < SAMPLES_MAX && self->samples.items[count - 1].commit < newest.commit))
        *VECTOR_PUSH(self->samples) = newest;
    int64_t resolvable = checkpoint_resolvable(&ledger->checkpoint);
    return self->samples.items[0].commit <= kept ? LESSER(self->samples.items[0].resolvable, resolvable) : 0;
}
