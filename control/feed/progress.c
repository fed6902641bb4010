#include "control/feed/progress.h"

void progress_init(struct source_progress *self, struct ledger *ledger, uint32_t source)
{
    *self = (struct source_progress){.ledger = ledger, .source = source};
    self->durable.release_position = checkpoint_release_position(progress_checkpoint(self));
}

static void forget_streams(struct source_progress *self)
{
    VECTOR_EACH (stream, self->streams)
        log_mark_free(&stream->log);
    VECTOR_FREE(self->streams);
}

void progress_free(struct source_progress *self)
{
    forget_streams(self);
    VECTOR_FREE(self->outline);
}

struct timestamp progress_high_water(const struct source_progress *self)
{
    return frontier_least_in(self->ledger->checkpoint.spans, source_span(self->source));
}

static struct timestamp newest(const struct source_progress *self)
{
    return frontier_greatest_in(self->ledger->checkpoint.spans, source_span(self->source));
}

void progress_leave_log_behind(struct source_progress *self)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    if (!source->scanning)
        source->hole_start = progress_high_water(self).wall;
    source->scanning = true;
    source->witness = (struct witness){0};
    VECTOR_FREE(source->chunks);
}

void progress_open_streams(struct source_progress *self, uint32_t cores)
{
    forget_streams(self);
    progress_checkpoint(self)->reach = (struct log_reach){0};
    while (self->streams.count < cores)
        log_mark_assign(&VECTOR_PUSH(self->streams)->log, &progress_checkpoint(self)->mark);
}

bool progress_streams_are_closed(const struct source_progress *self)
{
    VECTOR_EACH (stream, self->streams)
        if (!stream->closed)
            return false;
    return true;
}

bool progress_streams_have_reached(const struct source_progress *self, uint32_t barrier)
{
    VECTOR_EACH (stream, self->streams)
        if (stream->barrier != barrier)
            return false;
    return true;
}

bool progress_continues(const struct source_progress *self, uint32_t core,
                        const struct stream_progress *stream)
{
    const struct stream_progress *last = &self->streams.items[core];
    return !last->closed && stream->from_offset == last->to_offset &&
           stream->to_offset >= stream->from_offset && !timestamp_less(stream->through, last->through);
}

void progress_widen_bounds(const struct source_progress *self, uint32_t core,
                           const struct stream_progress *stream, struct time_bounds *bounds)
{
    if (stream->rows == self->streams.items[core].rows)
        return;
    bounds->oldest_wall = LESSER(bounds->oldest_wall, progress_high_water(self).wall);
    bounds->newest_wall = GREATER(bounds->newest_wall, stream->through.wall);
}

static bool mark_less(const struct log_mark *a, const struct log_mark *b)
{
    return a->clock != b->clock ? a->clock < b->clock : a->position < b->position;
}

void progress_apply_stream(struct source_progress *self, uint32_t core, const struct stream_progress *stream,
                           const struct placement *routes)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    struct stream_progress *last = &self->streams.items[core];
    struct log_mark mark = last->log;
    /* A tick moves the mark at the control core first, and the streams follow. */
    if (stream->has_log_mark && !mark_less(&stream->log, &mark))
        log_mark_assign(&mark, &stream->log);
    *last = *stream;
    last->log = mark;
    VECTOR_EACH (route, *routes)
        if (route->core == core)
            frontier_forward(self->ledger->checkpoint.spans, route->span, stream->through);

    const struct log_mark *least = &last->log;
    VECTOR_EACH (other, self->streams)
        if (mark_less(&other->log, least))
            least = &other->log;
    INVARIANT(!mark_less(least, &source->mark));
    log_mark_assign(&source->mark, least);
    source->witness = witness_newer(source->witness, stream->witness);
    self->ledger->changed |= stream->to_offset > stream->from_offset;
}

void progress_widen_reach(struct source_progress *self, const struct stream_progress *stream)
{
    struct log_reach *reach = &progress_checkpoint(self)->reach;
    if (timestamp_less(reach->through, stream->through))
        reach->through = stream->through;
    reach->witness = witness_newer(reach->witness, stream->witness);
}

bool progress_apply_chunk(struct source_progress *self, uint64_t chunk)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    struct span number = span_of(chunk, chunk + 1);
    if (!source->scanning || span_set_covers(&source->chunks, number))
        return false;
    if (chunk != 0) {
        span_set_add(&source->chunks, number);
        self->chunks_left -= self->chunks_left > 0;
    }
    self->ledger->changed = true;
    return true;
}

/* The first tick of a feed, or of one whose sink went back in time, also decides where its files' names
 * start. */
