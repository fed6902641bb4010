/* What a relay sends: frames, packets, records and link messages. */
#include "dataplane/aggregator/stream.h"
#include "dataplane/wire/claim.h"
#include "dataplane/wire/link.h"
#include "dataplane/wire/protection.h"
#include "dataplane/wire/record.h"
#include "drivers/net/port/frame.h"
#include "drivers/net/port/neighbour.h"
#include "tests/fuzz/targets.h"

#define WINDOW 256
#define IP_START 14

static void parse_frame(uint8_t *frame, size_t length)
{
    struct datagram datagram;
    struct endpoint to;
    if (frame_parse(frame, length, &datagram, &to))
        INVARIANT(datagram.data >= frame + FRAME_HEADERS_SIZE &&
                  datagram.length <= (size_t)(frame + length - datagram.data));
}

/* A second try has a right checksum, which mutation would rarely find. */
void fuzz_frame(struct slice input)
{
    uint8_t *frame = padded_copy(input, 0);
    parse_frame(frame, input.length);
    size_t header_size = input.length >= FRAME_HEADERS_SIZE ? 4 * (size_t)(frame[IP_START] & 0xf) : 0;
    if (header_size > 0 && IP_START + header_size <= input.length) {
        store_be16(frame + IP_START + 10, 0);
        store_be16(frame + IP_START + 10, internet_checksum(frame + IP_START, header_size));
        parse_frame(frame, input.length);
    }
    free(frame);
}

/* A reply is never itself a request, or two ports could answer each other for ever. */
void fuzz_neighbour(struct slice input)
{
    uint8_t *frame = padded_copy(input, 0);
    struct endpoint local = {.address = 2};
    if (neighbour_answer(frame, input.length, &local))
        INVARIANT(!neighbour_answer(frame, input.length, &local));
    free(frame);
}

/* A disk on which every operation succeeds and stores nothing. */
static struct disk_operation *finished_operations;

static void swallow(struct disk *disk, struct disk_operation *operation)
{
    (void)disk;
    operation->result = operation->verb == DISK_WRITE ? (int)operation->length : 0;
    operation->next = finished_operations;
    finished_operations = operation;
}

static struct disk_operation *reap_swallowed(struct disk *disk)
{
    (void)disk;
    struct disk_operation *operation = finished_operations;
    if (operation != NULL)
        finished_operations = operation->next;
    return operation;
}

static void pin_nothing(struct disk *disk, void *memory, size_t length)
{
    (void)disk, (void)memory, (void)length;
}

static struct disk disk = {.submit = swallow, .reap = reap_swallowed, .pin = pin_nothing};
static struct flusher flusher;
static struct stream_commons commons;
static struct mailbox reports;

static struct stream *open_stream(void)
{
    if (flusher.disk == NULL)
        flusher_init(&flusher, &disk, 4);
    commons.workspace.rows = 0;
    struct command open = {.text = "staged/fuzz", .window = WINDOW};
    open.output = (struct output_settings){.file_size = 300, .max_row_bytes = 4 * KIB, .async_flush = true};
    return stream_create(&open, feed_writer_create(&open, 0, &flusher, &reports), &commons);
}

/* Everything that the stream made must be reported or discarded. */
static void close_stream(struct stream *stream)
{
    struct feed_writer *writer = stream->decoder.writer;
    struct report *cut = feed_writer_new_report(writer, REPORT_CUT);
    decoder_report(&stream->decoder, cut);
    stream_destroy(stream);
    feed_writer_queue(writer, cut, &writer->sealed);
    flusher_poll(&flusher);
    INVARIANT(feed_writer_post(writer) > 0);
    feed_writer_close(writer);
    flusher_poll(&flusher);
    INVARIANT(feed_writer_finish_closing(writer) && flusher.descriptors == 0 && commons.assembling == NULL);
    uint64_t rows = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(&reports)) != NULL;) {
        VECTOR_EACH (file, report->files) {
            INVARIANT(file->rows > 0 && strchr(file->topic, '/') == NULL);
            rows += file->rows;
        }
        report_free(report);
    }
    INVARIANT(rows <= commons.workspace.rows);
    workspace_free(&commons.workspace);
}

/* A high slot is valid, but making the million below it would take most of the fuzzer's time. */
static bool has_high_slot(struct slice rest)
{
    while (rest.length >= RECORD_HEADER_SIZE) {
        if (record_slot(rest.data) > 256 && record_slot(rest.data) < TABLE_SLOT(TABLES_MAX))
            return true;
        rest = slice_after(rest, CLAMPED(record_length(rest.data), RECORD_HEADER_SIZE, rest.length));
    }
    return false;
}

/* The first byte is the size of the pieces in which the records come. */
void fuzz_records(struct slice input)
{
    if (input.length == 0 || has_high_slot(slice_after(input, 1)))
        return;
    size_t piece_size = input.data[0] == 0 ? input.length : input.data[0];
    struct stream *stream = open_stream();
    for (struct slice rest = slice_after(input, 1); rest.length > 0 && !stream->failed;) {
        size_t length = LESSER(rest.length, piece_size);
        uint8_t *piece = padded_copy(slice_of(rest.data, length), BYTES_PADDING);
        size_t taken = stream_consume(stream, slice_of(piece, length));
        free(piece);
        INVARIANT(flusher_poll(&flusher) > 0 || taken > 0 || stream->failed);
        rest = slice_after(rest, taken);
    }
    close_stream(stream);
}

static uint8_t stream_byte(uint64_t offset)
{
    return (uint8_t)(offset % 251);
}

