#include "control/feed/task.h"

#include "drivers/system/log.h"
#include "frontier/base/units.h"

#define RETRY_DELAY_MIN_NS (100 * MILLISECOND)
#define RETRY_DELAY_MAX_NS (5 * SECOND)
#define HEALTHY_AFTER_NS (30 * SECOND)
#define REPEATS_MAX 2
#define MARK_INTERVAL_MAX_NS (20 * MILLISECOND)

void shard_init(struct shard *self, const struct shard_context *context, uint32_t id)
{
    struct cores *cores = context->cores;
    *self = (struct shard){.context = context, .id = id};
    const struct source_checkpoint *source = shard_source(self);
    self->label = source->name[0] != '\0' ? text_format("source %s: ", source->name) : text_copy("");
    self->rescan_owed = options_rescan(context->options, source->name);
    self->feed_label = text_copy("");
    self->durable_position = checkpoint_release_position(source);
    self->home_core = placement_home_core(cores->sources_at_home, shard_usable_cores(self), cores->near_port);
    cores->sources_at_home[self->home_core]++;
}

void shard_free(struct shard *self)
{
    self->context->cores->sources_at_home[self->home_core]--;
    link_destroy(self->link);
    message_free(&self->barrier);
    VECTOR_FREE(self->routes);
    VECTOR_FREE(self->moves);
    VECTOR_FREE(self->loads);
    shard_end_turn(self);
    free(self->label);
    free(self->feed_label);
}

void shard_set_label(struct shard *self, const char *feed_name)
{
    free(self->feed_label);
    self->feed_label = text_format("feed %s: ", feed_name);
}

struct timestamp shard_high_water(const struct shard *self)
{
    return frontier_least_in(self->context->ledger->checkpoint.spans, source_span(self->id));
}

struct source_start shard_source_start(const struct shard *self)
{
    const struct ledger *ledger = self->context->ledger;
    struct source_start start = {
        .feed_id = ledger->checkpoint.feed_id,
        .source_id = self->id,
        .settings = self->context->options->source,
        .position = shard_source(self)->mark.position,
        .catalog = ledger->catalogs[self->id].driver,
        .chunks = shard_source(self)->chunks,
        .witness = shard_source(self)->witness,
        .has_gap = shard_source(self)->gap != NULL,
        .failures = self->failures,
        .sink = self->context->options->sink_label,
    };
    start.settings.rescan = self->rescan_owed;
    /* A source that joins a feed which is past its cursor starts above the high-water, like any other. */
    bool joins_late =
        !shard_source(self)->begun && ledger->checkpoint.resolved >= ledger->checkpoint.cursor.wall;
    start.settings.cursor = joins_late ? (struct timestamp){0} : ledger->checkpoint.cursor;
    return start;
}

void shard_tell(struct shard *self, struct message message)
{
    message.session = self->session;
    if (self->link != NULL)
        link_send(self->link, &message);
}

static void command_cores(const struct shard *self, enum command_kind kind)
{
    const struct shard_context *context = self->context;
    struct command command = {.kind = kind,
                              .feed = context->feed_number,
                              .session = self->session,
                              .window = context->cores->window,
                              .text = shard_source(self)->name};
    command.has_secret = kind == COMMAND_OPEN_STREAM && self->link->channel->export_secret != NULL;
    if (command.has_secret)
        self->link->channel->export_secret(self->link->channel, self->session, command.secret);
    cores_command(context->cores, command);
}

/* Nothing of the old log is of use any more, and no RESOLVED may pass until the scan is whole. */
static void leave_log_behind(struct shard *self)
{
    struct source_checkpoint *source = shard_source(self);
    if (!source->scanning)
        source->hole_start = shard_high_water(self).wall;
    source->scanning = true;
    source->witness = (struct witness){0};
    VECTOR_FREE(source->chunks);
    self->failures = 0;
}

