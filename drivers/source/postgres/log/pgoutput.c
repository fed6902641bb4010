#include "drivers/source/postgres/log/pgoutput.h"

#include "frontier/schema/layout.h"
#include "frontier/schema/row.h"

#define BEGIN_SIZE 20
#define COMMIT_TIME_MAX_US (INT64_MAX / 1000 - POSTGRES_EPOCH_US - 1)

static bool skip(struct slice *rest, size_t length)
{
    if (rest->length < length)
        return false;
    *rest = slice_after(*rest, length);
    return true;
}

static bool skip_name(struct slice *rest)
{
    const uint8_t *end = memchr(rest->data, '\0', rest->length);
    return end != NULL && skip(rest, (size_t)(end - rest->data) + 1);
}

static bool skip_tuple(struct slice *rest)
{
    const uint8_t *start = rest->data;
    if (!skip(rest, 2))
        return false;
    for (size_t columns = load_be16(start); columns > 0; columns--) {
        const uint8_t *value = rest->data;
        if (!skip(rest, 1) || (*value == VALUE_TEXT && (!skip(rest, 4) || !skip(rest, load_be32(value + 1)))))
            return false;
    }
    return true;
}

struct slice pgoutput_drop_columns(struct slice tuple, const bool *is_dropped, size_t count,
                                   struct buffer *room)
{
    struct slice rest = tuple;
    if (!skip_tuple(&rest) || load_be16(tuple.data) != count)
        return tuple;
    uint16_t kept = 0;
    buffer_assign(room, slice_of(tuple.data, 2));
    const uint8_t *value = tuple.data + 2;
    for (size_t index = 0; index < count; index++) {
        size_t length = *value == VALUE_TEXT ? 5 + (size_t)load_be32(value + 1) : 1;
        if (!is_dropped[index])
            buffer_append(room, value, length);
        kept += !is_dropped[index];
        value += length;
    }
    store_be16(room->data, kept);
    return buffer_slice(room);
}

static bool parse_change(struct slice rest, struct pgoutput_message *message)
{
    if (rest.length < 5)
        return false;
    message->relation = load_be32(rest.data);
    rest = slice_after(rest, 4);
    message->old_row = message->new_row = slice_of(NULL, 0);
    if (message->kind != PGOUTPUT_INSERT && (rest.data[0] == 'K' || rest.data[0] == 'O')) {
        struct slice tuple = rest = slice_after(rest, 1);
        if (!skip_tuple(&rest))
            return false;
        message->old_row = slice_of(tuple.data, tuple.length - rest.length);
    }
    if (message->kind == PGOUTPUT_DELETE)
        return message->old_row.length > 0 && rest.length == 0;
    if (rest.length < 3 || rest.data[0] != 'N')
        return false;
    message->new_row = slice_after(rest, 1);
    return true;
}

static bool parse_relation(struct slice rest, struct pgoutput_message *message)
{
    const uint8_t *start = rest.data;
    bool has_schema = skip(&rest, 4) && skip_name(&rest);
    if (!has_schema || !skip_name(&rest) || !skip(&rest, 3))
        return false;
    message->relation = load_be32(start);
    message->schema = (const char *)start + 4;
    message->name = message->schema + strlen(message->schema) + 1;
    message->identity = rest.data[-3];
    message->count = load_be16(rest.data - 2);
    message->list = rest;
    for (size_t column = 0; column < message->count; column++)
        if (!skip(&rest, 1) || !skip_name(&rest) || !skip(&rest, 8))
            return false;
    return message->count <= COLUMNS_MAX;
}

struct pgoutput_column pgoutput_next_column(struct slice *list)
{
    const char *name = (const char *)list->data + 1;
    size_t type_offset = strlen(name) + 2;
    struct pgoutput_column column = {name, load_be32(list->data + type_offset),
                                     (int32_t)load_be32(list->data + type_offset + 4), list->data[0] & 1};
    *list = slice_after(*list, type_offset + 8);
    return column;
}

bool pgoutput_parse(struct slice bytes, struct pgoutput_message *message)
{
    if (bytes.length < 2)
        return false;
    struct slice rest = slice_after(bytes, 1);
    switch (message->kind = bytes.data[0]) {
    case PGOUTPUT_INSERT:
    case PGOUTPUT_UPDATE:
    case PGOUTPUT_DELETE:
        return parse_change(rest, message);
    case PGOUTPUT_BEGIN:
        if (rest.length < BEGIN_SIZE)
            return false;
        message->lsn = load_be64(rest.data);
        message->xid = load_be32(rest.data + 16);
        message->digest = bytes_hash(rest.data, BEGIN_SIZE, 0) | 1;
        message->commit_time =
            (CLAMPED((int64_t)load_be64(rest.data + 8), -POSTGRES_EPOCH_US, COMMIT_TIME_MAX_US) +
             POSTGRES_EPOCH_US) *
            MICROSECOND;
        return true;
    case PGOUTPUT_COMMIT:
        message->lsn = rest.length >= 25 ? load_be64(rest.data + 9) : 0;
        return message->lsn != 0;
    case PGOUTPUT_TRUNCATE:
        if (rest.length < 5)
            return false;
        message->count = load_be32(rest.data);
        message->list = slice_after(rest, 5);
        return message->list.length == 4 * message->count;
    case PGOUTPUT_RELATION:
        return parse_relation(rest, message);
    case PGOUTPUT_MESSAGE:
        message->is_transactional = rest.data[0] & 1;
        return true;
    default:
        return message->kind == PGOUTPUT_TYPE || message->kind == PGOUTPUT_ORIGIN;
    }
}
