#include "drivers/parquet/thrift.h"

#include "drivers/parquet/bits.h"

#define LONG_LIST 15

static void put_varint(struct thrift_writer *self, uint64_t value)
{
    uint8_t *start = buffer_reserve(self->out, VARINT_SIZE_MAX);
    self->out->length += (size_t)(varint_put(start, value) - start);
}

static void put_header(struct thrift_writer *self, unsigned id, enum thrift_type type)
{
    if (id == THRIFT_ITEM)
        return;
    unsigned step = id - self->last_ids[self->depth];
    INVARIANT(step >= 1 && step <= 15);
    self->last_ids[self->depth] = (uint8_t)id;
    buffer_append_byte(self->out, (uint8_t)(step << 4 | type));
}

void thrift_put_bool(struct thrift_writer *self, unsigned id, bool value)
{
    put_header(self, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_i32(struct thrift_writer *self, unsigned id, int32_t value)
{
    put_header(self, id, THRIFT_I32);
    put_varint(self, zigzag(value));
}

void thrift_put_i64(struct thrift_writer *self, unsigned id, uint64_t value)
{
    put_header(self, id, THRIFT_I64);
    put_varint(self, zigzag((int64_t)value));
}

void thrift_put_binary(struct thrift_writer *self, unsigned id, struct slice value)
{
    put_header(self, id, THRIFT_BINARY);
    put_varint(self, value.length);
    buffer_append(self->out, value.data, value.length);
}

void thrift_put_text(struct thrift_writer *self, unsigned id, const char *text)
{
    thrift_put_binary(self, id, slice_of(text, strlen(text)));
}

void thrift_put_list(struct thrift_writer *self, unsigned id, enum thrift_type items, size_t count)
{
    put_header(self, id, THRIFT_LIST);
    buffer_append_byte(self->out, (uint8_t)(LESSER(count, LONG_LIST) << 4 | items));
    if (count >= LONG_LIST)
        put_varint(self, count);
}

void thrift_begin(struct thrift_writer *self, unsigned id)
{
    put_header(self, id, THRIFT_STRUCT);
    INVARIANT(self->depth + 1 < THRIFT_DEPTH_MAX);
    self->last_ids[++self->depth] = 0;
}

void thrift_end(struct thrift_writer *self)
{
    self->depth--;
    buffer_append_byte(self->out, THRIFT_STOP);
}

void thrift_put_empty(struct thrift_writer *self, unsigned id)
{
    thrift_begin(self, id);
    thrift_end(self);
}

static bool expect(struct thrift_reader *self, bool holds)
{
    self->failed |= !holds;
    return !self->failed;
}

static uint8_t take_byte(struct thrift_reader *self)
{
    if (!expect(self, self->rest.length > 0))
        return 0;
    self->rest = slice_after(self->rest, 1);
    return self->rest.data[-1];
}

static uint64_t take_varint(struct thrift_reader *self)
{
    uint64_t value;
    return expect(self, varint_take(&self->rest, &value)) ? value : 0;
}

unsigned thrift_next_field(struct thrift_reader *self, unsigned last_id)
{
    uint8_t header = take_byte(self);
    self->type = (enum thrift_type)(header & 15);
    return header != THRIFT_STOP && expect(self, header >> 4 != 0) ? last_id + (header >> 4) : 0;
}

bool thrift_take_bool(struct thrift_reader *self)
{
    return expect(self, self->type == THRIFT_TRUE || self->type == THRIFT_FALSE) && self->type == THRIFT_TRUE;
}

int64_t thrift_take_integer(struct thrift_reader *self)
{
    return expect(self, self->type == THRIFT_I32 || self->type == THRIFT_I64) ? unzigzag(take_varint(self))
                                                                              : 0;
}

uint64_t thrift_take_count(struct thrift_reader *self, uint64_t most)
{
    int64_t value = thrift_take_integer(self);
    return expect(self, value >= 0 && (uint64_t)value <= most) ? (uint64_t)value : 0;
}

struct slice thrift_take_binary(struct thrift_reader *self)
{
    uint64_t length = take_varint(self);
    if (!expect(self, self->type == THRIFT_BINARY && length <= self->rest.length))
        return slice_of("", 0);
    self->rest = slice_after(self->rest, length);
    return slice_of(self->rest.data - length, length);
}

void thrift_take_text(struct thrift_reader *self, char **text)
{
    struct slice bytes = thrift_take_binary(self);
    free(*text);
    *text = memcpy(memory_zeroed(bytes.length + 1, 1), bytes.data, bytes.length);
}

/* Leaves the items' type in `type`. */
static size_t take_list_header(struct thrift_reader *self)
{
    uint8_t header = expect(self, self->type == THRIFT_LIST) ? take_byte(self) : 0;
    uint64_t count = header >> 4 == LONG_LIST ? take_varint(self) : header >> 4;
    self->type = (enum thrift_type)(header & 15);
    return expect(self, count <= self->rest.length && self->type > THRIFT_FALSE) ? count : 0;
}

size_t thrift_take_list(struct thrift_reader *self, enum thrift_type items)
{
    size_t count = take_list_header(self);
    return expect(self, self->type == items) ? count : 0;
}

static void skip(struct thrift_reader *self, unsigned depth)
{
    if (!expect(self, depth < THRIFT_DEPTH_MAX))
        return;
    if (self->type == THRIFT_STRUCT) {
        THRIFT_FIELDS (self, id)
            skip(self, depth + 1);
    } else if (self->type == THRIFT_LIST) {
        size_t left = take_list_header(self);
        for (enum thrift_type items = self->type; left > 0 && !self->failed; left--) {
            self->type = items;
            skip(self, depth + 1);
        }
    } else if (self->type == THRIFT_BINARY) {
        thrift_take_binary(self);
    } else if (self->type != THRIFT_TRUE && self->type != THRIFT_FALSE) {
        thrift_take_integer(self);
    }
}

void thrift_skip(struct thrift_reader *self)
{
    skip(self, 0);
}
