#include "dataplane/aggregator/aggregator.h"

#include "dataplane/aggregator/stream.h"
#include "drivers/system/clock.h"

/* More than a burst brings. Else a busy stream never catches up, and each byte is copied through its ring. */
#define KEPT_BYTES_PER_TURN ((size_t)2 * PORT_BURST * MTU_MAX)
#define CONSUME_STEP (32 * KIB) /* room is checked once for this much input */
#define SPIN_NS (20 * MICROSECOND)
/* After a loss a sender waits for each ack, so a core that slept within a round trip would slow it twice. */
#define SOCKET_SPIN_NS (100 * MICROSECOND)
#define TRICKLE_BYTES KIB /* a core that woke for less has no such sender */
#define UNWAKEABLE_SPIN_NS (500 * MICROSECOND)
#define UNWAKEABLE_SLEEP_NS (200 * MICROSECOND)

struct aggregator {
    struct aggregator_parts parts;
    struct flusher flusher;
    VECTOR(struct feed_writer *) feeds;
    VECTOR(struct stream *) streams;       /* by rising session */
    TAILQ_HEAD(stream_list, stream) ready; /* a turn visits only these */
    struct stream_commons commons;
    uint64_t counters[CORE_COUNTERS];
    enum core_counter last_turn; /* busy, idle or blocked */
    int64_t last_turn_ns;
    bool blocked;
};

static const char *core_counter_name(enum core_counter counter)
{
    static const char *const names[CORE_COUNTERS] = {
        [COUNTER_ROWS] = "rows",
        [COUNTER_BYTES] = "bytes",
        [COUNTER_PACKETS] = "packets",
        [COUNTER_HANDED_OVER] = "handed_over",
        [COUNTER_BUSY_NS] = "busy_ns",
        [COUNTER_IDLE_NS] = "idle_ns",
        [COUNTER_BLOCKED_NS] = "blocked_ns",
        [COUNTER_DROPPED_BAD_FRAME] = "dropped_bad_frame",
        [COUNTER_DROPPED_MALFORMED] = "dropped_malformed",
        [COUNTER_DROPPED_UNKNOWN_STREAM] = "dropped_unknown_stream",
        [COUNTER_DROPPED_DUPLICATE] = "dropped_duplicate",
        [COUNTER_DROPPED_BEYOND_CREDIT] = "dropped_beyond_credit",
        [COUNTER_DROPPED_UNAUTHENTIC] = "dropped_unauthentic",
        [COUNTER_DROPPED_REPLAYED] = "dropped_replayed",
        [COUNTER_DROPPED_FOREIGN] = "dropped_foreign",
        [COUNTER_DROPPED_OVERFLOW] = "dropped_overflow",
    };
    return names[counter];
}

static bool has_counter(const struct format *format, size_t counter)
{
    return counter < FORMAT_COUNTERS && format->counters[counter] != NULL;
}

const char *core_count_at(const struct core_handle *core, size_t index, uint64_t *count)
{
    if (index < CORE_COUNTERS) {
        *count = core_counter(core, (enum core_counter)index);
        return core_counter_name((enum core_counter)index);
    }
    for (const struct format *const *format = formats; *format != NULL; format++)
        for (size_t counter = 0; has_counter(*format, counter); counter++)
            if (index-- == CORE_COUNTERS) {
                *count = __atomic_load_n(&core->format_counts[(*format)->number][counter], __ATOMIC_RELAXED);
                return (*format)->counters[counter];
            }
    return NULL;
}

struct aggregator *aggregator_create(struct aggregator_parts parts)
{
    struct aggregator *self = NEW(struct aggregator);
    self->parts = parts;
    TAILQ_INIT(&self->ready);
    flusher_init(&self->flusher, parts.disk, parts.descriptors_max);
    return self;
}

static uint32_t session_at(const struct aggregator *self, size_t index)
{
    return self->streams.items[index]->decoder.progress.session;
}

