#include "control/feed/task.h"

#include "control/feed/old_relay.h"
#include "drivers/system/log.h"

#define MARK_INTERVAL_MAX_NS (20 * MILLISECOND)
#define SAVED_SLICE_MAX_NS (5 * SECOND)

static struct admission *admission(const struct source_task *self)
{
    return &self->context->cores->admission;
}

void task_init(struct source_task *self, const struct task_context *context, uint32_t id)
{
    *self = (struct source_task){.context = context, .id = id};
    progress_init(&self->progress, context->ledger, id);
    routing_init(&self->routing, context->cores, context->options, id);
    const char *name = task_checkpoint(self)->name;
    self->label = name[0] != '\0' ? text_format("source %s: ", name) : text_copy("");
    self->rescan_owed = options_rescan(context->options, name);
}

static void forget_barrier(struct source_task *self)
{
    source_state_free(&self->session.barrier.state);
    self->session.barrier_state = BARRIER_NONE;
    self->session.awaited_commit = 0;
}

void task_free(struct source_task *self)
{
    link_destroy(self->link);
    forget_barrier(self);
    admission_leave(admission(self), &self->ticket);
    progress_free(&self->progress);
    routing_free(&self->routing);
    traffic_free(&self->traffic);
    text_list_free(&self->table_rescan.topics);
    free(self->label);
}

void task_rewind(struct source_task *self)
{
    self->state = TASK_WAITING;
    forget_barrier(self);
    if (task_is_set_aside(self))
        self->error.kind = ERROR_NONE;
    self->rescan_owed = !task_has_begun_rescan(self);
    self->progress.durable.release_position = checkpoint_release_position(task_checkpoint(self));
}

bool task_is_at_rest(const struct source_task *self)
{
    return self->state == TASK_FINISHED || self->session.barrier_state >= BARRIER_COMMITTING;
}

bool task_is_fenced(const struct source_task *self)
{
    return self->state == TASK_WAITING || (self->state == TASK_FENCING && self->session.awaited_commit != 0);
}

struct source_start task_source_start(const struct source_task *self)
{
    const struct checkpoint *checkpoint = &self->context->ledger->checkpoint;
    const struct source_checkpoint *source = task_checkpoint(self);
    struct source_start start = {
        .feed_id = checkpoint->feed_id,
        .source_id = self->id,
        .settings = self->context->options->source,
        .position = source->mark.position,
        .token = source->mark.token,
        .catalog = task_catalog(self)->driver,
        .chunks = source->chunks,
        .witness = source->witness,
        .has_gap = source->gap != NULL,
        .follows_gap = source->gap != NULL || source->scan_follows_gap,
        .owes_scan = source->begun && source->scanning,
        .failures = self->retries.failures,
        .sink = self->context->options->sink_label,
        .set_aside_digest = aside_tables_digest(&task_catalog(self)->set_aside),
    };
    start.settings.rescan = self->rescan_owed;
    /* Each slice of a scan then waits for a save of its own. */
    if (options_send_ahead(self->context->options) && start.settings.slice_ns != 0)
        start.settings.slice_ns = LESSER(self->context->options->checkpoint_interval_ns, SAVED_SLICE_MAX_NS);
    if (table_rescan_is_owed(&self->table_rescan))
        start.settings.rescanned_topics = self->table_rescan.topics;
    /* A source that joins a feed which is past its cursor starts above the high-water, like any other. */
    bool joins_late = !source->begun && checkpoint->resolved >= checkpoint->cursor.wall;
    start.settings.cursor = joins_late ? (struct timestamp){0} : checkpoint->cursor;
    return start;
}

static void tell(struct source_task *self, struct message message)
{
    message.session = self->session.number;
    if (self->link != NULL)
        link_send(self->link, &message);
}

static void command_cores(const struct source_task *self, enum command_kind kind)
{
    const struct task_context *context = self->context;
    struct command command = {.kind = kind,
                              .feed = context->feed_number,
                              .session = self->session.number,
                              .window = context->cores->window,
                              .text = task_checkpoint(self)->name};
    command.has_secret = kind == COMMAND_OPEN_STREAM && self->link->channel->export_secret != NULL;
    if (command.has_secret)
        self->link->channel->export_secret(self->link->channel, command.session, command.secret);
    cores_command(context->cores, command);
}

static struct assignment assignment_of(const struct source_task *self)
{
    return (struct assignment){self->routing.routes, self->routing.chunk_cores,
                               task_checkpoint(self)->mark.clock};
}

