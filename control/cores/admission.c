#include "control/cores/admission.h"

#include "frontier/base/timestamp.h"

/* A source that waits for its database, or can never catch up, must not keep the others waiting. */
#define STALL_MAX_NS (3 * SECOND)
#define CATCH_UP_MAX_NS (60 * SECOND)

void admission_leave(struct admission *self, struct ticket *ticket)
{
    self->turns -= ticket->has_turn;
    for (size_t index = ticket->is_waiting ? self->queue.count : 0; index-- > 0;)
        if (self->queue.items[index] == ticket)
            VECTOR_REMOVE(self->queue, index);
    if (self->queue.count == 0)
        VECTOR_FREE(self->queue);
    ticket->has_turn = ticket->is_waiting = false;
}

bool admission_take_turn(struct admission *self, struct ticket *ticket, int64_t now_ns)
{
    if (ticket->has_turn)
        return true;
    if (!ticket->is_waiting)
        *VECTOR_PUSH(self->queue) = ticket;
    ticket->is_waiting = true;
    if (self->queue.items[0] != ticket || (self->turns_max != 0 && self->turns >= self->turns_max))
        return false;
    admission_leave(self, ticket);
    self->turns++;
    *ticket = (struct ticket){.has_turn = true, .began_ns = now_ns, .last_row_ns = now_ns};
    return true;
}

int64_t ticket_deadline(const struct ticket *ticket, bool is_scanning)
{
    if (!ticket->has_turn)
        return NEVER;
    int64_t stalled_ns = ticket->last_row_ns + STALL_MAX_NS;
    return is_scanning ? stalled_ns : LESSER(stalled_ns, ticket->began_ns + CATCH_UP_MAX_NS);
}