static void start_session(struct shard *self, int64_t now_ns)
{
    const struct shard_context *context = self->context;
    struct source_checkpoint *source = shard_source(self);
    if (source->gap != NULL)
        leave_log_behind(self);
    /* An older relay gives no witnesses, and the last would hold its log for ever. */
    if (self->link->version < 2)
        source->witness = (struct witness){0};
    self->state = SHARD_RUNNING;
    self->session = ++context->cores->last_session;
    self->started_ns = now_ns;
    self->raise_sent = 0;
    self->released_position = checkpoint_release_position(source);
    self->has_caught_up = self->hold_asked = self->barrier_is_committed = self->scan_begins = false;
    shard_take_routes(self);
    self->move_taken_ns = 0;
    command_cores(self, COMMAND_OPEN_STREAM);

    struct session_start start = {
        .source = shard_source_start(self),
        .committed = context->ledger->checkpoint.spans,
        .window = context->cores->window,
        .mark_interval_ns = LESSER(context->options->checkpoint_interval_ns / 8, MARK_INTERVAL_MAX_NS),
    };
    for (uint32_t core = 0; core < context->cores->count; core++) {
        self->streams[core] = (struct stream_progress){.log = source->mark};
        *VECTOR_PUSH(start.cores) = context->cores->handles[core]->endpoint;
    }
    shard_tell(self, (struct message){.kind = MESSAGE_START,
                                      .start = start,
                                      .wall = source->mark.clock,
                                      .routes = self->routes,
                                      .chunk_cores = self->chunk_cores,
                                      .flag = source->begun && source->scanning});
    VECTOR_FREE(start.cores);
    /* When its marker comes through, the source has caught up. */
    shard_tell(self, (struct message){.kind = MESSAGE_PROBE});
}

void shard_raise(struct shard *self, int64_t wall)
{
    if (self->state != SHARD_RUNNING || self->raise_sent >= wall || shard_high_water(self).wall >= wall)
        return;
    self->raise_sent = wall;
    shard_tell(self, (struct message){.kind = MESSAGE_RAISE, .wall = wall});
}

static void go_quiet(struct shard *self)
{
    shard_end_turn(self);
    self->loads.count = 0;
    self->rows_per_second = 0;
}

void shard_fence(struct shard *self)
{
    go_quiet(self);
    if (self->state != SHARD_RUNNING && self->state != SHARD_FINISHED)
        return;
    self->state = SHARD_FENCING;
    self->awaited_commit = 0;
    message_free(&self->barrier);
    command_cores(self, COMMAND_CLOSE_STREAM);
}

static void set_error(struct shard *self, enum error_kind kind, const char *text)
{
    struct buffer lines = {0};
    for (const char *line = text; *line != '\0'; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        buffer_printf(&lines, "%s%s%.*s", line == text ? "" : "\n", self->label, (int)length, line);
        line += length;
    }
    error_set(&self->error, kind, "%s", buffer_text(&lines));
    buffer_free(&lines);
}

/* What a failure amounts to, in the light of those before it. */
static enum error_kind judge_failure(struct shard *self, enum error_kind kind, const char *text)
{
    uint64_t hash = bytes_hash(text, strlen(text), 0);
    self->repeats = self->failures > 0 && hash == self->failure_hash ? self->repeats + 1 : 0;
    self->failure_hash = hash;
    self->failures++;
    if (kind != ERROR_REPEATABLE && kind != ERROR_UNREADABLE)
        return kind;
    if (self->repeats < REPEATS_MAX)
        return ERROR_TRANSIENT;
    return kind == ERROR_UNREADABLE && self->rescan_owed ? ERROR_GAP : ERROR_FATAL;
}

void shard_fail(struct shard *self, enum error_kind kind, const char *text, int64_t now_ns)
{
    if (self->state != SHARD_RUNNING && self->state != SHARD_FINISHED)
        return;
    shard_fence(self);
    kind = judge_failure(self, kind, text);
    struct source_checkpoint *source = shard_source(self);
    if (kind == ERROR_SINK_BEHIND) {
        self->sink_is_behind = true;
        error_set(&self->error, ERROR_TRANSIENT, "%s", text);
        return;
    }
    /* The fence's commit stores it. */
    if (kind == ERROR_GAP && source->begun && source->gap == NULL) {
        checkpoint_note_gap(source, text);
        if (self->rescan_owed) {
            log_info("%s%sthe rescan leaves the old log behind: %.*s", self->feed_label, self->label,
                     (int)strcspn(text, ";"), text);
            return;
        }
    }
    set_error(self, kind == ERROR_TRANSIENT ? ERROR_TRANSIENT : ERROR_FATAL, text);
    if (kind != ERROR_TRANSIENT)
        return;
    bool was_healthy = now_ns - self->started_ns > HEALTHY_AFTER_NS;
    self->retry_delay_ns =
        CLAMPED(was_healthy ? 0 : 2 * self->retry_delay_ns, RETRY_DELAY_MIN_NS, RETRY_DELAY_MAX_NS);
    self->retry_at_ns = now_ns + self->retry_delay_ns;
    self->retries++;
    char delay[UNITS_TEXT_SIZE];
    log_warning("%s%s (trying again in %s)", self->feed_label, self->error.text,
                format_duration(self->retry_delay_ns, delay));
}

