/* One thread's queue on a network port: UDP datagrams in bursts, with no blocking call. */
#pragma once

#include "frontier/base/bytes.h"

#define PORT_BURST 32
#define IP_UDP_HEADERS_SIZE 28
#define MTU_MIN 576
#define MTU_MAX 9000
#define ENDPOINT_TEXT_SIZE 24

struct endpoint {
    uint32_t address; /* IPv4, in host order */
    uint16_t port;
    uint8_t mac[6]; /* the next hop, where the port builds its own frames */
};

/* ADDRESS:PORT. Returns `text`. */
char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE]);

struct datagram {
    struct endpoint from;
    uint8_t *data; /* BYTES_PADDING readable bytes follow it */
    size_t length;
};

struct port_queue {
    /* Fills up to PORT_BURST datagrams, which stay valid until the next call. */
    unsigned (*receive)(struct port_queue *self, struct datagram *datagrams);
    /* Room for one payload, or NULL while the port is full. */
    uint8_t *(*prepare)(struct port_queue *self);
    /* Queues the payload that was last prepared. */
    void (*send)(struct port_queue *self, const struct endpoint *to, size_t length);
    /* Passes queued payloads on. Returns false if some have to wait for another call. */
    bool (*flush)(struct port_queue *self);
    size_t payload_max;
    int descriptor;       /* readable when datagrams wait, or -1 */
    bool wakes_reader;    /* by that descriptor or by a doorbell; if not, an idle reader must keep looking */
    uint64_t frames_seen; /* by a port that takes frames which it does not return; that is work too */
    uint64_t bad_frames;
    uint64_t foreign_frames; /* for another address, port or protocol */
    uint64_t handed_over;    /* to the queue that they were meant for */
    uint64_t overflows;      /* dropped because that queue, or the kernel's, was full */
};
