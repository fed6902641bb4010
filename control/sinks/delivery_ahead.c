#include "control/sinks/delivery_ahead.h"

struct delivery_ahead {
    struct trail trail;
    struct keeper *keeper;
    const struct sink_fencing *fencing;
    struct destination_host *host;
    struct delivery_board *board;
    struct doorbell *bell;
    bool must_be_safe; /* a source waits for a commit that is not saved */
    int64_t sent_resolved;
};

struct delivery_ahead *delivery_ahead_open(const struct delivery_settings *settings,
                                           struct destination_host *host, struct delivery_board *board)
{
    struct delivery_ahead *self = NEW(struct delivery_ahead);
    *self = (struct delivery_ahead){.keeper = settings->keeper,
                                    .fencing = settings->kind->fencing,
                                    .host = host,
                                    .board = board,
                                    .bell = settings->bell};
    trail_init(&self->trail, self->keeper);
    host->guard = &self->trail.guard;
    host->fence_name = self->keeper->settings.apart.fence_name;
    return self;
}

void delivery_ahead_close(struct delivery_ahead *self)
{
    if (self != NULL)
        trail_free(&self->trail);
    free(self);
}

void delivery_ahead_note_progress(struct delivery_ahead *self)
{
    self->keeper->stuck_ns = self->keeper->settings.steady_ns();
}

void delivery_ahead_begin_round(struct delivery_ahead *self, bool must_be_safe)
{
    self->must_be_safe |= must_be_safe;
    if (self->keeper->stuck_ns == NEVER)
        delivery_ahead_note_progress(self);
}

void delivery_ahead_end_round(struct delivery_ahead *self)
{
    self->keeper->stuck_ns = NEVER;
    board_set_pace(self->board, trail_pace(&self->trail));
}

/* The feed is told last, so that it cannot end without its last resolved message. */
static bool save(struct delivery_ahead *self, struct destination *destination, struct error *error)
{
    struct trail *trail = &self->trail;
    if (!trail_save(trail, &self->host->record, error))
        return false;
    if (trail->resolved > self->sent_resolved) {
        if (!self->fencing->resolve(destination, trail->resolved, error))
            return false;
        self->sent_resolved = trail->resolved;
        board_note_resolved(self->board, self->sent_resolved);
    }
    trail_tell(trail);
    doorbell_ring(self->bell);
    return true;
}

static bool has_rows(const struct spooled_files *files)
{
    VECTOR_EACH (file, *files)
        if (!is_resolved_file(file))
            return true;
    return false;
}

/* One write saves the last round's commit and this one's reach, so a busy feed makes no other. */
bool delivery_ahead_send(struct delivery_ahead *self, struct destination *destination,
                         const struct spooled_files *files, bool is_last, struct error *error)
{
    bool saves_first = has_rows(files);
    if (!self->fencing->prepare(destination, files, error) ||
        (saves_first && !save(self, destination, error)) ||
        (files->count > 0 && !destination->send(destination, files, error)) ||
        !trail_follow(&self->trail, &self->host->record, error))
        return false;
    if (saves_first && !is_last && !self->must_be_safe && !trail_can_spare_write(&self->trail))
        return true;
    if (!save(self, destination, error))
        return false;
    self->must_be_safe = false;
    return !is_last || keeper_leave(self->keeper, error);
}
