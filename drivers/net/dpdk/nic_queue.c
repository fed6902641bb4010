#include "drivers/net/dpdk/nic_queue.h"

#include <rte_ethdev.h>

#include "drivers/net/port/frame.h"
#include "drivers/net/port/neighbour.h"

static bool has_tag(const struct rte_mbuf *frame)
{
    return frame->data_len >= RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN &&
           rte_pktmbuf_mtod(frame, struct rte_ether_hdr *)->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN);
}

/* In software, which works on every device. A frame that the device had no room for comes again. */
static void add_tags(const struct nic_queue *self, struct rte_mbuf **frames, unsigned count)
{
    for (unsigned index = 0; index < count; index++) {
        frames[index]->vlan_tci = self->vlan;
        if (!has_tag(frames[index]))
            rte_vlan_insert(&frames[index]);
    }
}

/* Returns the VLAN's number, or 0. Some virtual functions take the tag off without being asked. */
static uint16_t remove_tag(struct rte_mbuf *frame)
{
    if ((frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) == 0 &&
        (!has_tag(frame) || rte_vlan_strip(frame) != 0))
        return 0;
    return frame->vlan_tci & RTE_ETHER_MAX_VLAN_ID;
}

/* With no link a device stops taking frames. They are lost instead, so that the core can rest. */
static unsigned push(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned count)
{
    const struct nic_queue *self = (struct nic_queue *)mbufs;
    if (self->vlan != 0)
        add_tags(self, frames, count);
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
    return frame->nb_segs > 1 ||
           (frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_BAD ||
           rte_pktmbuf_tailroom(frame) < BYTES_PADDING;
}

/* One that is for the port's address shows that `vlan` and the switch disagree. */
static void drop_from_other_vlan(struct nic_queue *self, struct rte_mbuf *frame, uint16_t vlan)
{
    uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
    const struct endpoint *first = &self->siblings[0].mbufs.local;
    if (frame_udp_port(bytes, frame->data_len, first->address) != 0 ||
        neighbour_answer(bytes, frame->data_len, first))
        __atomic_store_n(&self->other_vlan, vlan + 1, __ATOMIC_RELAXED);
    self->mbufs.queue.foreign_frames++;
    rte_pktmbuf_free(frame);
}

/* Returns whether the frame is this core's. Any other is dealt with here. */
static bool sort(struct nic_queue *self, struct rte_mbuf *frame)
{
    struct port_queue *queue = &self->mbufs.queue;
    /* e1000 and vmxnet3 split a jumbo frame, though its first buffer has room for all of it. */
    if (UNLIKELY(frame->nb_segs > 1))
        rte_pktmbuf_linearize(frame);
    uint16_t vlan = self->vlan != 0 || UNLIKELY(has_tag(frame)) ? remove_tag(frame) : 0;
    if (vlan != self->vlan) {
        drop_from_other_vlan(self, frame, vlan);
        return false;
    }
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

static void count_device_drops(struct nic_queue *self)
{
    uint64_t drops = __atomic_load_n(&self->device_drops, __ATOMIC_RELAXED);
    if (UNLIKELY(drops != self->counted_drops)) {
        /* A device's counter may wrap, or start anew. */
        self->mbufs.queue.overflows += drops > self->counted_drops ? drops - self->counted_drops : 0;
        self->counted_drops = drops;
    }
}

static unsigned pull(struct mbuf_queue *mbufs, struct rte_mbuf **frames, unsigned most)
{
    struct nic_queue *self = (struct nic_queue *)mbufs;
    if (UNLIKELY(__atomic_load_n(&self->owes_announcement, __ATOMIC_RELAXED)))
        announce(self);
    count_device_drops(self);
    /* The ring gets at most half of a burst, so that the device's queue is never starved. */
    unsigned count = rte_ring_dequeue_burst(self->handed, (void **)frames, most / 2, NULL);
    if (UNLIKELY(!self->receives))
        return count;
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
