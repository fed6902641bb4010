/* What the events of a binary log say, for MySQL and MariaDB alike. Slices point into the event. */
#pragma once

#include "frontier/base/bytes.h"

#define BINLOG_UUID_SIZE 16
#define BINLOG_TAG_MAX 32
#define BINLOG_XID_DATA_MAX 128

enum binlog_kind {
    BINLOG_IGNORABLE,     /* known to change no row, or marked so by the server */
    BINLOG_FORMAT,        /* starts each file; the reader has taken note of it */
    BINLOG_ROTATE,        /* file */
    BINLOG_HEARTBEAT,     /* file: the server has sent all up to there */
    BINLOG_EARLIER_GTIDS, /* ranges: MySQL's previous GTIDs, or MariaDB's GTID list */
    BINLOG_GTID,          /* group: it starts a transaction or a lone statement */
    BINLOG_QUERY,         /* query: BEGIN, COMMIT, DDL, XA, or a change in statement format, LOAD DATA too */
    BINLOG_XID,           /* xid: a commit */
    BINLOG_XA_PREPARE,    /* prepare */
    BINLOG_TABLE_MAP,     /* map */
    BINLOG_ROWS,          /* rows */
    BINLOG_INCIDENT,      /* message: the server says that changes are missing from its log */
};

/* MySQL's has a UUID and perhaps a tag, and MariaDB's a domain and a server. The rest is zeros. */
struct binlog_gtid {
    uint8_t uuid[BINLOG_UUID_SIZE];
    char tag[BINLOG_TAG_MAX + 1];
    uint32_t domain;
    uint32_t server_id;
    uint64_t number;
};

/* MariaDB lists only the last GTID of each domain and server, so there `last` is the first's number. */
struct binlog_gtid_range {
    struct binlog_gtid first;
    uint64_t last; /* inclusive */
};

struct binlog_gtid_ranges {
    struct binlog_gtid_range *items;
    size_t count;
};

/* The name of an XA transaction. */
struct binlog_xa_id {
    uint32_t format;
    struct slice global;
    struct slice branch;
};

struct binlog_group {
    struct binlog_gtid gtid;
    bool is_anonymous;          /* MySQL without gtid_mode */
    int64_t commit_us;          /* on the server that is read; MariaDB's is in whole seconds */
    int64_t original_commit_us; /* on the server that first committed it */
    /* MySQL only. */
    bool may_have_statements;
    uint64_t length; /* of the whole group in the log; 0 if it is not said */
    /* MariaDB only. It logs no BEGIN. */
    bool is_standalone; /* one statement, which no commit follows */
    bool is_ddl;
    bool is_transactional;
    bool prepares_xa;
    bool completes_xa;
    struct binlog_xa_id xa; /* with either of those two */
    /* Under binlog_alter_two_phase an ALTER is logged when it starts, and again when it ends. */
    bool starts_alter;
    bool rolls_back_alter;
};

struct binlog_query {
    struct slice database; /* the session's default, in UTF-8; may be empty */
    struct slice text;     /* in the character set of `client_collation` */
    uint64_t sql_mode;
    uint32_t client_collation; /* 0 if it is not said */
    bool uses_temporary_table; /* or something else that belongs to its session */
};

struct binlog_prepare {
    struct binlog_xa_id xa;
    bool is_one_phase; /* then it is the commit */
};

/* One comes before the rows of each statement. Equal descriptions mean equal tables, so only a new one needs
 * table_map_parse. */
struct binlog_map {
    uint64_t table_id;
    struct slice database;
    struct slice table;
    struct slice description;
};

enum binlog_operation {
    BINLOG_INSERT,
    BINLOG_UPDATE,
    BINLOG_DELETE,
};

struct binlog_rows {
    uint64_t table_id;
    enum binlog_operation operation;
    size_t column_count;
    bool lacks_columns;  /* its session's binlog_row_image was not FULL, so it cannot be decoded */
    bool has_json_diffs; /* its new images may */
    bool ends_statement; /* table ids mean nothing after it */
    /* Foreign keys may have changed other rows, which the log lacks. The server that first ran the statement
     * decides that, so a replica of a newer version can still have such events. */
    bool hides_cascades;
    struct slice images; /* may be empty; see values/row_decoder.h */
};

struct binlog_file {
    struct slice name;
    uint64_t offset;
};

struct binlog_event {
    enum binlog_kind kind;
    uint8_t type;       /* the log's own number */
    bool is_artificial; /* made for this connection, and not in the log */
    uint32_t seconds;
    uint32_t server_id;
    uint32_t end_offset; /* in its file, modulo 4 GiB; inside a compressed transaction, the end of that */
    struct slice body;   /* without header and checksum */
    union {
        struct binlog_file file;
        struct binlog_gtid_ranges ranges;
        struct binlog_group group;
        struct binlog_query query;
        uint64_t xid;
        struct binlog_prepare prepare;
        struct binlog_map map;
        struct binlog_rows rows;
        struct slice message;
    };
};
