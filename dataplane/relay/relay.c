#include "dataplane/relay/relay.h"

#include "dataplane/relay/review.h"
#include "dataplane/relay/router.h"
#include "drivers/system/clock.h"
#include "frontier/placement/balancer.h"

#define EVENTS_PER_TURN 512
#define LINK_INTERVAL_NS \
    (500 * MICROSECOND) /* reading the link is a system call, so a busy relay spaces them */
#define STATUS_INTERVAL_NS BALANCE_ROUND_NS
#define QUIET_STATUS_INTERVAL_NS SECOND
#define QUIET_ROWS_MAX 16 /* from one status to the next */
/* A quiet relay's status goes out this much early or late, if it is awake then anyway. */
#define STATUS_LEEWAY_NS (200 * MILLISECOND)
#define PORT_RETRY_NS (100 * MICROSECOND)

struct relay {
    struct source_host host;
    const struct source_driver *driver;
    const char *url;
    struct link *link;
    struct port_queue *queue;
    struct relay_privacy privacy;
    struct relay_gate gate;

    struct message start; /* of the current or last session */
    struct source *source;
    struct concealer *concealer; /* NULL without column rules */
    struct router *router;
    struct message interruption; /* one that is for no running session, kept until the driver has returned */
    bool interrupted;
    bool probe_asked;
    bool pause_asked;
    int64_t raise_to;
    uint64_t releasable;
    uint64_t released;
    const struct error *failure; /* told once all before it is committed */
    bool source_is_idle;
    bool port_is_full;
    int64_t next_link_ns;
    int64_t next_mark_ns;
    int64_t next_status_ns;
    int64_t status_leeway_ns;
    int64_t last_status_ns;
};

static void tell(struct relay *self, struct message message)
{
    message.session = self->start.session;
    link_send(self->link, &message);
}

/* This also runs inside a driver's wait, so it leaves the source alone. */
static void note_message(struct relay *self, struct message *message)
{
    if (message->kind == MESSAGE_START || message->kind == MESSAGE_CLOSE || message->kind == MESSAGE_DROP ||
        message->kind == MESSAGE_REVIEW || message->kind == MESSAGE_MEASURE) {
        self->interruption = *message;
        self->interrupted = true;
        return;
    }
    if (self->router != NULL && message->session == self->start.session) {
        self->probe_asked |= message->kind == MESSAGE_PROBE;
        self->pause_asked |= message->kind == MESSAGE_PAUSE;
        if (message->kind == MESSAGE_RAISE)
            self->raise_to = message->raise_wall;
        if (message->kind == MESSAGE_RELEASE)
            self->releasable = message->release_position;
        if (message->kind == MESSAGE_BARRIER_DONE &&
            !router_pass_barrier(self->router, &message->barrier_done))
            self->link->broken = true;
    }
    message_free(message);
}

static unsigned read_link(struct relay *self)
{
    unsigned messages = 0;
    for (struct message message; !self->interrupted && link_receive(self->link, &message); messages++)
        note_message(self, &message);
    return messages;
}

static unsigned receive_acks(struct relay *self, int64_t now_ns)
{
    struct datagram datagrams[PORT_BURST];
    unsigned count = self->queue->receive(self->queue, datagrams);
    for (unsigned index = 0; index < count && self->router != NULL; index++)
        outbox_take_ack(&self->router->outbox, &datagrams[index], now_ns);
    return count;
}

static unsigned transmit(struct relay *self, int64_t now_ns, bool push)
{
    const struct outbox *outbox = &self->router->outbox;
    unsigned packets = 0;
    for (unsigned core = 0; core < outbox->cores; core++)
        packets += sender_transmit(&outbox->senders[core], self->queue, now_ns, push);
    self->port_is_full = !self->queue->flush(self->queue) || self->queue->prepare(self->queue) == NULL;
    return packets;
}

static void tell_status(struct relay *self, int64_t now_ns)
{
    struct router *router = self->router;
    const struct source *source = self->source != NULL ? self->source : &(struct source){0};
    struct range_loads loads = load_meter_take(&router->meter);
    tell(self, (struct message){.kind = MESSAGE_STATUS,
                                .status = {.retained_bytes = source->retained_bytes,
                                           .rows = router->rows,
                                           .retransmits = outbox_take_retransmits(&router->outbox),
                                           .loads = loads,
                                           .gauges = source->gauges,
                                           .awaits_transactions = source->awaits_transactions,
                                           .hash_key_mark = self->start.start.source.hash_key_mark,
                                           .period_ns = now_ns - self->last_status_ns}});
    bool is_quiet = router->rows <= QUIET_ROWS_MAX && self->source_is_idle;
    self->last_status_ns = now_ns;
    self->next_status_ns = now_ns + (is_quiet ? QUIET_STATUS_INTERVAL_NS : STATUS_INTERVAL_NS);
    self->status_leeway_ns = is_quiet ? STATUS_LEEWAY_NS : 0;
    router->rows = 0;
    VECTOR_FREE(loads);
}

