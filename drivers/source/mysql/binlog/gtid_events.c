#include "drivers/source/mysql/binlog/gtid_events.h"

#define MAY_HAVE_STATEMENTS 0x01
#define LOGICAL_CLOCK_SIZE 17
#define COMMIT_TIME_SIZE 7
#define HAS_ORIGINAL_TIME (UINT64_C(1) << 55)
#define TAGGED_SET_FORMAT 1
#define GTID_LIST_COUNT_MASK 0x0fffffff

enum tagged_field {
    TAGGED_FLAGS,
    TAGGED_UUID,
    TAGGED_NUMBER,
    TAGGED_TAG,
    TAGGED_COMMIT_TIME = 6,
    TAGGED_ORIGINAL_TIME,
    TAGGED_LENGTH,
    TAGGED_LAST_KNOWN = 11,
};

enum domain_flag {
    DOMAIN_STANDALONE = 0x01,
    DOMAIN_HAS_COMMIT_ID = 0x02,
    DOMAIN_TRANSACTIONAL = 0x04,
    DOMAIN_DDL = 0x20,
    DOMAIN_PREPARES_XA = 0x40,
    DOMAIN_COMPLETES_XA = 0x80,
    /* In a second byte. */
    DOMAIN_STARTS_ALTER = 0x02,
    DOMAIN_ROLLS_BACK_ALTER = 0x08,
};

static void take_uuid(struct cursor *body, struct binlog_gtid *gtid)
{
    struct slice uuid = cursor_take(body, BINLOG_UUID_SIZE);
    memcpy(gtid->uuid, uuid.data, uuid.length);
}