/* Whatever the order and overlap of its packets, the stream must come out in order. */
static void take_data(struct receiver *receiver, const struct packet *packet, uint8_t *bytes)
{
    for (size_t index = 0; index < packet->bytes.length; index++)
        bytes[index] = stream_byte(packet->offset + index);
    enum arrival arrival = receiver_admit(receiver, packet, &(struct endpoint){0});
    if (arrival == ARRIVAL_NEXT) {
        INVARIANT(packet->offset == receiver->consumed);
        receiver_consume(receiver, packet->bytes.length / 2);
    }
    if (arrival == ARRIVAL_NEXT || arrival == ARRIVAL_LATER)
        receiver_keep(receiver, packet);
    for (struct slice kept; (kept = receiver_peek(receiver)).length > 0; receiver_consume(receiver, 1))
        INVARIANT(kept.data[0] == stream_byte(receiver->consumed));
    INVARIANT(receiver->consumed <= receiver->credit_limit);
    receiver->credit_limit = receiver->consumed + WINDOW;
}

void fuzz_packets(struct slice input)
{
    struct receiver receiver;
    receiver_init(&receiver, 1, 0, WINDOW);
    for (struct slice piece; next_piece(&input, &piece);) {
        uint8_t *datagram = padded_copy(piece, 0);
        struct packet packet = {0};
        if (packet_parse(&packet, slice_of(datagram, piece.length))) {
            uint8_t written[KIB];
            size_t length = packet_write(&packet, written);
            INVARIANT(length + packet.bytes.length == piece.length && memcmp(written, datagram, length) == 0);
            if (packet.kind == PACKET_DATA)
                take_data(&receiver, &packet, datagram + length);
        }
        free(datagram);
    }
    receiver_free(&receiver);
}

/* Each piece comes as it is, which must fail, and then sealed, which must not work twice. */
void fuzz_sealed(struct slice input)
{
    static const uint8_t secret[SESSION_SECRET_SIZE];
    struct protection *sender = protection_create(secret, 0, PACKET_DATA, GENERATION_BITS);
    struct protection *receiver = protection_create(secret, 0, PACKET_DATA, GENERATION_BITS);
    struct packet packet;
    for (struct slice piece; next_piece(&input, &piece) && piece.length >= PACKET_HEADER_SIZE;) {
        uint8_t *forged = padded_copy(piece, 0);
        INVARIANT(protection_open(receiver, forged, piece.length, &packet) != OPENING_DONE);
        uint8_t *sealed = padded_copy(piece, CIPHER_TAG_SIZE);
        size_t length = protection_seal(sender, sealed, piece.length);
        uint8_t *replayed = padded_copy(slice_of(sealed, length), 0);
        if (protection_open(receiver, sealed, length, &packet) == OPENING_DONE)
            INVARIANT(memcmp(sealed, piece.data, piece.length) == 0);
        INVARIANT(protection_open(receiver, replayed, length, &packet) != OPENING_DONE);
        free(replayed);
        free(sealed);
        free(forged);
    }
    protection_destroy(receiver);
    protection_destroy(sender);
}

struct scripted_channel {
    struct channel channel;
    struct slice rest;
};

static ssize_t read_scripted(struct channel *channel, void *data, size_t length)
{
    struct scripted_channel *self = (struct scripted_channel *)channel;
    length = LESSER(LESSER(length, 61), self->rest.length);
    memcpy(data, self->rest.data, length);
    self->rest = slice_after(self->rest, length);
    return (ssize_t)length;
}

static void keep_channel(struct channel *channel)
{
    (void)channel;
}

/* The input is taken for a claim and for an answer. Neither may take a byte of what follows it. */
void fuzz_greeting(struct slice input)
{
    struct scripted_channel script = {{.read = read_scripted}, input};
    struct claim claim;
    if (claim_receive(&script.channel, &(struct greeting){0}, &claim) == GREETING_WHOLE)
        INVARIANT(input.length - script.rest.length == CLAIM_SIZE && claim.version >= LINK_VERSION_OLDEST &&
                  claim.age_ns >= 0 && strlen(claim.source) <= CLAIMED_NAME_MAX);
    script.rest = input;
    struct answer answer;
    if (answer_receive(&script.channel, &(struct greeting){0}, &answer) == GREETING_WHOLE)
        INVARIANT(input.length - script.rest.length == ANSWER_SIZE && answer.version <= LINK_VERSION &&
                  (answer.verdict != VERDICT_ACCEPTED || answer.datagram_max > DATA_HEADER_SIZE));
}

static void check_message(struct message *message, uint8_t version)
{
    struct buffer written = {0};
    struct codec writer = codec_writer(&written);
    message_code(&writer, message, version);
    message_free(message);
    struct codec reader = codec_reader(buffer_slice(&written));
    message_code(&reader, message, version);
    INVARIANT(codec_finished(&reader));
    buffer_free(&written);
}

/* The input is taken both for a link's bytes and for one message, whose length then need not be right. */
static void read_link(struct slice input, uint8_t version)
{
    struct scripted_channel script = {{.read = read_scripted, .destroy = keep_channel}, input};
    struct link *link = link_create(&script.channel, version);
    struct message message = {0};
    for (; link_receive(link, &message); message_free(&message))
        check_message(&message, version);
    link_destroy(link);
    struct codec codec = codec_reader(input);
    message_code(&codec, &message, version);
    if (!codec.failed)
        check_message(&message, version);
    message_free(&message);
}

void fuzz_link(struct slice input)
{
    for (uint8_t version = LINK_VERSION_OLDEST; version <= LINK_VERSION; version++)
        read_link(input, version);
}
