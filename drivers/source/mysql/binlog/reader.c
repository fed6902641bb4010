/* States:
 *   READING    takes events from the input.
 *   SPOOLING   copies a large compressed transaction from the input to the spool, and sums it up.
 *   UNPACKING  takes events from a compressed transaction, which is in memory or in the spool.
 *   BROKEN     repeats its error.
 * READING -> [SPOOLING ->] UNPACKING -> READING, and any -> BROKEN.
 *
 * Invariants:
 *   1. UNPACKING starts only once the whole transaction's checksum has been checked.
 *   2. The input does not move while UNPACKING, since the transaction may lie in it. */
#include "drivers/source/mysql/binlog/reader.h"

#include <isa-l/crc.h>

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/binlog/parser.h"
#include "drivers/source/mysql/binlog/payload.h"

#define LOG_VERSION 4
#define SERVER_VERSION_SIZE 50
#define CHECKSUM_IS_OFF 0
#define CHECKSUM_IS_CRC32 1
#define SPOOL_PIECE_SIZE (256 * KIB)

#define MALFORMED "is cut short or malformed"
#define BAD_CHECKSUM "has a bad checksum"

enum reader_state {
    READING,
    SPOOLING,
    UNPACKING,
    BROKEN,
};

/* The body of a compressed transaction that is in the spool. */
struct spooled {
    uint64_t length;
    uint64_t written;
    uint64_t read;
    uint32_t crc;
    struct buffer piece; /* while SPOOLING, the checksum that follows the body */
};

struct binlog_reader {
    enum reader_state state;
    bool has_checksums;
    bool is_mariadb;
    struct framer framer;
    struct event_parser parser;
    struct payload payload;
    uint8_t payload_header[HEADER_SIZE];
    struct binlog_spool *spool;
    struct spooled spooled;
    char *file;
    struct error error;
};

struct binlog_reader *binlog_reader_create(bool has_checksums, struct binlog_spool *spool)
{
    struct binlog_reader *self = NEW(struct binlog_reader);
    self->has_checksums = has_checksums;
    self->spool = spool;
    self->file = text_copy("the binary log");
    return self;
}

void binlog_reader_destroy(struct binlog_reader *self)
{
    if (self == NULL)
        return;
    buffer_free(&self->framer.held);
    event_parser_free(&self->parser);
    payload_free(&self->payload);
    buffer_free(&self->spooled.piece);
    free(self->file);
    free(self);
}

void binlog_reader_feed(struct binlog_reader *self, struct slice bytes)
{
    INVARIANT(self->framer.input.length == 0 && self->state != UNPACKING);
    self->framer.input = bytes;
}

bool binlog_reader_is_mariadb(const struct binlog_reader *self)
{
    return self->is_mariadb;
}

const char *binlog_reader_file(const struct binlog_reader *self)
{
    return self->file;
}

static bool fail(struct binlog_reader *self, const uint8_t *header, const char *fault)
{
    const uint8_t *outer = self->state == UNPACKING ? self->payload_header : header;
    self->state = BROKEN;
    return error_set(&self->error, ERROR_UNREADABLE, "the %s event (type %u) that ends at byte %u of %s %s",
                     event_type_name(header[HEADER_TYPE]), header[HEADER_TYPE],
                     load_le32(outer + HEADER_END_OFFSET), self->file, fault);
}

/* A file's first event is summed as it will be once the file is closed. */
static bool has_right_checksum(struct slice event)
{
    size_t length = event.length - CHECKSUM_SIZE;
    uint32_t crc = 0;
    size_t summed = 0;
    if (UNLIKELY(event.data[HEADER_TYPE] == LOG_FORMAT)) {
        uint8_t header[HEADER_SIZE];
        memcpy(header, event.data, summed = sizeof header);
        header[HEADER_FLAGS] &= (uint8_t)~FLAG_FILE_IN_USE;
        crc = crc32_gzip_refl(0, header, sizeof header);
    }
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    return true;
#endif
    return crc32_gzip_refl(crc, event.data + summed, length - summed) == load_le32(event.data + length);
}

/* It ends in the kind of the file's checksums and room for one, even if there are none. */
static bool note_format(struct binlog_reader *self, struct slice event)
{
    struct cursor body = cursor_at(slice_after(event, HEADER_SIZE));
    uint64_t version = cursor_integer(&body, 2);
    struct slice server = cursor_take(&body, SERVER_VERSION_SIZE);
    cursor_take(&body, 4); /* when the file was made */
    if (cursor_byte(&body) != HEADER_SIZE || version != LOG_VERSION || body.rest.length <= CHECKSUM_SIZE)
        return fail(self, event.data, "describes a format that is not known");
    uint8_t checksum = event.data[event.length - CHECKSUM_SIZE - 1];
    if (checksum != CHECKSUM_IS_OFF && checksum != CHECKSUM_IS_CRC32)
        return fail(self, event.data, "names a kind of checksum that is not known");
    self->has_checksums = checksum == CHECKSUM_IS_CRC32;
    self->is_mariadb = memmem(server.data, server.length, "MariaDB", strlen("MariaDB")) != NULL;
    return true;
}

static bool take_off_checksum(struct binlog_reader *self, struct slice *event)
{
    if (!self->has_checksums)
        return true;
    if (UNLIKELY(event->length < HEADER_SIZE + CHECKSUM_SIZE))
        return fail(self, event->data, MALFORMED);
    if (UNLIKELY(!has_right_checksum(*event)))
        return fail(self, event->data, BAD_CHECKSUM);
    event->length -= CHECKSUM_SIZE;
    return true;
}