static struct stream *find_stream(const struct aggregator *self, uint32_t session)
{
    size_t low = 0;
    for (size_t high = self->streams.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (session_at(self, middle) < session)
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->streams.count && session_at(self, low) == session ? self->streams.items[low] : NULL;
}

static struct feed_writer *find_feed(const struct aggregator *self, uint32_t id)
{
    VECTOR_EACH (writer, self->feeds)
        if ((*writer)->id == id)
            return *writer;
    invariant_broken("a command names an open feed", __FILE__, __LINE__);
}

static void set_ready(struct aggregator *self, struct stream *stream, bool is_ready)
{
    if (is_ready && !stream->is_ready)
        TAILQ_INSERT_TAIL(&self->ready, stream, among_ready);
    else if (!is_ready && stream->is_ready)
        TAILQ_REMOVE(&self->ready, stream, among_ready);
    stream->is_ready = is_ready;
}

static void destroy_closed_streams(struct aggregator *self)
{
    for (size_t index = self->streams.count; index-- > 0;)
        if (self->streams.items[index]->decoder.progress.closed) {
            set_ready(self, self->streams.items[index], false);
            stream_destroy(self->streams.items[index]);
            VECTOR_REMOVE(self->streams, index);
        }
}

static void cut(struct aggregator *self, struct feed_writer *writer)
{
    struct report *report = feed_writer_new_report(writer, REPORT_CUT);
    report->was_asked_for = writer->cut_asked_for;
    writer->cut_wanted = writer->cut_asked_for = false;
    VECTOR_EACH (stream, self->streams)
        if ((*stream)->decoder.writer == writer)
            decoder_report(&(*stream)->decoder, report);
    feed_writer_queue(writer, report, &writer->sealed);
}

static void close_feed(struct aggregator *self, struct feed_writer *writer)
{
    VECTOR_EACH (stream, self->streams)
        (*stream)->decoder.progress.closed = (*stream)->decoder.writer == writer;
    destroy_closed_streams(self);
    feed_writer_close(writer);
}

static void obey(struct aggregator *self, const struct command *command)
{
    if (command->kind == COMMAND_OPEN_FEED) {
        *VECTOR_PUSH(self->feeds) =
            feed_writer_create(command, self->parts.core, &self->flusher, self->parts.control);
        return;
    }
    struct feed_writer *writer = find_feed(self, command->feed);
    if (command->kind == COMMAND_OPEN_STREAM) {
        INVARIANT(self->streams.count == 0 || session_at(self, self->streams.count - 1) < command->session);
        struct stream *stream = stream_create(command, writer, &self->commons);
        if (command->has_secret)
            receiver_protect(&stream->receiver, command->secret, GENERATION_BITS);
        *VECTOR_PUSH(self->streams) = stream;
    } else if (command->kind == COMMAND_CUT) {
        writer->cut_asked_for = true;
    } else if (command->kind == COMMAND_CLOSE_STREAM) {
        struct stream *stream = find_stream(self, command->session);
        INVARIANT(stream != NULL);
        stream->decoder.progress.closed = true;
        cut(self, writer);
        destroy_closed_streams(self);
    } else if (command->kind == COMMAND_SET_OUTPUT) {
        feed_writer_set_output(writer, command->output);
    } else {
        close_feed(self, writer);
    }
}

static unsigned obey_control(struct aggregator *self)
{
    unsigned commands = 0;
    for (struct command *command;
         (command = (struct command *)mailbox_take(&self->parts.handle->commands)) != NULL; commands++) {
        obey(self, command);
        free(command->text);
        explicit_bzero(command->secret, sizeof command->secret);
        free(command);
    }
    return commands;
}

static size_t consume(struct aggregator *self, struct stream *stream, struct slice bytes)
{
    uint64_t rows_before = self->commons.workspace.rows;
    size_t consumed = stream_consume(stream, bytes);
    stream->decoder.progress.rows += self->commons.workspace.rows - rows_before;
    receiver_consume(&stream->receiver, consumed);
    if (UNLIKELY(feed_writer_should_cut(stream->decoder.writer)))
        cut(self, stream->decoder.writer);
    return consumed;
}

static void take_datagram(struct aggregator *self, const struct datagram *datagram)
{
    struct packet packet;
    if (!packet_parse_header(&packet, slice_of(datagram->data, datagram->length)) ||
        packet.kind != PACKET_DATA || packet.core != self->parts.core) {
        self->counters[COUNTER_DROPPED_MALFORMED]++;
        return;
    }
    struct stream *stream = find_stream(self, packet.session);
    /* A session's first packet can overtake the command that opens its stream. */
    if (stream == NULL && obey_control(self) > 0)
        stream = find_stream(self, packet.session);
    if (stream == NULL) {
        self->counters[COUNTER_DROPPED_UNKNOWN_STREAM]++;
        return;
    }
    enum opening opening =
        protection_open(stream->receiver.data_protection, datagram->data, datagram->length, &packet);
    if (opening != OPENING_DONE) {
        self->counters[opening == OPENING_UNAUTHENTIC ? COUNTER_DROPPED_UNAUTHENTIC
                       : opening == OPENING_REPLAYED  ? COUNTER_DROPPED_REPLAYED
                                                      : COUNTER_DROPPED_MALFORMED]++;
        return;
    }
    enum arrival arrival = receiver_admit(&stream->receiver, &packet, &datagram->from);
    set_ready(self, stream, true);
    if (arrival == ARRIVAL_NEXT)
        consume(self, stream, packet.bytes);
    if (arrival == ARRIVAL_NEXT || arrival == ARRIVAL_LATER)
        receiver_keep(&stream->receiver, &packet);
    else
        self->counters[arrival == ARRIVAL_DUPLICATE ? COUNTER_DROPPED_DUPLICATE
                                                    : COUNTER_DROPPED_BEYOND_CREDIT]++;
}

/* Bytes that came out of order, or while the disk was behind. */
static unsigned consume_kept_bytes(struct aggregator *self, struct stream *stream)
{
    size_t total = 0;
    for (struct slice kept;
         total < KEPT_BYTES_PER_TURN && (kept = receiver_peek(&stream->receiver)).length > 0;) {
        size_t consumed = consume(self, stream, slice_of(kept.data, LESSER(kept.length, CONSUME_STEP)));
        self->blocked |= consumed == 0;
        if (consumed == 0)
            break;
        total += consumed;
    }
    return total > 0;
}

/* A NIC leaves a packet in the shared cache or in memory, and the cipher would wait for it line by line. */
static inline __attribute__((always_inline)) void prefetch_datagram(const struct datagram *datagram)
{
    for (size_t offset = 0; offset < datagram->length; offset += CACHE_LINE)
        __builtin_prefetch(datagram->data + offset, 1);
}

static unsigned receive_packets(struct aggregator *self)
{
    struct datagram datagrams[PORT_BURST];
    uint64_t frames_seen = self->parts.queue->frames_seen;
    unsigned count = self->parts.queue->receive(self->parts.queue, datagrams);
    for (unsigned index = 0; index < count; index++) {
        if (index + 1 < count)
            prefetch_datagram(&datagrams[index + 1]);
        take_datagram(self, &datagrams[index]);
    }
    self->counters[COUNTER_PACKETS] += count;
    return count + (self->parts.queue->frames_seen != frames_seen);
}

/* A stream that got room goes to the back, so that none starves while the disk is the limit. Acks wait only
 * while packets keep coming, so none is owed when the core sleeps. */
static unsigned serve_streams(struct aggregator *self, bool is_receiving, int64_t now_ns)
{
    unsigned work = 0;
    self->blocked = false;
    const struct stream *last = TAILQ_LAST(&self->ready, stream_list);
    for (struct stream *stream = NULL, *next = TAILQ_FIRST(&self->ready); stream != last;) {
        stream = next;
        next = TAILQ_NEXT(stream, among_ready);
        struct receiver *receiver = &stream->receiver;
        if (consume_kept_bytes(self, stream) > 0) {
            set_ready(self, stream, false);
            work++;
        }
        if (!is_receiving || !receiver_put_off_ack(receiver, now_ns))
            work += receiver_send_ack(receiver, self->parts.queue);
        set_ready(self, stream, receiver_has_news(receiver) || receiver_peek(receiver).length > 0);
    }
    return work + !self->parts.queue->flush(self->parts.queue);
}

static unsigned serve_feeds(struct aggregator *self)
{
    unsigned work = 0;
    for (size_t index = self->feeds.count; index-- > 0;) {
        struct feed_writer *writer = self->feeds.items[index];
        if (!writer->closing) {
            if (feed_writer_should_cut(writer)) {
                cut(self, writer);
                work++;
            }
            work += feed_writer_post(writer);
        } else if (feed_writer_finish_closing(writer)) {
            VECTOR_REMOVE(self->feeds, index);
        }
    }
    return work;
}

/* The time since the last turn began goes to whatever that turn was. */
static void keep_house(struct aggregator *self, int64_t now_ns, unsigned work)
{
    if (self->last_turn_ns != 0)
        self->counters[self->last_turn] += (uint64_t)(now_ns - self->last_turn_ns);
    self->last_turn = work > 0 ? COUNTER_BUSY_NS : self->blocked ? COUNTER_BLOCKED_NS : COUNTER_IDLE_NS;
    self->last_turn_ns = now_ns;
    self->counters[COUNTER_ROWS] = self->commons.workspace.rows;
    self->counters[COUNTER_BYTES] = self->commons.workspace.bytes;
    self->counters[COUNTER_DROPPED_BAD_FRAME] = self->parts.queue->bad_frames;
    self->counters[COUNTER_DROPPED_FOREIGN] = self->parts.queue->foreign_frames;
    self->counters[COUNTER_DROPPED_OVERFLOW] = self->parts.queue->overflows;
    self->counters[COUNTER_HANDED_OVER] = self->parts.queue->handed_over;
    for (size_t counter = 0; counter < CORE_COUNTERS; counter++)
        __atomic_store_n(&self->parts.handle->counters[counter], self->counters[counter], __ATOMIC_RELAXED);
    for (const struct format *const *format = formats; *format != NULL; format++)
        for (size_t counter = 0, number = (*format)->number; has_counter(*format, counter); counter++)
            __atomic_store_n(&self->parts.handle->format_counts[number][counter],
                             self->commons.workspace.counts[number][counter], __ATOMIC_RELAXED);
    __atomic_store_n(&self->parts.handle->heartbeat_ns, now_ns, __ATOMIC_RELAXED);
}

unsigned aggregator_poll(struct aggregator *self, int64_t now_ns)
{
    unsigned work = obey_control(self);
    unsigned packets = receive_packets(self);
    work += packets + serve_streams(self, packets > 0, now_ns);
    work += flusher_poll(&self->flusher);
    work += serve_feeds(self);
    keep_house(self, now_ns, work);
    return work;
}

void core_stop(struct core_handle *core)
{
    __atomic_store_n(&core->stopping, true, __ATOMIC_RELEASE);
    doorbell_ring(core->commands.bell);
}

static bool is_stopping(const struct aggregator *self)
{
    return __atomic_load_n(&self->parts.handle->stopping, __ATOMIC_ACQUIRE);
}

static void sleep_until_needed(struct aggregator *self, struct wait_set *set)
{
    struct doorbell *bell = self->parts.handle->commands.bell;
    const struct port_queue *queue = self->parts.queue;
    doorbell_arm(bell);
    if (aggregator_poll(self, clock_steady_ns()) > 0 || is_stopping(self)) {
        doorbell_disarm(bell);
        return;
    }
    wait_set_add(set, self->parts.disk->descriptor, POLLIN);
    wait_set_add(set, queue->descriptor, POLLIN);
    doorbell_wait(bell, set, queue->wakes_reader ? SECOND : UNWAKEABLE_SLEEP_NS);
}

static int64_t spin_ns(const struct port_queue *queue, uint64_t bytes_since_sleep)
{
    if (!queue->wakes_reader)
        return UNWAKEABLE_SPIN_NS;
    return queue->descriptor >= 0 && bytes_since_sleep > TRICKLE_BYTES ? SOCKET_SPIN_NS : SPIN_NS;
}

void aggregator_run(struct aggregator *self)
{
    struct wait_set set = {0};
    const uint64_t *bytes = &self->commons.workspace.bytes;
    uint64_t bytes_at_sleep = 0;
    for (int64_t last_work_ns = 0; !is_stopping(self);) {
        int64_t now_ns = clock_steady_ns();
        if (aggregator_poll(self, now_ns) > 0) {
            last_work_ns = 0;
        } else if (last_work_ns == 0) {
            last_work_ns = now_ns;
        } else if (now_ns - last_work_ns > spin_ns(self->parts.queue, *bytes - bytes_at_sleep)) {
            bytes_at_sleep = *bytes;
            sleep_until_needed(self, &set);
        }
    }
    VECTOR_FREE(set);
}

void aggregator_destroy(struct aggregator *self)
{
    obey_control(self);
    VECTOR_EACH (writer, self->feeds)
        if (!(*writer)->closing)
            close_feed(self, *writer);
    while (self->feeds.count > 0) {
        flusher_poll(&self->flusher);
        serve_feeds(self);
    }
    VECTOR_FREE(self->feeds);
    VECTOR_FREE(self->streams);
    workspace_free(&self->commons.workspace);
    flusher_free(&self->flusher);
    free(self);
}
