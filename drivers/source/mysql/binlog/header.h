/* The header that every event has, and the log's numbers for the types of events. */
#pragma once

#include "frontier/base/bytes.h"

enum {
    HEADER_SECONDS = 0,
    HEADER_TYPE = 4,
    HEADER_SERVER_ID = 5,
    HEADER_LENGTH = 9,
    HEADER_END_OFFSET = 13,
    HEADER_FLAGS = 17,
    HEADER_SIZE = 19,
};

#define CHECKSUM_SIZE 4
/* The largest max_allowed_packet, and room for headers. */
#define EVENT_SIZE_MAX (1025 * MIB)

enum event_flag {
    FLAG_FILE_IN_USE = 0x01,
    FLAG_THREAD_SPECIFIC = 0x04,
    FLAG_ARTIFICIAL = 0x20,
    FLAG_IGNORABLE = 0x80,
};

enum log_event_type {
    LOG_QUERY = 2,
    LOG_STOP = 3,
    LOG_ROTATE = 4,
    LOG_INTVAR = 5,
    LOG_APPEND_BLOCK = 9,
    LOG_DELETE_FILE = 11,
    LOG_RAND = 13,
    LOG_USER_VAR = 14,
    LOG_FORMAT = 15,
    LOG_XID = 16,
    LOG_BEGIN_LOAD = 17,
    LOG_EXECUTE_LOAD = 18,
    LOG_TABLE_MAP = 19,
    LOG_WRITE_V1 = 23,
    LOG_UPDATE_V1 = 24,
    LOG_DELETE_V1 = 25,
    LOG_INCIDENT = 26,
    LOG_HEARTBEAT = 27,
    LOG_IGNORABLE = 28,
    LOG_ROWS_QUERY = 29,
    LOG_WRITE = 30,
    LOG_UPDATE = 31,
    LOG_DELETE = 32,
    LOG_GTID = 33,
    LOG_ANONYMOUS_GTID = 34,
    LOG_PREVIOUS_GTIDS = 35,
    LOG_TRANSACTION_CONTEXT = 36,
    LOG_VIEW_CHANGE = 37,
    LOG_XA_PREPARE = 38,
    LOG_PARTIAL_UPDATE = 39,
    LOG_PAYLOAD = 40,
    LOG_HEARTBEAT_V2 = 41,
    LOG_TAGGED_GTID = 42,
    /* MariaDB's own. */
    LOG_ANNOTATE_ROWS = 160,
    LOG_CHECKPOINT = 161,
    LOG_DOMAIN_GTID = 162,
    LOG_GTID_LIST = 163,
    LOG_START_ENCRYPTION = 164,
    LOG_COMPRESSED_QUERY = 165,
    LOG_COMPRESSED_WRITE_V1 = 166,
    LOG_COMPRESSED_UPDATE_V1 = 167,
    LOG_COMPRESSED_DELETE_V1 = 168,
    LOG_COMPRESSED_WRITE = 169,
    LOG_COMPRESSED_UPDATE = 170,
    LOG_COMPRESSED_DELETE = 171,
};