/* The low ones of its first byte count the bytes that follow. */
static uint64_t take_varint(struct cursor *body)
{
    uint8_t first = cursor_byte(body);
    unsigned more = (unsigned)__builtin_ctz(~(unsigned)first);
    uint64_t rest = cursor_integer(body, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

static void take_tag(struct cursor *body, struct binlog_gtid *gtid)
{
    struct slice tag = cursor_take(body, take_varint(body));
    body->failed |= tag.length > BINLOG_TAG_MAX;
    for (size_t index = 0; index < tag.length && !body->failed; index++) {
        uint8_t byte = tag.data[index];
        body->failed |= byte != '_' && (byte < 'a' || byte > 'z') && (byte < '0' || byte > '9');
        gtid->tag[index] = (char)byte;
    }
}

void parse_gtid(struct cursor *body, struct binlog_group *group)
{
    group->may_have_statements = (cursor_byte(body) & MAY_HAVE_STATEMENTS) != 0;
    take_uuid(body, &group->gtid);
    group->gtid.number = cursor_integer(body, 8);
    cursor_take(body, LOGICAL_CLOCK_SIZE);
    if (!cursor_has_more(body))
        return; /* a file from before MySQL 8.0 */
    uint64_t time = cursor_integer(body, COMMIT_TIME_SIZE);
    group->commit_us = (int64_t)(time & ~HAS_ORIGINAL_TIME);
    group->original_commit_us =
        (int64_t)((time & HAS_ORIGINAL_TIME) != 0 ? cursor_integer(body, COMMIT_TIME_SIZE) : time);
    group->length = cursor_has_more(body) ? cursor_packed(body) : 0;
}

static void take_tagged_field(struct cursor *body, uint64_t field, struct binlog_group *group)
{
    if (field == TAGGED_TAG) {
        take_tag(body, &group->gtid);
        return;
    }
    if (field == TAGGED_UUID) {
        for (size_t index = 0; index < BINLOG_UUID_SIZE; index++)
            group->gtid.uuid[index] = (uint8_t)take_varint(body);
        return;
    }
    uint64_t value = take_varint(body);
    if (field == TAGGED_FLAGS)
        group->may_have_statements = (value & MAY_HAVE_STATEMENTS) != 0;
    else if (field == TAGGED_NUMBER)
        group->gtid.number = value >> 1; /* the lowest bit is a sign */
    else if (field == TAGGED_COMMIT_TIME)
        group->commit_us = group->original_commit_us = (int64_t)(value % HAS_ORIGINAL_TIME);
    else if (field == TAGGED_ORIGINAL_TIME)
        group->original_commit_us = (int64_t)(value % HAS_ORIGINAL_TIME);
    else if (field == TAGGED_LENGTH)
        group->length = value;
}

/* A version, a size, the last field that a reader must know, and then fields in the order of their numbers.
 */
void parse_tagged_gtid(struct cursor *body, struct binlog_group *group)
{
    size_t size = body->rest.length;
    take_varint(body);
    body->failed |= take_varint(body) > size;
    body->failed |= take_varint(body) > TAGGED_LAST_KNOWN;
    while (cursor_has_more(body)) {
        uint64_t field = take_varint(body);
        if (field > TAGGED_LAST_KNOWN)
            break;
        take_tagged_field(body, field, group);
    }
    body->failed |= group->gtid.number == 0;
}

void parse_previous_gtids(struct cursor *body, struct binlog_gtid_ranges *ranges)
{
    uint64_t count = cursor_integer(body, 8);
    bool has_tags = count >> 56 == TAGGED_SET_FORMAT;
    for (count = has_tags ? count << 8 >> 16 : count; count > 0 && !body->failed; count--) {
        struct binlog_gtid gtid = {0};
        take_uuid(body, &gtid);
        if (has_tags)
            take_tag(body, &gtid);
        for (uint64_t left = cursor_integer(body, 8); left > 0 && !body->failed; left--) {
            gtid.number = cursor_integer(body, 8);
            uint64_t end = cursor_integer(body, 8);
            body->failed |= end <= gtid.number;
            *VECTOR_PUSH(*ranges) = (struct binlog_gtid_range){gtid, end - 1};
        }
    }
}

struct binlog_xa_id parse_xa_id(struct cursor *body, size_t length_size)
{
    struct binlog_xa_id id = {.format = (uint32_t)cursor_integer(body, 4)};
    uint64_t global_length = cursor_integer(body, length_size);
    uint64_t branch_length = cursor_integer(body, length_size);
    body->failed |= global_length + branch_length > BINLOG_XID_DATA_MAX;
    id.global = cursor_take(body, global_length);
    id.branch = cursor_take(body, branch_length);
    return id;
}

void parse_domain_gtid(struct cursor *body, struct binlog_group *group)
{
    group->gtid.number = cursor_integer(body, 8);
    group->gtid.domain = (uint32_t)cursor_integer(body, 4);
    uint8_t flags = cursor_byte(body);
    group->is_standalone = (flags & DOMAIN_STANDALONE) != 0;
    group->is_transactional = (flags & DOMAIN_TRANSACTIONAL) != 0;
    group->is_ddl = (flags & DOMAIN_DDL) != 0;
    group->prepares_xa = (flags & DOMAIN_PREPARES_XA) != 0;
    group->completes_xa = (flags & DOMAIN_COMPLETES_XA) != 0;
    if ((flags & DOMAIN_HAS_COMMIT_ID) != 0)
        cursor_take(body, 8);
    if (group->prepares_xa || group->completes_xa)
        group->xa = parse_xa_id(body, 1);
    uint8_t more_flags = cursor_has_more(body) ? cursor_byte(body) : 0;
    group->starts_alter = (more_flags & DOMAIN_STARTS_ALTER) != 0;
    group->rolls_back_alter = (more_flags & DOMAIN_ROLLS_BACK_ALTER) != 0;
}

void parse_gtid_list(struct cursor *body, struct binlog_gtid_ranges *ranges)
{
    for (uint64_t left = cursor_integer(body, 4) & GTID_LIST_COUNT_MASK; left > 0 && !body->failed; left--) {
        struct binlog_gtid_range *range = VECTOR_PUSH(*ranges);
        range->first.domain = (uint32_t)cursor_integer(body, 4);
        range->first.server_id = (uint32_t)cursor_integer(body, 4);
        range->last = range->first.number = cursor_integer(body, 8);
    }
}