static void start_session(struct source_task *self, int64_t now_ns)
{
    const struct task_context *context = self->context;
    struct source_checkpoint *source = progress_checkpoint(&self->progress);
    INVARIANT(self->state == TASK_WAITING && (source->gap == NULL || self->rescan_owed));
    if (source->gap != NULL) {
        progress_leave_log_behind(&self->progress);
        retries_note_progress(&self->retries);
    }
    /* An older relay gives no witnesses, and the last would hold its log for ever. */
    if (task_has_old_relay(self))
        source->witness = (struct witness){0};
    self->state = TASK_RUNNING;
    self->session = (struct task_session){.number = ++context->cores->last_session,
                                          .started_ns = now_ns,
                                          .released_position = checkpoint_release_position(source)};
    routing_update(&self->routing, &task_catalog(self)->tables);
    self->routing.taken_ns = 0;
    progress_open_streams(&self->progress, context->cores->count);
    command_cores(self, COMMAND_OPEN_STREAM);

    struct session_start start = {
        .source = task_source_start(self),
        .committed = context->ledger->checkpoint.spans,
        .window = context->cores->window,
        .mark_interval_ns = LESSER(context->options->checkpoint_interval_ns / 8, MARK_INTERVAL_MAX_NS),
        .assignment = assignment_of(self),
        .epoch = context->options->is_in_cluster && context->options->is_kept_in_sink
                     ? context->ledger->checkpoint.epoch
                     : 0,
    };
    for (uint32_t core = 0; core < context->cores->count; core++)
        *VECTOR_PUSH(start.cores) = context->cores->handles[core]->endpoint;
    tell(self, (struct message){.kind = MESSAGE_START, .start = start});
    VECTOR_FREE(start.cores);
    /* When its marker comes through, the source has caught up. */
    tell(self, (struct message){.kind = MESSAGE_PROBE});
}

void task_raise(struct source_task *self, int64_t wall)
{
    if (self->state != TASK_RUNNING || self->session.raise_sent >= wall || task_high_water(self).wall >= wall)
        return;
    self->session.raise_sent = wall;
    tell(self, (struct message){.kind = MESSAGE_RAISE, .raise_wall = wall});
}

bool task_would_follow(const struct source_task *self, int64_t wall)
{
    return (self->exhausted || task_rests_at_gap(self)) && task_high_water(self).wall < wall;
}

void task_follow(struct source_task *self, int64_t wall)
{
    const struct log_mark *mark = &task_checkpoint(self)->mark;
    if (task_would_follow(self, wall))
        progress_apply_tick(
            &self->progress,
            &(struct source_state){.time = wall, .position = mark->position, .token = mark->token});
}

void task_move(struct source_task *self, const struct placement *moves, int64_t now_ns)
{
    if (!routing_plan(&self->routing, moves, &task_catalog(self)->tables) || self->state != TASK_RUNNING ||
        self->routing.asked_ns != 0)
        return;
    self->routing.asked_ns = GREATER(now_ns, 1);
    tell(self, (struct message){.kind = MESSAGE_PAUSE});
}

static void go_quiet(struct source_task *self)
{
    admission_leave(admission(self), &self->ticket);
    traffic_go_quiet(&self->traffic);
}

void task_fence(struct source_task *self)
{
    go_quiet(self);
    if (!task_has_session(self))
        return;
    self->state = TASK_FENCING;
    forget_barrier(self);
    command_cores(self, COMMAND_CLOSE_STREAM);
}

void task_attach(struct source_task *self, struct link *link, int64_t now_ns)
{
    task_fail(self, ERROR_TRANSIENT, "another relay took the source over", now_ns);
    link_destroy(self->link);
    self->link = link;
    self->retries.due_ns = self->retries.rescan_ns;
}

static uint64_t release_position(const struct source_task *self)
{
    return self->context->options->is_kept_in_sink ? self->progress.kept_position
                                                   : self->progress.durable.release_position;
}

static bool awaits_safe_commit(const struct source_task *self)
{
    return safe_commit(self->context) < self->needed_commit;
}

void task_close(struct source_task *self, bool drops)
{
    go_quiet(self);
    self->state = self->link != NULL && self->session.number != 0 ? TASK_CLOSING : TASK_CLOSED;
    if (self->state == TASK_CLOSING)
        tell(self, (struct message){.kind = MESSAGE_CLOSE, .close = {release_position(self), drops}});
}

/* Of the fence or the barrier at hand. */
static bool needs_safe_commit(const struct source_task *self)
{
    const struct barrier *barrier = &self->session.barrier;
    return self->state == TASK_FENCING || barrier->has_catalog ||
           (barrier->state.ticks && options_send_ahead(self->context->options));
}

static void await_commit(struct source_task *self)
{
    struct ledger *ledger = self->context->ledger;
    self->session.awaited_commit = ledger_demand_commit(ledger);
    ledger->must_be_safe |= needs_safe_commit(self);
}