void shard_attach(struct shard *self, struct link *link, int64_t now_ns)
{
    shard_fail(self, ERROR_TRANSIENT, "another relay took the source over", now_ns);
    link_destroy(self->link);
    self->link = link;
    self->retry_at_ns = 0;
}

void shard_close(struct shard *self, bool drop)
{
    go_quiet(self);
    self->state = self->link != NULL && self->session != 0 ? SHARD_CLOSING : SHARD_CLOSED;
    if (self->state == SHARD_CLOSING)
        shard_tell(self,
                   (struct message){.kind = MESSAGE_CLOSE, .position = self->durable_position, .flag = drop});
}

static uint64_t per_second(uint64_t count, int64_t duration_ns)
{
    double rate = (double)count * (double)SECOND / (double)GREATER(duration_ns, MILLISECOND);
    return (uint64_t)LESSER(rate + 0.5, 1e15);
}

static void take_status(struct shard *self, struct message *status, int64_t now_ns)
{
    self->retransmits += status->retransmits;
    if (self->state != SHARD_RUNNING)
        return;
    self->retained_bytes = status->retained_bytes;
    self->rows_per_second = per_second(status->rows, status->wall);
    if (status->rows > 0)
        self->last_row_ns = now_ns;
    self->loads.count = 0;
    VECTOR_EACH (load, status->loads)
        if (load->key >= source_span(self->id).start && load->key < source_span(self->id).end &&
            (self->loads.count == 0 || load->key > self->loads.items[self->loads.count - 1].key))
            *VECTOR_PUSH(self->loads) = (struct range_load){load->key, per_second(load->rows, status->wall),
                                                            per_second(load->bytes, status->wall)};
}

static void take_message(struct shard *self, struct message *message, int64_t now_ns)
{
    if (message->kind == MESSAGE_BARRIER && self->state == SHARD_RUNNING) {
        if (shard_would_spoil_csv(self, message))
            shard_fail(
                self, ERROR_FATAL,
                "this CSV export has lost its snapshot, and CSV cannot say which rows have changed since; "
                "release the source (`tidemark drop`, or `feed cancel`), and export to an empty sink",
                now_ns);
        else if (!shard_announce_barrier(self, message))
            shard_fail(self, ERROR_TRANSIENT, "its relay announced a barrier that does not fit its state",
                       now_ns);
    } else if (message->kind == MESSAGE_FAILED) {
        shard_fail(self, message->failure, message->text, now_ns);
    } else if (message->kind == MESSAGE_NOTICE) {
        (message->flag ? log_warning : log_info)("%s%s%s", self->feed_label, self->label, message->text);
    } else if (message->kind == MESSAGE_STATUS) {
        take_status(self, message, now_ns);
    } else if (message->kind == MESSAGE_CLOSED && self->state == SHARD_CLOSING) {
        self->state = SHARD_CLOSED;
        if (message->failure != ERROR_NONE)
            error_set(&self->error, ERROR_FATAL, "%s%s", self->label, message->text);
    }
}

static bool is_last_barrier(const struct shard *self)
{
    return self->reached == BARRIER_EXHAUSTED || self->reached == BARRIER_END_TIME;
}

