#include "drivers/net/dpdk/mbuf_queue.h"

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "drivers/net/port/frame.h"

uint16_t mbuf_room_for(size_t payload_max)
{
    return (uint16_t)(RTE_PKTMBUF_HEADROOM + FRAME_HEADERS_SIZE + payload_max + BYTES_PADDING);
}

static unsigned queue_receive(struct port_queue *queue, struct datagram *datagrams)
{
    struct mbuf_queue *self = (struct mbuf_queue *)queue;
    if (self->received_count > 0)
        rte_pktmbuf_free_bulk(self->received, self->received_count);
    self->received_count = self->pull(self, self->received, PORT_BURST);
    unsigned count = 0;
    for (unsigned index = 0; index < self->received_count; index++) {
        struct rte_mbuf *frame = self->received[index];
        struct endpoint to;
        if (frame_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, &datagrams[count], &to) &&
            to.address == self->local.address && to.port == self->local.port)
            count++;
        else
            queue->bad_frames++;
    }
    return count;
}

static bool queue_flush(struct port_queue *queue)
{
    struct mbuf_queue *self = (struct mbuf_queue *)queue;
    if (self->outgoing_count == 0)
        return true;
    unsigned sent = self->push(self, self->outgoing, self->outgoing_count);
    self->outgoing_count -= sent;
    memmove(self->outgoing, self->outgoing + sent, self->outgoing_count * sizeof(struct rte_mbuf *));
    return self->outgoing_count == 0;
}

static uint8_t *queue_prepare(struct port_queue *queue)
{
    struct mbuf_queue *self = (struct mbuf_queue *)queue;
    if (self->outgoing_count == PORT_BURST)
        queue_flush(queue);
    if (self->outgoing_count == PORT_BURST)
        return NULL;
    if (self->prepared == NULL && (self->prepared = rte_pktmbuf_alloc(self->pool)) == NULL)
        return NULL;
    return rte_pktmbuf_mtod_offset(self->prepared, uint8_t *, FRAME_HEADERS_SIZE);
}

static void leave_checksums_to_device(struct rte_mbuf *frame, uint64_t flags)
{
    struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
    frame->ol_flags = RTE_MBUF_F_TX_IPV4 | flags;
    frame->l2_len = RTE_ETHER_HDR_LEN;
    frame->l3_len = sizeof *ip;
    if ((flags & RTE_MBUF_F_TX_IP_CKSUM) != 0)
        ip->hdr_checksum = 0;
    if ((flags & RTE_MBUF_F_TX_UDP_CKSUM) != 0)
        ((struct rte_udp_hdr *)(ip + 1))->dgram_cksum = rte_ipv4_phdr_cksum(ip, frame->ol_flags);
}

static void queue_send(struct port_queue *queue, const struct endpoint *to, size_t length)
{
    struct mbuf_queue *self = (struct mbuf_queue *)queue;
    struct rte_mbuf *frame = self->prepared;
    frame_build(rte_pktmbuf_mtod(frame, uint8_t *), &self->local, to, length);
    frame->pkt_len = frame->data_len = (uint16_t)(FRAME_HEADERS_SIZE + length);
    if (self->checksum_flags != 0)
        leave_checksums_to_device(frame, self->checksum_flags);
    self->outgoing[self->outgoing_count++] = frame;
    self->prepared = NULL;
}

void mbuf_queue_init(struct mbuf_queue *self, size_t payload_max)
{
    self->queue = (struct port_queue){
        .receive = queue_receive,
        .prepare = queue_prepare,
        .send = queue_send,
        .flush = queue_flush,
        .payload_max = payload_max,
        .descriptor = -1,
    };
}
