/* Limits how many sources scan or catch up at once, so that a fleet that returns together does not swamp the
 * cores. A source has its turn from the start of a session, or of a later scan, until that work is committed.
 */
#include "control/feed/task.h"

/* A source that waits for its database, or can never catch up, must not keep the others waiting. */
#define STALL_MAX_NS (3 * SECOND)
#define CATCH_UP_MAX_NS (60 * SECOND)

void shard_end_turn(struct shard *self)
{
    struct cores *cores = self->context->cores;
    cores->catching_up -= self->has_turn;
    self->has_turn = false;
    for (size_t index = cores->waiting_for_turn.count; index-- > 0;)
        if (cores->waiting_for_turn.items[index] == self)
            VECTOR_REMOVE(cores->waiting_for_turn, index);
    if (cores->waiting_for_turn.count == 0)
        VECTOR_FREE(cores->waiting_for_turn);
    self->waits_for_turn = false;
}

bool shard_take_turn(struct shard *self, int64_t now_ns)
{
    struct cores *cores = self->context->cores;
    if (self->has_turn)
        return true;
    if (!self->waits_for_turn)
        *VECTOR_PUSH(cores->waiting_for_turn) = self;
    self->waits_for_turn = true;
    if (cores->waiting_for_turn.items[0] != self ||
        (cores->catch_ups_max != 0 && cores->catching_up >= cores->catch_ups_max))
        return false;
    shard_end_turn(self);
    cores->catching_up++;
    self->has_turn = true;
    self->turn_began_ns = self->last_row_ns = now_ns;
    return true;
}

int64_t shard_turn_deadline(const struct shard *self)
{
    if (!self->has_turn)
        return NEVER;
    int64_t stalled_ns = self->last_row_ns + STALL_MAX_NS;
    return shard_source(self)->scanning ? stalled_ns
                                        : LESSER(stalled_ns, self->turn_began_ns + CATCH_UP_MAX_NS);
}