/* A status goes out here too, since a relay that says nothing loses its source. */
static bool host_keep_waiting(struct source_host *host)
{
    struct relay *self = (struct relay *)host;
    read_link(self);
    if (self->router != NULL) {
        int64_t now_ns = clock_steady_ns();
        receive_acks(self, now_ns);
        transmit(self, now_ns, true);
        if (now_ns >= self->next_status_ns)
            tell_status(self, now_ns);
    }
    return !self->interrupted && !self->link->broken;
}

static void host_notice(struct source_host *host, bool warning, const char *text)
{
    tell((struct relay *)host, (struct message){.kind = MESSAGE_NOTICE, .notice = {warning, (char *)text}});
}

static void end_session(struct relay *self)
{
    router_destroy(self->router);
    self->router = NULL;
    concealer_destroy(self->concealer);
    self->concealer = NULL;
    if (self->source != NULL)
        self->source->close(self->source);
    self->source = NULL;
    self->failure = NULL;
}

static void open_source(struct relay *self)
{
    struct source_start *start = &self->start.start.source;
    struct error *error = &self->router->error;
    uint64_t epoch = self->start.start.epoch;
    if (epoch != 0 && self->gate.admit != NULL &&
        !self->gate.admit(self->gate.context, start->feed_id, epoch))
        error_set(error, ERROR_TRANSIENT, "its relay serves a later writer of this feed");
    else if (review_options(&start->settings, error))
        self->concealer = concealer_open(&self->privacy, self->driver, start, error);
    if (error->kind != ERROR_NONE)
        self->failure = error;
    self->source = self->driver->open(self->url, start, &self->host);
}

static void start_session(struct relay *self, struct message start)
{
    end_session(self);
    message_free(&self->start);
    self->start = start;
    self->start.start.source.clock = start.start.assignment.clock;
    self->start.start.source.newest_wall =
        frontier_greatest_in(start.start.committed, source_span(start.start.source.source_id)).wall;
    self->probe_asked = self->pause_asked = self->source_is_idle = false;
    self->raise_to = 0;
    self->released = self->releasable = start.start.source.position;
    self->router = router_create(self->link, &self->start, self->queue->payload_max);
    if (self->router == NULL) {
        self->link->broken = true;
        return;
    }
    open_source(self);
}

static void close_session(struct relay *self, struct message *close)
{
    if (self->source != NULL && close->kind == MESSAGE_CLOSE && close->session == self->start.session)
        self->source->release(self->source, close->close.position);
    end_session(self);
    struct error error = {0};
    if (close->kind == MESSAGE_DROP)
        self->driver->drop(self->url, &close->drop, &self->host, &error);
    else if (close->close.drops && self->start.session != 0)
        self->driver->drop(self->url, &self->start.start.source, &self->host, &error);
    link_send(self->link, &(struct message){.kind = MESSAGE_CLOSED,
                                            .session = close->session,
                                            .outcome = {error.kind, error.text}});
    message_free(close);
}

static void take_review(struct relay *self, struct message *review)
{
    review_answer(self->driver, self->url, &self->privacy, &review->review, &self->host, self->link);
    message_free(review);
}

static void measure_log(struct relay *self, struct message *request)
{
    end_session(self);
    struct error error = {0};
    struct message answer = {.kind = MESSAGE_STATUS};
    if (self->driver->measure != NULL &&
        !self->driver->measure(self->url, &request->drop, &self->host, &answer.status.retained_bytes, &error))
        answer = (struct message){.kind = MESSAGE_FAILED, .outcome = {ERROR_TRANSIENT, error.text}};
    link_send(self->link, &answer);
    message_free(request);
}

static unsigned obey_control(struct relay *self, int64_t now_ns)
{
    unsigned work = 0;
    if (now_ns >= self->next_link_ns) {
        self->next_link_ns = now_ns + LINK_INTERVAL_NS;
        work = read_link(self);
    }
    if (self->interrupted) {
        struct message message = self->interruption;
        self->interrupted = false;
        if (message.kind == MESSAGE_START)
            start_session(self, message);
        else if (message.kind == MESSAGE_REVIEW)
            take_review(self, &message);
        else if (message.kind == MESSAGE_MEASURE)
            measure_log(self, &message);
        else
            close_session(self, &message);
        work++;
    }
    return work;
}

static void tend_source(struct relay *self, int64_t now_ns)
{
    struct source *source = self->source;
    if (self->releasable != self->released)
        source->release(source, self->released = self->releasable);
    if (self->probe_asked)
        source->probe(source);
    self->probe_asked = false;
    source->tend(source, now_ns);
    if (now_ns >= self->next_status_ns - self->status_leeway_ns)
        tell_status(self, now_ns);
}

static bool wants_events(const struct relay *self)
{
    return outbox_is_clear(&self->router->outbox) && !self->router->finished && self->failure == NULL;
}

