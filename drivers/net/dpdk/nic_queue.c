#include "drivers/net/dpdk/nic_queue.h"

#include <rte_ethdev.h>

#include "drivers/net/port/frame.h"
#include "drivers/net/port/neighbour.h"

/* With no link a device stops taking frames. They are lost instead, so that the core can rest. */
static unsigned push(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned count)
{
    const struct nic_queue *self = (struct nic_queue *)mbufs;
    if (!__atomic_load_n(&self->link_is_down, __ATOMIC_RELAXED))
        return rte_eth_tx_burst(self->device, self->index, frames, (uint16_t)count);
    rte_pktmbuf_free_bulk(frames, count);
    return count;
}

static void send_or_drop(struct nic_queue *self, struct rte_mbuf *frame)
{
    frame->ol_flags = 0;
    if (push(&self->mbufs, &frame, 1) == 0)
        rte_pktmbuf_free(frame);
}

static void announce(struct nic_queue *self)
{
    struct rte_mbuf *frame = rte_pktmbuf_alloc(self->mbufs.pool);
    if (frame == NULL)
        return;
    __atomic_store_n(&self->owes_announcement, false, __ATOMIC_RELAXED);
    frame->pkt_len = frame->data_len = ARP_FRAME_SIZE;
    neighbour_announce(rte_pktmbuf_mtod(frame, uint8_t *), &self->mbufs.local);
    send_or_drop(self, frame);
}

static bool is_damaged(const struct rte_mbuf *frame)
{
    return (frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_BAD ||
           rte_pktmbuf_tailroom(frame) < BYTES_PADDING;
}

/* Returns whether the frame is this core's. Any other is dealt with here. */
static bool sort(struct nic_queue *self, struct rte_mbuf *frame)
{
    struct port_queue *queue = &self->mbufs.queue;
    uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
    const struct endpoint *first = &self->siblings[0].mbufs.local;
    unsigned owner = (unsigned)frame_udp_port(bytes, frame->data_len, first->address) - first->port;
    if (UNLIKELY(is_damaged(frame))) {
        queue->bad_frames++;
    } else if (LIKELY(owner == self->index)) {
        return true;
    } else if (owner < self->count) {
        bool has_room = rte_ring_enqueue(self->siblings[owner].handed, frame) == 0;
        *(has_room ? &queue->handed_over : &queue->overflows) += 1;
        if (has_room)
            return false;
    } else if (neighbour_answer(bytes, frame->data_len, first)) {
        send_or_drop(self, frame);
        return false;
    } else {
        queue->foreign_frames++;
    }
    rte_pktmbuf_free(frame);
    return false;
}

static unsigned pull(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned most)
{
    struct nic_queue *self = (struct nic_queue *)mbufs;
    if (UNLIKELY(__atomic_load_n(&self->owes_announcement, __ATOMIC_RELAXED)))
        announce(self);
    /* The ring gets at most half of a burst, so that the device's queue is never starved. */
    unsigned count = rte_ring_dequeue_burst(self->handed, (void **)frames, most / 2, NULL);
    struct rte_mbuf *arrived[PORT_BURST];
    unsigned arrivals =
        rte_eth_rx_burst(self->device, self->index, arrived, (uint16_t)(count > 0 ? most / 2 : most));
    for (unsigned index = 0; index < arrivals; index++)
        if (sort(self, arrived[index]))
            frames[count++] = arrived[index];
    mbufs->queue.frames_seen += arrivals;
    return count;
}

void nic_queue_init(struct nic_queue *self, size_t payload_max)
{
    self->mbufs.pull = pull;
    self->mbufs.push = push;
    mbuf_queue_init(&self->mbufs, payload_max);
}
