#include "control/feed/traffic.h"

static uint64_t per_second(uint64_t count, int64_t duration_ns)
{
    double rate = (double)count * (double)SECOND / (double)GREATER(duration_ns, MILLISECOND);
    return (uint64_t)LESSER(rate + 0.5, 1e15);
}

void traffic_take_status(struct traffic *self, const struct relay_status *status, struct span spans)
{
    /* A session says 0 until it has reached its database. */
    if (status->retained_bytes != 0)
        self->retained_bytes = status->retained_bytes;
    self->is_retained_new |= status->retained_bytes != 0;
    self->gauges = status->gauges;
    self->has_new_hash_key |= status->hash_key_mark != self->hash_key_mark;
    self->hash_key_mark = status->hash_key_mark;
    self->awaits_transactions = status->awaits_transactions;
    self->rows_per_second = per_second(status->rows, status->period_ns);
    self->loads.count = 0;
    VECTOR_EACH (load, status->loads)
        if (load->key >= spans.start && load->key < spans.end &&
            (self->loads.count == 0 || load->key > self->loads.items[self->loads.count - 1].key))
            *VECTOR_PUSH(self->loads) =
                (struct range_load){load->key, per_second(load->rows, status->period_ns),
                                    per_second(load->bytes, status->period_ns)};
}

void traffic_go_quiet(struct traffic *self)
{
    self->loads.count = 0;
    self->rows_per_second = 0;
    self->awaits_transactions = false;
}

void traffic_free(struct traffic *self)
{
    VECTOR_FREE(self->loads);
}