static void put_what_is_owed(struct relay *self, int64_t now_ns)
{
    struct router *router = self->router;
    if (self->pause_asked) {
        self->pause_asked = false;
        router_put_barrier(router, BARRIER_ORDER);
    } else if (router->mark_owed && now_ns >= self->next_mark_ns) {
        self->next_mark_ns = now_ns + self->start.start.mark_interval_ns;
        router_put_mark(router);
    }
}

static inline bool pass_on(struct relay *self, enum source_event_kind kind, const struct source_event *event)
{
    if (UNLIKELY(self->concealer != NULL))
        event = concealer_take(self->concealer, kind, event, &self->router->error);
    return event != NULL && router_take(self->router, kind, event);
}

static unsigned pump_source(struct relay *self, int64_t now_ns)
{
    if (wants_events(self))
        put_what_is_owed(self, now_ns);
    struct source_event event = {0};
    unsigned events = 0;
    for (self->source_is_idle = false; events < EVENTS_PER_TURN && wants_events(self); events++) {
        if (UNLIKELY(self->raise_to != 0) && router_raise(self->router, self->raise_to)) {
            self->raise_to = 0;
            continue;
        }
        enum source_event_kind kind = self->source->next(self->source, now_ns, &event);
        if (kind == EVENT_NONE) {
            self->source_is_idle = true;
            break;
        }
        if (UNLIKELY(kind == EVENT_ERROR || !pass_on(self, kind, &event))) {
            self->failure = kind == EVENT_ERROR ? &self->source->error : &self->router->error;
            router_put_barrier(self->router, BARRIER_ORDER);
        }
    }
    return events;
}

unsigned relay_poll(struct relay *self, int64_t now_ns)
{
    unsigned work = obey_control(self, now_ns) + receive_acks(self, now_ns);
    if (self->source == NULL)
        return work;
    struct outbox *outbox = &self->router->outbox;
    bool is_cut_off = !outbox_check_paths(outbox, &self->router->error);
    if (is_cut_off)
        self->failure = &self->router->error;
    if (is_cut_off || (self->failure != NULL && outbox_is_clear(outbox))) {
        tell(self, (struct message){.kind = MESSAGE_FAILED,
                                    .outcome = {self->failure->kind, (char *)self->failure->text}});
        end_session(self);
        return work + 1;
    }
    tend_source(self, now_ns);
    work += outbox_drain(outbox);
    bool marks_now = self->router->mark_owed && now_ns >= self->next_mark_ns;
    unsigned events = pump_source(self, now_ns);
    return work + events + transmit(self, now_ns, events < EVENTS_PER_TURN || marks_now);
}

int64_t relay_prepare_sleep(struct relay *self, int64_t now_ns, struct wait_set *set)
{
    self->next_link_ns = 0;
    link_prepare_sleep(self->link, set);
    wait_set_add(set, self->queue->descriptor, POLLIN);
    if (self->source == NULL)
        return QUIET_STATUS_INTERVAL_NS;
    int64_t deadline =
        self->port_is_full ? now_ns + PORT_RETRY_NS : self->next_status_ns + self->status_leeway_ns;
    for (unsigned core = 0; core < self->router->outbox.cores && !self->port_is_full; core++)
        deadline = LESSER(deadline, sender_deadline(&self->router->outbox.senders[core]));
    if (!self->source_is_idle)
        return deadline - now_ns;
    if (self->router->mark_owed)
        deadline = LESSER(deadline, self->next_mark_ns);
    int64_t source_sleep = self->source->prepare_sleep(self->source, set);
    return LESSER(deadline - now_ns, source_sleep);
}

struct relay *relay_create(const struct source_driver *driver, const char *url, struct link *link,
                           struct port_queue *queue)
{
    struct relay *self = NEW(struct relay);
    *self = (struct relay){
        .host = {host_keep_waiting, host_notice}, .driver = driver, .url = url, .link = link, .queue = queue};
    return self;
}

void relay_set_privacy(struct relay *self, struct relay_privacy privacy)
{
    self->privacy = privacy;
}

void relay_set_gate(struct relay *self, struct relay_gate gate)
{
    self->gate = gate;
}

void relay_destroy(struct relay *self)
{
    end_session(self);
    message_free(&self->start);
    if (self->interrupted)
        message_free(&self->interruption);
    free(self);
}

void relay_run(struct relay *self, struct doorbell *bell)
{
    struct wait_set set = {0};
    while (!self->link->broken) {
        int64_t now_ns = clock_steady_ns();
        if (relay_poll(self, now_ns) > 0)
            continue;
        doorbell_arm(bell);
        if (receive_acks(self, now_ns) > 0 || self->link->broken)
            doorbell_disarm(bell);
        else
            doorbell_wait(bell, &set, relay_prepare_sleep(self, now_ns, &set));
    }
    VECTOR_FREE(set);
}
