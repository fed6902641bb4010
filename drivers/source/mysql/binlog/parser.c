#include "drivers/source/mysql/binlog/parser.h"

#include "drivers/source/mysql/binlog/gtid_events.h"
#include "drivers/source/mysql/binlog/header.h"

#define TABLE_ID_SIZE 6
#define LOAD_HEADER_SIZE 13
#define ROWS_END_STATEMENT 0x01
#define ROWS_SKIP_FOREIGN_KEYS 0x02
#define ROWS_LOG_CASCADES 0x10

enum status_variable {
    STATUS_FLAGS = 0,
    STATUS_SQL_MODE = 1,
    STATUS_AUTO_INCREMENT = 3,
    STATUS_CHARSETS = 4,
    STATUS_CATALOG = 6,
};

enum heartbeat_field {
    HEARTBEAT_END,
    HEARTBEAT_FILE,
    HEARTBEAT_OFFSET,
};

static const struct known_type {
    const char *name;
    enum binlog_kind kind;
    enum binlog_operation operation;
    bool has_extra_data;
    bool is_compressed;
} known_types[256] = {
    [LOG_QUERY] = {"Query", .kind = BINLOG_QUERY},
    [LOG_STOP] = {.name = "Stop"},
    [LOG_ROTATE] = {"Rotate", .kind = BINLOG_ROTATE},
    [LOG_INTVAR] = {.name = "Intvar"},
    [LOG_APPEND_BLOCK] = {.name = "Append_block"},
    [LOG_DELETE_FILE] = {.name = "Delete_file"},
    [LOG_RAND] = {.name = "RAND"},
    [LOG_USER_VAR] = {.name = "User var"},
    [LOG_FORMAT] = {"Format_desc", .kind = BINLOG_FORMAT},
    [LOG_XID] = {"Xid", .kind = BINLOG_XID},
    [LOG_BEGIN_LOAD] = {.name = "Begin_load_query"},
    [LOG_EXECUTE_LOAD] = {"Execute_load_query", .kind = BINLOG_QUERY},
    [LOG_TABLE_MAP] = {"Table_map", .kind = BINLOG_TABLE_MAP},
    [LOG_WRITE_V1] = {"Write_rows_v1", BINLOG_ROWS, BINLOG_INSERT, false, false},
    [LOG_UPDATE_V1] = {"Update_rows_v1", BINLOG_ROWS, BINLOG_UPDATE, false, false},
    [LOG_DELETE_V1] = {"Delete_rows_v1", BINLOG_ROWS, BINLOG_DELETE, false, false},
    [LOG_INCIDENT] = {"Incident", .kind = BINLOG_INCIDENT},
    [LOG_HEARTBEAT] = {"Heartbeat", .kind = BINLOG_HEARTBEAT},
    [LOG_IGNORABLE] = {.name = "Ignorable"},
    [LOG_ROWS_QUERY] = {.name = "Rows_query"},
    [LOG_WRITE] = {"Write_rows", BINLOG_ROWS, BINLOG_INSERT, true, false},
    [LOG_UPDATE] = {"Update_rows", BINLOG_ROWS, BINLOG_UPDATE, true, false},
    [LOG_DELETE] = {"Delete_rows", BINLOG_ROWS, BINLOG_DELETE, true, false},
    [LOG_GTID] = {"Gtid", .kind = BINLOG_GTID},
    [LOG_ANONYMOUS_GTID] = {"Anonymous_Gtid", .kind = BINLOG_GTID},
    [LOG_PREVIOUS_GTIDS] = {"Previous_gtids", .kind = BINLOG_EARLIER_GTIDS},
    [LOG_TRANSACTION_CONTEXT] = {.name = "Transaction_context"},
    [LOG_VIEW_CHANGE] = {.name = "View_change"},
    [LOG_XA_PREPARE] = {"XA_prepare", .kind = BINLOG_XA_PREPARE},
    [LOG_PARTIAL_UPDATE] = {"Update_rows_partial", BINLOG_ROWS, BINLOG_UPDATE, true, false},
    [LOG_PAYLOAD] = {.name = "Transaction_payload"},
    [LOG_HEARTBEAT_V2] = {"Heartbeat_v2", .kind = BINLOG_HEARTBEAT},
    [LOG_TAGGED_GTID] = {"Gtid_tagged", .kind = BINLOG_GTID},
    [LOG_ANNOTATE_ROWS] = {.name = "Annotate_rows"},
    [LOG_CHECKPOINT] = {.name = "Binlog_checkpoint"},
    [LOG_DOMAIN_GTID] = {"Gtid", .kind = BINLOG_GTID},
    [LOG_GTID_LIST] = {"Gtid_list", .kind = BINLOG_EARLIER_GTIDS},
    [LOG_START_ENCRYPTION] = {.name = "Start_encryption"},
    [LOG_COMPRESSED_QUERY] = {"Query_compressed", BINLOG_QUERY, .is_compressed = true},
    [LOG_COMPRESSED_WRITE_V1] = {"Write_rows_compressed_v1", BINLOG_ROWS, BINLOG_INSERT, false, true},
    [LOG_COMPRESSED_UPDATE_V1] = {"Update_rows_compressed_v1", BINLOG_ROWS, BINLOG_UPDATE, false, true},
    [LOG_COMPRESSED_DELETE_V1] = {"Delete_rows_compressed_v1", BINLOG_ROWS, BINLOG_DELETE, false, true},
    [LOG_COMPRESSED_WRITE] = {"Write_rows_compressed", BINLOG_ROWS, BINLOG_INSERT, true, true},
    [LOG_COMPRESSED_UPDATE] = {"Update_rows_compressed", BINLOG_ROWS, BINLOG_UPDATE, true, true},
    [LOG_COMPRESSED_DELETE] = {"Delete_rows_compressed", BINLOG_ROWS, BINLOG_DELETE, true, true},
};

