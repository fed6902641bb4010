/* How the cores' reports and the relay's barriers move a source's part of the checkpoint.
 * Routes change only at a barrier, when no core has anything of the source in hand. So each report's
 * progress belongs to exactly the spans that its core owns when it is accepted. */
#include "control/feed/task.h"

static bool mark_less(struct log_mark a, struct log_mark b)
{
    return a.clock != b.clock ? a.clock < b.clock : a.position < b.position;
}

static void set_mark(struct shard *self, struct log_mark mark)
{
    shard_source(self)->mark = mark;
    for (uint32_t core = 0; core < self->context->cores->count; core++)
        self->streams[core].log = mark;
}

/* A tick lies above all that the source has stamped, and above all that readers were promised. */
static void apply_tick(struct shard *self, const struct source_state *state)
{
    struct checkpoint *checkpoint = &self->context->ledger->checkpoint;
    struct span spans = source_span(self->id);
    struct timestamp greatest = frontier_greatest_in(checkpoint->spans, spans);
    int64_t wall =
        GREATER(GREATER(state->time, shard_source(self)->mark.clock + 1), checkpoint->resolved + 1);
    wall = GREATER(wall, greatest.wall + (greatest.logical > 0));
    if (checkpoint->start == 0)
        checkpoint->start = checkpoint->cursor.wall != 0 ? checkpoint->cursor.wall : wall - 1;
    if (checkpoint->behind_wall != 0) {
        checkpoint->start = GREATER(GREATER(checkpoint->start, wall - 1), checkpoint->behind_wall + 1);
        checkpoint->behind_wall = 0;
    }
    if (checkpoint->start != checkpoint->cursor.wall)
        wall = GREATER(wall, checkpoint->start + 1);
    shard_source(self)->witness = witness_newer(shard_source(self)->witness, state->witness);
    set_mark(self, (struct log_mark){state->position, wall});
    frontier_track(checkpoint->spans, spans, timestamp_at(wall, 0));
    frontier_forward(checkpoint->spans, spans, timestamp_at(wall, 0));
}

static void close_hole(struct shard *self, bool ticked)
{
    struct checkpoint *checkpoint = &self->context->ledger->checkpoint;
    struct source_checkpoint *source = shard_source(self);
    int64_t end = frontier_greatest_in(checkpoint->spans, source_span(self->id)).wall + !ticked;
    *VECTOR_PUSH(checkpoint->holes) = (struct hole){source->hole_start, end};
    VECTOR_FREE(source->chunks);
}

static void apply_state(struct shard *self, struct source_state *state)
{
    struct ledger *ledger = self->context->ledger;
    struct source_checkpoint *source = shard_source(self);
    if (state->scanning && !source->scanning)
        source->hole_start = shard_high_water(self).wall;
    if (state->ticks) {
        apply_tick(self, state);
        source->begun = true;
        source->dropped = false;
        free(source->gap);
        source->gap = NULL;
        if (self->rescan_owed)
            self->rescan_commit = ledger->checkpoint.commit + 1;
        self->rescan_owed = false;
    }
    source->keeps_no_position = state->keeps_no_position;
    if (source->scanning && !state->scanning)
        close_hole(self, state->ticks);
    source->scanning = state->scanning;
    self->chunks_left = state->chunks_owed;
    self->chunks_total = state->chunks_owed + span_set_size(&source->chunks);

    catalog_free(&ledger->catalogs[self->id]);
    ledger->catalogs[self->id] = (struct catalog){state->catalog, state->tables};
    ledger->catalog_changed[self->id] = true;
    self->scan_begins = state->ticks && state->scanning;
    *state = (struct source_state){0};
}

static void finish_barrier_if_reached(struct shard *self)
{
    struct message *barrier = &self->barrier;
    if (barrier->barrier == 0)
        return;
    for (uint32_t core = 0; core < self->context->cores->count; core++)
        if (self->streams[core].barrier != barrier->barrier)
            return;
    if (barrier->flag)
        apply_state(self, &barrier->state);
    else if (barrier->state.ticks)
        apply_tick(self, &barrier->state);
    if (barrier->reason != BARRIER_IN_CHANGE && (barrier->flag || self->move_asked_ns != 0))
        shard_take_routes(self);
    self->reached = barrier->reason;
    self->awaited_commit = ledger_demand_commit(self->context->ledger);
    message_free(barrier);
}

bool shard_would_spoil_csv(const struct shard *self, const struct message *barrier)
{
    return self->context->ledger->checkpoint.form.format == FORMAT_CSV && shard_source(self)->begun &&
           barrier->flag && barrier->state.ticks && barrier->state.scanning;
}

bool shard_announce_barrier(struct shard *self, struct message *message)
{
    /* A source gets its spans and its first catalog together. */

    if (self->barrier.barrier != 0 || self->awaited_commit != 0 || self->barrier_is_committed ||
        (!shard_source(self)->begun && message->flag != message->state.ticks))
        return false;
    self->barrier = *message;
    *message = (struct message){0};
    finish_barrier_if_reached(self);
    return true;
}

bool shard_continues(const struct shard *self, uint32_t core, const struct stream_progress *progress)
{
    const struct stream_progress *last = &self->streams[core];
    return !last->closed && progress->from_offset == last->to_offset &&
           progress->to_offset >= progress->from_offset && !timestamp_less(progress->through, last->through);
}

void shard_apply_progress(struct shard *self, uint32_t core, const struct stream_progress *progress)
{
    struct ledger *ledger = self->context->ledger;
    struct log_mark known = self->streams[core].log;
    self->rows_received += progress->rows - self->streams[core].rows;
    self->bytes_received += progress->to_offset - progress->from_offset;
    self->streams[core] = *progress;
    /* A tick moves the mark at the control core first, and the streams follow. */
    if (!progress->has_log_mark || mark_less(progress->log, known))
        self->streams[core].log = known;
    VECTOR_EACH (route, self->routes)
        if (route->core == core)
            frontier_forward(ledger->checkpoint.spans, route->span, progress->through);

    struct log_mark least = self->streams[0].log;
    bool all_closed = true;
    for (uint32_t other = 0; other < self->context->cores->count; other++) {
        if (mark_less(self->streams[other].log, least))
            least = self->streams[other].log;
        all_closed &= self->streams[other].closed;
    }
    shard_source(self)->mark = least;
    shard_source(self)->witness = witness_newer(shard_source(self)->witness, progress->witness);
    ledger->changed |= progress->to_offset > progress->from_offset;
    if (all_closed)
        self->awaited_commit = ledger_demand_commit(ledger);
    finish_barrier_if_reached(self);
}

bool shard_apply_chunk(struct shard *self, uint64_t chunk)
{
    struct source_checkpoint *source = shard_source(self);
    struct span number = span_of(chunk, chunk + 1);
    if (!source->scanning || span_set_covers(&source->chunks, number))
        return false;
    if (chunk != 0) {
        span_set_add(&source->chunks, number);
        self->chunks_left -= self->chunks_left > 0;
    }
    self->context->ledger->changed = true;
    return true;
}

void shard_follow(struct shard *self, int64_t wall)
{
    if (self->exhausted && shard_high_water(self).wall < wall)
        apply_tick(self, &(struct source_state){.time = wall, .position = shard_source(self)->mark.position});
}
