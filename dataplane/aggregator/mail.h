/* What the control core and the aggregators post to each other. */
#pragma once

#include "drivers/system/channel.h"
#include "drivers/system/mailbox.h"
#include "frontier/progress/checkpoint.h"

enum command_kind {
    COMMAND_OPEN_FEED,    /* text (the prefix of staged files' paths), output */
    COMMAND_OPEN_STREAM,  /* session, text (the source's name), window, secret */
    COMMAND_CUT,          /* seal and report all that the feed has */
    COMMAND_CLOSE_STREAM, /* session: the fence. Drop what is partial, then cut */
    COMMAND_SET_OUTPUT,   /* output: only async_flush can change */
    COMMAND_CLOSE_FEED,   /* discard all that is not reported */
};

struct output_settings {
    uint64_t file_size;
    uint64_t max_row_bytes;
    bool async_flush;
    bool diff;
    struct file_format format;
    enum compression compression;
};

struct command {
    struct letter letter;
    enum command_kind kind;
    uint32_t feed;
    uint32_t session;
    uint32_t window;
    bool has_secret; /* so the stream's packets are encrypted */
    uint8_t secret[SESSION_SECRET_SIZE];
    char *text;
    struct output_settings output;
};

struct reported_file {
    char *staged_name;
    char *topic;
    uint64_t schema;
    uint64_t rows;
    uint64_t bytes;
    uint64_t checksum;
};

/* The report's files hold exactly the rows of these bytes of the stream, besides those of chunks. */
struct stream_progress {
    uint32_t session;
    uint64_t from_offset;
    uint64_t to_offset;
    uint64_t rows; /* encoded since the stream opened, those of chunks too */
    struct timestamp through;
    bool has_log_mark;
    struct log_mark log;
    struct witness witness;
    uint32_t barrier; /* the last one that the stream has reached */
    bool closed;
};

enum report_kind {
    REPORT_CUT,           /* files, streams */
    REPORT_CHUNK,         /* files, session, chunk, chunk_wall */
    REPORT_STREAM_FAILED, /* session, text: its relay sent what makes no sense */
    REPORT_FEED_FAILED,   /* text: the disk failed */
    REPORT_FEED_CLOSED,
};

/* A core posts a feed's reports in order, each once its files are durable. */
struct report {
    struct letter letter;
    enum report_kind kind;
    uint32_t feed;
    uint32_t core;
    bool was_asked_for; /* by COMMAND_CUT */
    uint32_t session;
    uint64_t chunk;
    int64_t chunk_wall;
    char *text;
    VECTOR(struct reported_file) files;
    VECTOR(struct stream_progress) streams;
};

void report_free(struct report *report);