static void commit_barrier_if_reached(struct source_task *self)
{
    struct barrier *barrier = &self->session.barrier;
    if (self->session.barrier_state != BARRIER_ANNOUNCED ||
        !progress_streams_have_reached(&self->progress, barrier->number))
        return;
    self->session.barrier_state = BARRIER_COMMITTING;
    await_commit(self);
    if (barrier->has_catalog)
        progress_apply_state(&self->progress, &barrier->state);
    else if (barrier->state.ticks)
        progress_apply_tick(&self->progress, &barrier->state);
    self->session.has_adopted_catalog |= barrier->has_catalog && barrier->state.ticks;
    if (barrier->has_catalog && barrier->state.ticks && self->rescan_owed) {
        self->rescan_owed = false;
        self->rescan_commit = self->session.awaited_commit;
    }
    if (barrier->has_catalog)
        table_rescan_note_catalog(&self->table_rescan, task_catalog(self), barrier->state.ticks,
                                  self->session.awaited_commit);
    if (barrier->reason != BARRIER_IN_CHANGE && (barrier->has_catalog || self->routing.asked_ns != 0))
        routing_update(&self->routing, &task_catalog(self)->tables);
}

static bool begins_scan(const struct barrier *barrier)
{
    return barrier->has_catalog && barrier->state.ticks && barrier->state.scanning;
}

static void take_barrier(struct source_task *self, struct barrier *barrier, int64_t now_ns)
{
    bool has_begun = task_checkpoint(self)->begun;
    const char *refusal = task_format(self)->rescan_refusal;
    if (has_begun && begins_scan(barrier) && refusal != NULL) {
        task_fail(self, ERROR_FATAL, refusal, now_ns);
    } else if (self->session.barrier_state != BARRIER_NONE || barrier->number == 0 ||
               (!has_begun && barrier->has_catalog != barrier->state.ticks)) {
        /* A source gets its spans and its first catalog together. */
        task_fail(self, ERROR_TRANSIENT, "its relay announced a barrier that does not fit its state", now_ns);
    } else {
        self->session.barrier = *barrier;
        self->session.barrier_state = BARRIER_ANNOUNCED;
        *barrier = (struct barrier){0};
        commit_barrier_if_reached(self);
    }
}

void task_apply_stream(struct source_task *self, uint32_t core, const struct stream_progress *stream)
{
    self->traffic.rows_received += stream->rows - self->progress.streams.items[core].rows;
    self->traffic.bytes_received += stream->to_offset - stream->from_offset;
    progress_apply_stream(&self->progress, core, stream, &self->routing.routes);
    if (options_send_ahead(self->context->options))
        progress_widen_reach(&self->progress, stream);
    if (progress_streams_are_closed(&self->progress))
        await_commit(self);
    commit_barrier_if_reached(self);
}

static void take_status(struct source_task *self, const struct relay_status *status, int64_t now_ns)
{
    self->traffic.retransmits += status->retransmits;
    if (self->state != TASK_RUNNING)
        return;
    traffic_take_status(&self->traffic, status, source_span(self->id));
    if (status->rows > 0)
        self->ticket.last_row_ns = now_ns;
}

static void take_message(struct source_task *self, struct message *message, int64_t now_ns)
{
    if (task_has_old_relay(self))
        old_relay_mend_message(message, task_catalog(self));
    if (message->kind == MESSAGE_BARRIER && self->state == TASK_RUNNING) {
        take_barrier(self, &message->barrier, now_ns);
    } else if (message->kind == MESSAGE_FAILED) {
        task_fail(self, message->outcome.kind, message->outcome.text, now_ns);
    } else if (message->kind == MESSAGE_NOTICE) {
        (message->notice.is_warning ? log_warning : log_info)("%s%s%s", self->context->label, self->label,
                                                              message->notice.text);
    } else if (message->kind == MESSAGE_STATUS) {
        take_status(self, &message->status, now_ns);
    } else if (message->kind == MESSAGE_CLOSED && self->state == TASK_CLOSING) {
        self->state = TASK_CLOSED;
        if (message->outcome.kind != ERROR_NONE)
            error_set(&self->error, ERROR_FATAL, "%s%s", self->label, message->outcome.text);
    }
}

static unsigned read_link(struct source_task *self, int64_t now_ns)
{
    unsigned work = 0;
    for (struct message message; self->link != NULL && link_receive(self->link, &message); work++) {
        self->session.silent_seconds = 0;
        self->session.is_silent = false;
        if (message.session == self->session.number)
            take_message(self, &message, now_ns);
        message_free(&message);
    }
    if (self->link == NULL || !self->link->broken)
        return work;
    link_destroy(self->link);
    self->link = NULL;
    task_fail(self, ERROR_TRANSIENT, "the link to its relay broke", now_ns);
    if (self->state == TASK_CLOSING)
        self->state = TASK_CLOSED;
    return work + 1;
}

