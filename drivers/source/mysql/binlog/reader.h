/* Turns the bytes of a binary log into events. It does no I/O.
 *
 * The bytes are the events end to end, without a file's magic number or a packet's framing and status byte,
 * in pieces of any size. An event that lies whole in a piece is not copied. Nothing of an event is given
 * before its checksum is checked. What is compressed is given as if it were not: a compressed transaction
 * comes as its events, which are unpacked one at a time. */
#pragma once

#include "drivers/source/mysql/binlog/event.h"
#include "frontier/base/error.h"

/* A compressed transaction is one event of up to 1 GiB. One above this size waits in the spool. */
#define BINLOG_HELD_MAX (8 * MIB)

/* Room outside memory for one event. Writing at offset 0 starts another. */
struct binlog_spool {
    bool (*write)(struct binlog_spool *self, uint64_t offset, struct slice bytes, struct error *error);
    bool (*read)(struct binlog_spool *self, uint64_t offset, uint8_t *bytes, size_t length,
                 struct error *error);
};

enum binlog_step {
    BINLOG_GAVE_EVENT,
    BINLOG_NEEDS_BYTES,
    BINLOG_FAILED, /* for good. A damaged or unknown event is ERROR_UNREADABLE, with its type and place */
};

/* `has_checksums` holds until the first format description: it is what the connection asked for. Without a
 * spool, every event is held in memory. */
struct binlog_reader *binlog_reader_create(bool has_checksums, struct binlog_spool *spool);
void binlog_reader_destroy(struct binlog_reader *self);

/* Only at the start and after BINLOG_NEEDS_BYTES. The bytes must stay until that is returned again. */
void binlog_reader_feed(struct binlog_reader *self, struct slice bytes);
/* The event is valid until the next call. */
enum binlog_step binlog_reader_next(struct binlog_reader *self, struct binlog_event *event,
                                    struct error *error);

/* Whether MariaDB wrote the file that is being read. */
bool binlog_reader_is_mariadb(const struct binlog_reader *self);
/* For messages: the file, as the last rotation named it. */
const char *binlog_reader_file(const struct binlog_reader *self);