const char *event_type_name(uint8_t type)
{
    return known_types[type].name != NULL ? known_types[type].name : "unknown";
}

static struct slice take_rest(struct event_parser *self, struct cursor *body, uint8_t type)
{
    struct slice rest = cursor_take(body, body->rest.length);
    if (known_types[type].is_compressed && !body->failed)
        body->failed = !inflater_expand(&self->inflater, &rest);
    return rest;
}

/* Variables do not say their lengths, but those that matter here come first. */
static bool parse_status(struct slice bytes, struct binlog_query *query)
{
    struct cursor status = cursor_at(bytes);
    while (cursor_has_more(&status)) {
        switch (cursor_byte(&status)) {
        case STATUS_SQL_MODE:
            query->sql_mode = cursor_integer(&status, 8);
            break;
        case STATUS_CATALOG:
            cursor_take(&status, cursor_byte(&status));
            break;
        case STATUS_FLAGS:
        case STATUS_AUTO_INCREMENT:
            cursor_take(&status, 4);
            break;
        case STATUS_CHARSETS:
            query->client_collation = (uint32_t)cursor_integer(&status, 2);
            return !status.failed;
        default:
            return true;
        }
    }
    return !status.failed;
}

static void parse_query(struct event_parser *self, struct cursor *body, uint16_t flags,
                        struct binlog_event *event)
{
    struct binlog_query *query = &event->query;
    *query = (struct binlog_query){.uses_temporary_table = (flags & FLAG_THREAD_SPECIFIC) != 0};
    cursor_take(body, 8); /* its thread, and how long it ran */
    size_t database_length = cursor_byte(body);
    cursor_take(body, 2); /* its error */
    size_t status_length = cursor_integer(body, 2);
    cursor_take(body, event->type == LOG_EXECUTE_LOAD ? LOAD_HEADER_SIZE : 0);
    bool has_status = parse_status(cursor_take(body, status_length), query);
    query->database = cursor_take(body, database_length);
    bool is_terminated = cursor_byte(body) == 0;
    body->failed |= !has_status || !is_terminated;
    query->text = take_rest(self, body, event->type);
}

static struct slice take_name(struct cursor *body)
{
    struct slice name = cursor_packed_text(body);
    bool is_terminated = cursor_byte(body) == 0;
    body->failed |= !is_terminated;
    return name;
}

static void parse_map(struct cursor *body, struct binlog_map *map)
{
    map->table_id = cursor_integer(body, TABLE_ID_SIZE);
    cursor_take(body, 2); /* flags */
    map->database = take_name(body);
    map->table = take_name(body);
    map->description = body->rest;
}

static bool take_full_bitmap(struct cursor *body, size_t count)
{
    struct slice bits = cursor_take(body, count / 8 + (count % 8 != 0));
    unsigned all = 0xff;
    for (size_t index = 0; index < bits.length; index++)
        all &= bits.data[index] | (index == count / 8 ? 0xffU << count % 8 : 0);
    return all == 0xff;
}