static bool is_last(const struct barrier *barrier)
{
    return barrier->reason == BARRIER_EXHAUSTED || barrier->reason == BARRIER_END_TIME;
}

static void pass_barrier(struct source_task *self, int64_t now_ns)
{
    const struct barrier *barrier = &self->session.barrier;
    forget_barrier(self);
    self->session.hold_asked = false;
    tell(self, (struct message){.kind = MESSAGE_BARRIER_DONE, .barrier_done = assignment_of(self)});
    routing_note_told(&self->routing, now_ns);
    self->exhausted = barrier->reason == BARRIER_EXHAUSTED;
    if (is_last(barrier)) {
        self->state = TASK_FINISHED;
        go_quiet(self);
    }
    if (is_last(barrier) || barrier->reason == BARRIER_PROBED) {
        self->probed_wall = task_high_water(self).wall;
        self->session.has_caught_up = true;
        self->error.kind = ERROR_NONE;
        retries_note_progress(&self->retries);
    }
    if (self->session.has_caught_up && !task_checkpoint(self)->scanning)
        admission_leave(admission(self), &self->ticket);
}

/* A source can be kept waiting at a barrier: for room in the sink, or for its turn to scan. */
static unsigned keep_flowing(struct source_task *self, int64_t now_ns)
{
    const struct barrier *barrier = &self->session.barrier;
    bool is_held = self->context->is_held;
    if (is_held && !self->session.hold_asked) {
        self->session.hold_asked = true;
        tell(self, (struct message){.kind = MESSAGE_PAUSE});
    }
    if (is_held && self->ticket.is_waiting)
        admission_leave(admission(self), &self->ticket);
    if (self->session.barrier_state != BARRIER_COMMITTED || awaits_safe_commit(self) ||
        (is_held && !is_last(barrier)) ||
        (begins_scan(barrier) && !admission_take_turn(admission(self), &self->ticket, now_ns)))
        return 0;
    pass_barrier(self, now_ns);
    return 1;
}

static unsigned await_session(struct source_task *self, int64_t now_ns, bool may_start)
{
    may_start &=
        self->state == TASK_WAITING && self->error.kind <= ERROR_TRANSIENT && !awaits_safe_commit(self);
    if (may_start)
        task_check_fitness(self, now_ns);
    if (!may_start || self->error.kind > ERROR_TRANSIENT || self->link == NULL ||
        now_ns < self->retries.due_ns) {
        if (self->ticket.is_waiting)
            admission_leave(admission(self), &self->ticket);
        return 0;
    }
    if (!admission_take_turn(admission(self), &self->ticket, now_ns))
        return 0;
    start_session(self, now_ns);
    return 1;
}

static int64_t turn_deadline(const struct source_task *self)
{
    return ticket_deadline(&self->ticket, task_checkpoint(self)->scanning);
}

unsigned task_poll(struct source_task *self, int64_t now_ns, bool may_start)
{
    unsigned work = read_link(self, now_ns);
    if (now_ns >= turn_deadline(self)) {
        admission_leave(admission(self), &self->ticket);
        work++;
    }
    return work + (self->state == TASK_RUNNING ? keep_flowing(self, now_ns)
                                               : await_session(self, now_ns, may_start));
}

int64_t task_prepare_sleep(const struct source_task *self, int64_t now_ns, struct wait_set *set)
{
    if (self->link != NULL)
        link_prepare_sleep(self->link, set);
    bool awaits_retry = self->state == TASK_WAITING && self->retries.due_ns > now_ns;
    return LESSER(turn_deadline(self), awaits_retry ? self->retries.due_ns : NEVER);
}

static void release_log(struct source_task *self)
{
    struct task_session *session = &self->session;
    uint64_t position = release_position(self);
    if (self->state == TASK_RUNNING && position != session->released_position) {
        session->released_position = position;
        tell(self, (struct message){.kind = MESSAGE_RELEASE, .release_position = position});
        self->error.kind = ERROR_NONE;
        /* Each new snapshot moves the position, however far its scan gets. */
        if (!task_checkpoint(self)->scanning)
            retries_note_progress(&self->retries);
    }
}

void task_on_commit_kept(struct source_task *self, uint64_t position)
{
    self->progress.kept_position = position;
    release_log(self);
}

void task_on_commit_done(struct source_task *self)
{
    struct task_session *session = &self->session;
    progress_on_commit_done(&self->progress);
    release_log(self);
    if (session->awaited_commit == 0 || session->awaited_commit > self->context->ledger->durable_commit)
        return;
    if (needs_safe_commit(self))
        self->needed_commit = session->awaited_commit;
    session->awaited_commit = 0;
    if (self->state == TASK_FENCING)
        self->state = TASK_WAITING;
    else if (self->state == TASK_RUNNING)
        session->barrier_state = BARRIER_COMMITTED;
}
