/* Reads one whole event, whose checksum has been checked and taken off. */
#pragma once

#include "drivers/source/mysql/binlog/event.h"
#include "drivers/source/mysql/binlog/inflate.h"

/* All zeros is ready. It holds what an event's slices point to, where that is not the event. */
struct event_parser {
    struct inflater inflater;
    struct binlog_gtid_ranges ranges;
};

enum parse_result {
    PARSE_DONE,
    PARSE_MALFORMED,
    PARSE_UNKNOWN, /* and not marked as ignorable */
};

/* The body of a format description or a compressed transaction is left to the caller. */
enum parse_result event_parse(struct event_parser *self, struct slice bytes, struct binlog_event *event);
void event_parser_free(struct event_parser *self);

/* As SHOW BINLOG EVENTS has it, or "unknown". */
const char *event_type_name(uint8_t type);