static bool parse(struct binlog_reader *self, struct slice bytes, struct binlog_event *event)
{
    enum parse_result result = event_parse(&self->parser, bytes, event);
    if (UNLIKELY(result != PARSE_DONE))
        return fail(self, bytes.data,
                    result == PARSE_UNKNOWN ? "could hold rows, and this version of Tidemark cannot read it"
                                            : MALFORMED);
    if (UNLIKELY(event->kind == BINLOG_ROTATE)) {
        free(self->file);
        self->file = text_format("%.*s", (int)event->file.name.length, (const char *)event->file.name.data);
    }
    return true;
}

static void start_unpacking(struct binlog_reader *self, struct slice start, uint64_t length)
{
    self->state = UNPACKING;
    if (!payload_open(&self->payload, start, length))
        fail(self, self->payload_header, "is malformed, or compressed in a way that is not known");
}

static void start_spooling(struct binlog_reader *self, struct slice header)
{
    memcpy(self->payload_header, header.data, HEADER_SIZE);
    self->spooled.length =
        load_le32(header.data + HEADER_LENGTH) - HEADER_SIZE - (self->has_checksums ? CHECKSUM_SIZE : 0);
    self->spooled.written = self->spooled.read = self->spooled.piece.length = 0;
    self->spooled.crc = crc32_gzip_refl(0, header.data, HEADER_SIZE);
    self->state = SPOOLING;
}

static bool read_spool(struct binlog_reader *self, struct slice *piece)
{
    struct spooled *spooled = &self->spooled;
    size_t length = LESSER(spooled->length - spooled->read, SPOOL_PIECE_SIZE);
    spooled->piece.length = 0;
    uint8_t *bytes = buffer_reserve(&spooled->piece, length);
    if (!self->spool->read(self->spool, spooled->read, bytes, length, &self->error)) {
        self->state = BROKEN;
        return false;
    }
    spooled->read += length;
    *piece = slice_of(bytes, length);
    return true;
}

static void spool_input(struct binlog_reader *self)
{
    struct spooled *spooled = &self->spooled;
    struct cursor input = cursor_at(self->framer.input);
    struct slice body = cursor_take(&input, LESSER(spooled->length - spooled->written, input.rest.length));
    size_t lacking = (self->has_checksums ? CHECKSUM_SIZE : 0) - spooled->piece.length;
    struct slice checksum = cursor_take(&input, LESSER(lacking, input.rest.length));
    self->framer.input = input.rest;
    if (body.length > 0 && !self->spool->write(self->spool, spooled->written, body, &self->error)) {
        self->state = BROKEN;
        return;
    }
    spooled->written += body.length;
    spooled->crc = crc32_gzip_refl(spooled->crc, body.data, body.length);
    buffer_append(&spooled->piece, checksum.data, checksum.length);
    if (spooled->written < spooled->length || checksum.length < lacking)
        return;
    if (self->has_checksums && load_le32(spooled->piece.data) != spooled->crc)
        fail(self, self->payload_header, BAD_CHECKSUM);
    else if (read_spool(self, &body))
        start_unpacking(self, body, spooled->length);
}

/* This and the next return whether they have an event. */
static bool take_unpacked(struct binlog_reader *self, struct binlog_event *event)
{
    struct slice bytes;
    enum payload_step step = payload_next(&self->payload, &bytes);
    if (step == PAYLOAD_GAVE_EVENT) {
        if (bytes.data[HEADER_TYPE] == LOG_PAYLOAD || bytes.data[HEADER_TYPE] == LOG_FORMAT)
            return fail(self, bytes.data, "is inside a compressed transaction");
        bool is_parsed = parse(self, bytes, event);
        event->end_offset = load_le32(self->payload_header + HEADER_END_OFFSET);
        return is_parsed;
    }
    if (step == PAYLOAD_NEEDS_BYTES && self->spooled.read < self->spooled.length)
        read_spool(self, &self->payload.input);
    else if (step == PAYLOAD_NEEDS_BYTES && payload_is_complete(&self->payload))
        self->state = READING;
    else
        fail(self, self->payload_header, MALFORMED);
    return false;
}

static bool take_whole(struct binlog_reader *self, struct slice bytes, struct binlog_event *event)
{
    uint8_t type = bytes.data[HEADER_TYPE];
    if ((UNLIKELY(type == LOG_FORMAT) && !note_format(self, bytes)) || !take_off_checksum(self, &bytes))
        return false;
    if (type != LOG_PAYLOAD)
        return parse(self, bytes, event);
    memcpy(self->payload_header, bytes.data, HEADER_SIZE);
    start_unpacking(self, slice_after(bytes, HEADER_SIZE), bytes.length - HEADER_SIZE);
    return false;
}

enum binlog_step binlog_reader_next(struct binlog_reader *self, struct binlog_event *event,
                                    struct error *error)
{
    for (;;) {
        struct slice bytes;
        if (LIKELY(self->state == READING)) {
            enum frame_result result =
                framer_take(&self->framer, self->spool != NULL ? BINLOG_HELD_MAX : SIZE_MAX, &bytes);
            if (result == FRAME_PARTIAL)
                return BINLOG_NEEDS_BYTES;
            if (UNLIKELY(result == FRAME_BAD_LENGTH))
                fail(self, bytes.data, "has a length that no event can have");
            else if (UNLIKELY(result == FRAME_LARGE_PAYLOAD))
                start_spooling(self, bytes);
            else if (take_whole(self, bytes, event))
                return BINLOG_GAVE_EVENT;
        } else if (self->state == UNPACKING) {
            if (take_unpacked(self, event))
                return BINLOG_GAVE_EVENT;
        } else if (self->state == SPOOLING) {
            if (self->framer.input.length == 0)
                return BINLOG_NEEDS_BYTES;
            spool_input(self);
        } else {
            *error = self->error;
            return BINLOG_FAILED;
        }
    }
}