static void parse_rows(struct event_parser *self, struct cursor *body, struct binlog_event *event)
{
    struct binlog_rows *rows = &event->rows;
    rows->table_id = cursor_integer(body, TABLE_ID_SIZE);
    uint64_t flags = cursor_integer(body, 2);
    rows->ends_statement = (flags & ROWS_END_STATEMENT) != 0;
    rows->operation = known_types[event->type].operation;
    rows->hides_cascades =
        rows->operation != BINLOG_INSERT && (flags & (ROWS_SKIP_FOREIGN_KEYS | ROWS_LOG_CASCADES)) == 0;
    rows->has_json_diffs = event->type == LOG_PARTIAL_UPDATE;
    if (known_types[event->type].has_extra_data)
        cursor_take(body, cursor_integer(body, 2) - 2); /* the length counts itself */
    rows->column_count = cursor_packed(body);
    rows->lacks_columns = !take_full_bitmap(body, rows->column_count);
    if (rows->operation == BINLOG_UPDATE)
        rows->lacks_columns |= !take_full_bitmap(body, rows->column_count);
    rows->images = take_rest(self, body, event->type);
}

static void parse_group(struct cursor *body, struct binlog_event *event)
{
    struct binlog_group *group = &event->group;
    *group = (struct binlog_group){.is_anonymous = event->type == LOG_ANONYMOUS_GTID};
    group->commit_us = group->original_commit_us = event->seconds * INT64_C(1000000);
    if (event->type == LOG_DOMAIN_GTID) {
        group->gtid.server_id = event->server_id;
        parse_domain_gtid(body, group);
    } else if (event->type == LOG_TAGGED_GTID) {
        parse_tagged_gtid(body, group);
    } else {
        parse_gtid(body, group);
    }
}

static void parse_heartbeat(struct cursor *body, struct binlog_event *event)
{
    event->file = (struct binlog_file){body->rest, event->end_offset};
    for (uint64_t field; event->type == LOG_HEARTBEAT_V2 && cursor_has_more(body) &&
                         (field = cursor_packed(body)) != HEARTBEAT_END;) {
        struct cursor value = cursor_at(cursor_packed_text(body));
        if (field == HEARTBEAT_FILE)
            event->file.name = value.rest;
        else if (field == HEARTBEAT_OFFSET)
            event->file.offset = cursor_packed(&value);
        body->failed |= value.failed;
    }
}

static void parse_body(struct event_parser *self, struct cursor *body, uint16_t flags,
                       struct binlog_event *event)
{
    switch (event->kind) {
    case BINLOG_ROWS:
        parse_rows(self, body, event);
        break;
    case BINLOG_TABLE_MAP:
        parse_map(body, &event->map);
        break;
    case BINLOG_GTID:
        parse_group(body, event);
        break;
    case BINLOG_QUERY:
        parse_query(self, body, flags, event);
        break;
    case BINLOG_XID:
        event->xid = cursor_integer(body, 8);
        break;
    case BINLOG_XA_PREPARE:
        event->prepare.is_one_phase = cursor_byte(body) != 0;
        event->prepare.xa = parse_xa_id(body, 4);
        break;
    case BINLOG_ROTATE:
        event->file.offset = cursor_integer(body, 8);
        event->file.name = body->rest;
        break;
    case BINLOG_HEARTBEAT:
        parse_heartbeat(body, event);
        break;
    case BINLOG_EARLIER_GTIDS:
        VECTOR_FREE(self->ranges);
        (event->type == LOG_GTID_LIST ? parse_gtid_list : parse_previous_gtids)(body, &self->ranges);
        event->ranges = self->ranges;
        break;
    case BINLOG_INCIDENT:
        cursor_take(body, 2); /* its kind, of which there is one */
        event->message = cursor_take(body, cursor_has_more(body) ? cursor_byte(body) : 0);
        break;
    case BINLOG_FORMAT:
    case BINLOG_IGNORABLE:
        break;
    }
}

enum parse_result event_parse(struct event_parser *self, struct slice bytes, struct binlog_event *event)
{
    uint16_t flags = load_le16(bytes.data + HEADER_FLAGS);
    event->type = bytes.data[HEADER_TYPE];
    event->kind = known_types[event->type].kind;
    event->is_artificial = (flags & FLAG_ARTIFICIAL) != 0;
    event->seconds = load_le32(bytes.data + HEADER_SECONDS);
    event->server_id = load_le32(bytes.data + HEADER_SERVER_ID);
    event->end_offset = load_le32(bytes.data + HEADER_END_OFFSET);
    event->body = slice_after(bytes, HEADER_SIZE);
    if (UNLIKELY(known_types[event->type].name == NULL))
        return (flags & FLAG_IGNORABLE) != 0 ? PARSE_DONE : PARSE_UNKNOWN;
    struct cursor body = cursor_at(event->body);
    parse_body(self, &body, flags, event);
    return body.failed ? PARSE_MALFORMED : PARSE_DONE;
}

void event_parser_free(struct event_parser *self)
{
    inflater_free(&self->inflater);
    VECTOR_FREE(self->ranges);
}