static int64_t choose_wall(const struct source_progress *self, int64_t time)
{
    struct checkpoint *checkpoint = &self->ledger->checkpoint;
    struct timestamp greatest = newest(self);
    int64_t wall =
        GREATER(GREATER(time, progress_checkpoint(self)->mark.clock + 1), checkpoint->resolved + 1);
    wall = GREATER(wall, greatest.wall + (greatest.logical > 0));
    if (progress_high_water(self).wall == NEVER)
        wall = GREATER(wall, checkpoint->complete + 1);
    if (checkpoint->start == 0)
        checkpoint->start = checkpoint->cursor.wall != 0 ? checkpoint->cursor.wall : wall - 1;
    if (checkpoint->behind_wall != 0) {
        checkpoint->start = GREATER(GREATER(checkpoint->start, wall - 1), checkpoint->behind_wall + 1);
        checkpoint->behind_wall = 0;
    }
    return checkpoint->start != checkpoint->cursor.wall ? GREATER(wall, checkpoint->start + 1) : wall;
}

void progress_apply_tick(struct source_progress *self, const struct source_state *state)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    struct frontier *spans = self->ledger->checkpoint.spans;
    struct log_mark mark = {state->position, choose_wall(self, state->time), state->token};
    VECTOR_EACH (stream, self->streams)
        log_mark_assign(&stream->log, &mark);
    log_mark_assign(&source->mark, &mark);
    source->witness = witness_newer(source->witness, state->witness);
    frontier_track(spans, source_span(self->source), timestamp_at(mark.clock, 0));
    frontier_forward(spans, source_span(self->source), timestamp_at(mark.clock, 0));
}

static void close_hole(struct source_progress *self, bool has_ticked)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    *VECTOR_PUSH(self->ledger->checkpoint.holes) =
        (struct hole){source->hole_start, newest(self).wall + !has_ticked};
    VECTOR_FREE(source->chunks);
}

/* A source that does not say which tables it lacks may lack any. */
static void update_table_holes(struct source_progress *self, const struct source_state *state,
                               bool lacked_all, int64_t complete_wall)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    struct span every_id = span_of(0, TABLES_MAX + 1);
    struct span_set all = {&every_id, 1};
    struct span_set incomplete = {0};
    if (lacked_all)
        table_holes_update(&source->table_holes, &all, source->hole_start, NEVER);
    if (state->scanning) {
        VECTOR_COPY(incomplete, *(state->names_incomplete ? &state->incomplete : &all));
        /* This stands for tables that have no id yet, and keeps a hole open. */
        span_set_add(&incomplete, span_of(TABLES_MAX, TABLES_MAX + 1));
    }
    table_holes_update(&source->table_holes, &incomplete, complete_wall, newest(self).wall + !state->ticks);
    VECTOR_FREE(incomplete);
}

void progress_apply_state(struct source_progress *self, struct source_state *state)
{
    struct source_checkpoint *source = progress_checkpoint(self);
    bool lacked_all = checkpoint_lacks_whole_source(source);
    int64_t complete_wall = progress_high_water(self).wall;
    if (state->scanning && !source->scanning)
        source->hole_start = complete_wall;
    source->scan_follows_gap = state->scanning && (source->scan_follows_gap || source->gap != NULL);
    if (state->ticks) {
        progress_apply_tick(self, state);
        source->begun = true;
        source->dropped = false;
        free(source->gap);
        source->gap = NULL;
    }
    if (source->scanning && !state->scanning)
        close_hole(self, state->ticks);
    update_table_holes(self, state, lacked_all, complete_wall);
    source->scanning = state->scanning;
    source->keeps_no_position = state->keeps_no_position;
    self->chunks_left = state->chunks_owed;
    self->chunks_total = state->chunks_owed + span_set_size(&source->chunks);
    VECTOR_FREE(self->outline);
    self->outline = state->outline;
    state->outline = (struct scan_outline){0};
    if (state->has_layouts)
        ledger_add_layouts(self->ledger, source, buffer_slice(&state->layouts));
    ledger_set_catalog(self->ledger, self->source,
                       (struct catalog){state->catalog, state->tables, state->set_aside});
    state->set_aside = (struct aside_tables){0};
    state->catalog = (struct buffer){0};
    state->tables = (struct table_summaries){0};
}

void progress_on_commit_begun(struct source_progress *self)
{
    int64_t wall = progress_high_water(self).wall;
    self->committing =
        (struct milestone){checkpoint_release_position(progress_checkpoint(self)), wall != NEVER ? wall : 0};
}

void progress_on_commit_done(struct source_progress *self)
{
    self->published_from_wall = self->committing.wall > self->durable.wall ? self->durable.wall : 0;
    self->durable = self->committing;
}
