/* The datagrams of a stream. A stream carries one session of one source to one core. Little-endian.
 *
 *   header  version:8 kind:8 core:16 session:32 number:64
 *   data    offset:64, then bytes of the stream; with none it only asks for an ack
 *   ack     largest number seen:64, credit limit:64, then received spans of the stream, start:64 end:64
 *
 * A packet's number is never used again, not even when its bytes are sent again. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/span.h"

#define WIRE_VERSION 1
#define PACKET_HEADER_SIZE 16
#define PACKET_NUMBER_OFFSET 8
#define DATA_HEADER_SIZE (PACKET_HEADER_SIZE + 8)
#define ACK_SPANS_MAX 31 /* so that an ack fits the least MTU that a sender falls back to */

enum packet_kind {
    PACKET_DATA = 1,
    PACKET_ACK = 2,
};

struct packet {
    enum packet_kind kind;
    uint16_t core;
    uint32_t session;
    uint64_t number;

    uint64_t offset; /* data */
    struct slice bytes;

    uint64_t largest; /* ack */
    uint64_t credit_limit;
    size_t span_count;
    struct span spans[ACK_SPANS_MAX]; /* sorted */
};

/* Writes all but a data packet's bytes, and returns the length so far. */
size_t packet_write(const struct packet *packet, uint8_t *datagram);
/* Reads only what is never encrypted: kind, core, session and number. */
bool packet_parse_header(struct packet *packet, struct slice datagram);
bool packet_parse(struct packet *packet, struct slice datagram);