static void pass_barrier(struct shard *self, int64_t now_ns)
{
    self->barrier_is_committed = self->scan_begins = self->hold_asked = false;
    shard_tell(self, (struct message){.kind = MESSAGE_BARRIER_DONE,
                                      .wall = shard_source(self)->mark.clock,
                                      .routes = self->routes,
                                      .chunk_cores = self->chunk_cores});
    if (self->move_taken_ns != 0) {
        self->move_pause_ns = now_ns - self->move_taken_ns;
        self->move_taken_ns = 0;
        self->moves_made++;
    }
    self->exhausted = self->reached == BARRIER_EXHAUSTED;
    if (is_last_barrier(self)) {
        self->state = SHARD_FINISHED;
        go_quiet(self);
    }
    if (is_last_barrier(self) || self->reached == BARRIER_PROBED) {
        self->probed_wall = shard_high_water(self).wall;
        self->has_caught_up = true;
        self->failures = 0;
        self->error.kind = ERROR_NONE;
    }
    if (self->has_caught_up && !shard_source(self)->scanning)
        shard_end_turn(self);
}

/* A source can be kept waiting at a barrier: for room in the sink, or for its turn to scan. */
static unsigned keep_flowing(struct shard *self, int64_t now_ns)
{
    bool is_held = self->context->is_held;
    if (is_held && !self->hold_asked) {
        self->hold_asked = true;
        shard_tell(self, (struct message){.kind = MESSAGE_PAUSE});
    }
    if (is_held && self->waits_for_turn)
        shard_end_turn(self);
    if (!self->barrier_is_committed || (is_held && !is_last_barrier(self)) ||
        (self->scan_begins && !shard_take_turn(self, now_ns)))
        return 0;
    pass_barrier(self, now_ns);
    return 1;
}

static void check_gap(struct shard *self)
{
    const char *gap = shard_source(self)->gap;
    if (gap == NULL || self->error.kind == ERROR_FATAL)
        return;
    if (!self->rescan_owed)
        set_error(self, ERROR_FATAL, gap);
    else if (self->link != NULL && self->link->version < 2)
        set_error(
            self, ERROR_FATAL,
            "its relay is too old to go on after a stored gap; upgrade that relay, and resume the feed");
}

unsigned shard_poll(struct shard *self, int64_t now_ns, bool may_start)
{
    unsigned work = 0;
    for (struct message message; self->link != NULL && link_receive(self->link, &message); work++) {
        if (message.session == self->session)
            take_message(self, &message, now_ns);
        message_free(&message);
    }
    if (self->link != NULL && self->link->broken) {
        link_destroy(self->link);
        self->link = NULL;
        shard_fail(self, ERROR_TRANSIENT, "the link to its relay broke", now_ns);
        if (self->state == SHARD_CLOSING)
            self->state = SHARD_CLOSED;
        work++;
    }
    if (now_ns >= shard_turn_deadline(self)) {
        shard_end_turn(self);
        work++;
    }
    if (self->state == SHARD_RUNNING)
        return work + keep_flowing(self, now_ns);
    if (may_start && self->state == SHARD_WAITING)
        check_gap(self);
    if (!may_start || self->state != SHARD_WAITING || self->link == NULL || now_ns < self->retry_at_ns ||
        self->error.kind == ERROR_FATAL) {
        if (self->waits_for_turn)
            shard_end_turn(self);
    } else if (shard_take_turn(self, now_ns)) {
        start_session(self, now_ns);
        work++;
    }
    return work;
}

void shard_on_commit_begun(struct shard *self)
{
    int64_t wall = shard_high_water(self).wall;
    self->committing_wall = wall != NEVER ? wall : 0;
    self->committing_position = checkpoint_release_position(shard_source(self));
}

void shard_on_commit_done(struct shard *self)
{
    self->published_from_wall = self->committing_wall > self->durable_wall ? self->durable_wall : 0;
    self->durable_wall = self->committing_wall;
    self->durable_position = self->committing_position;
    if (self->state == SHARD_RUNNING && self->durable_position != self->released_position) {
        self->released_position = self->durable_position;
        shard_tell(self, (struct message){.kind = MESSAGE_RELEASE, .position = self->durable_position});
        self->error.kind = ERROR_NONE;
        /* Each new snapshot moves the position, however far its scan gets. */
        if (!shard_source(self)->scanning)
            self->failures = 0;
    }
    if (self->awaited_commit == 0 || self->awaited_commit > self->context->ledger->durable_commit)
        return;
    self->awaited_commit = 0;
    if (self->state == SHARD_FENCING)
        self->state = SHARD_WAITING;
    self->barrier_is_committed = self->state == SHARD_RUNNING;
}
