#include "tests/simulation/sink_row.h"

struct cursor {
    const char *at;
    const char *end;
    bool failed;
};

static bool accept(struct cursor *cursor, const char *text)
{
    size_t length = strlen(text);
    if (cursor->failed || (size_t)(cursor->end - cursor->at) < length ||
        memcmp(cursor->at, text, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static void expect(struct cursor *cursor, const char *text)
{
    cursor->failed = !accept(cursor, text);
}

static uint64_t read_number(struct cursor *cursor)
{
    uint64_t number = 0;
    const char *start = cursor->at;
    for (; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9'; cursor->at++)
        number = number * 10 + (uint64_t)(*cursor->at - '0');
    cursor->failed |= cursor->at == start;
    return number;
}

static struct slice read_text(struct cursor *cursor)
{
    expect(cursor, "\"");
    const char *start = cursor->at;
    const char *quote = memchr(start, '"', (size_t)(cursor->end - start));
    cursor->at = quote != NULL ? quote : cursor->end;
    struct slice text = slice_of(start, (size_t)(cursor->at - start));
    expect(cursor, "\"");
    return text;
}

static void read_column(struct cursor *cursor, struct sink_image *image)
{
    if (accept(cursor, "\"id\":")) {
        image->row.key = (uint32_t)read_number(cursor);
    } else if (accept(cursor, "\"version\":")) {
        image->row.version = (uint32_t)read_number(cursor);
    } else if (accept(cursor, "\"body\":")) {
        struct slice body = read_text(cursor);
        image->has_body = true;
        image->row.body_length = (uint32_t)body.length;
        image->row.body_hash = bytes_hash(body.data, body.length, 0);
    } else if (accept(cursor, "\"origin\":")) {
        struct slice origin = read_text(cursor);
        image->origin = origin.length == 1 ? (char)origin.data[0] : '?';
    } else {
        expect(cursor, "\"" TAG_COLUMN);
        image->schema = (uint32_t)read_number(cursor);
        expect(cursor, "\":null");
    }
}

static void read_image(struct cursor *cursor, struct sink_image *image)
{
    if (accept(cursor, "null"))
        return;
    image->present = true;
    expect(cursor, "{");
    do
        read_column(cursor, image);
    while (accept(cursor, ","));
    expect(cursor, "}");
}

static int read_key(struct cursor *cursor)
{
    if (accept(cursor, "null") || accept(cursor, "[]"))
        return -1;
    expect(cursor, "[");
    uint64_t key = read_number(cursor);
    expect(cursor, "]");
    cursor->failed |= key >= KEYS;
    return (int)key;
}

static void read_field(struct cursor *cursor, struct sink_row *row)
{
    if (accept(cursor, "\"after\":")) {
        read_image(cursor, &row->after);
    } else if (accept(cursor, "\"before\":")) {
        read_image(cursor, &row->before);
    } else if (accept(cursor, "\"key\":")) {
        row->key = read_key(cursor);
    } else if (accept(cursor, "\"moved_from\":")) {
        row->moved_from = read_key(cursor);
    } else if (accept(cursor, "\"updated\":\"")) {
        row->time.wall = (int64_t)read_number(cursor);
        expect(cursor, ".");
        row->time.logical = read_number(cursor);
        expect(cursor, "\"");
    } else if (accept(cursor, "\"source\":\"s")) {
        row->shard = (unsigned)read_number(cursor);
        expect(cursor, "\"");
    } else if (accept(cursor, "\"truncate\":true")) {
        row->truncate = true;
        accept(cursor, ",\"gap\":true");
    } else {
        expect(cursor, "\"unchanged\":[\"body\"]");
        row->has_unchanged = true;
    }
}

bool sink_row_parse(struct sink_row *row, struct slice line)
{
    *row = (struct sink_row){.shard = SHARDS_MAX, .key = -1, .moved_from = -1, .change = -1};
    struct cursor cursor = {(const char *)line.data, (const char *)line.data + line.length, false};
    expect(&cursor, "{");
    do
        read_field(&cursor, row);
    while (accept(&cursor, ","));
    expect(&cursor, "}");
    return !cursor.failed && cursor.at == cursor.end && row->time.wall != 0 && row->shard < SHARDS_MAX &&
           row->has_unchanged == (row->after.present && !row->after.has_body);
}
