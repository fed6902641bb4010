#include "dataplane/wire/packet.h"

#define ACK_HEADER_SIZE (PACKET_HEADER_SIZE + 16)
#define SPAN_SIZE 16
#define OFFSET_MAX (UINT64_C(1) << 62)

size_t packet_write(const struct packet *packet, uint8_t *datagram)
{
    datagram[0] = WIRE_VERSION;
    datagram[1] = (uint8_t)packet->kind;
    store_le16(datagram + 2, packet->core);
    store_le32(datagram + 4, packet->session);
    store_le64(datagram + PACKET_NUMBER_OFFSET, packet->number);
    if (packet->kind == PACKET_DATA) {
        store_le64(datagram + PACKET_HEADER_SIZE, packet->offset);
        return DATA_HEADER_SIZE;
    }
    store_le64(datagram + PACKET_HEADER_SIZE, packet->largest);
    store_le64(datagram + PACKET_HEADER_SIZE + 8, packet->credit_limit);
    uint8_t *at = datagram + ACK_HEADER_SIZE;
    for (size_t index = 0; index < packet->span_count; index++, at += SPAN_SIZE) {
        store_le64(at, packet->spans[index].start);
        store_le64(at + 8, packet->spans[index].end);
    }
    return (size_t)(at - datagram);
}

static bool parse_ack(struct packet *packet, struct slice datagram)
{
    if (datagram.length < ACK_HEADER_SIZE || (datagram.length - ACK_HEADER_SIZE) % SPAN_SIZE != 0)
        return false;
    packet->largest = load_le64(datagram.data + PACKET_HEADER_SIZE);
    packet->credit_limit = load_le64(datagram.data + PACKET_HEADER_SIZE + 8);
    packet->span_count = (datagram.length - ACK_HEADER_SIZE) / SPAN_SIZE;
    if (packet->span_count > ACK_SPANS_MAX)
        return false;
    const uint8_t *at = datagram.data + ACK_HEADER_SIZE;
    for (size_t index = 0; index < packet->span_count; index++, at += SPAN_SIZE) {
        struct span span = packet->spans[index] = span_of(load_le64(at), load_le64(at + 8));
        if (span.start >= span.end || (index > 0 && span.start <= packet->spans[index - 1].end))
            return false;
    }
    return true;
}

bool packet_parse_header(struct packet *packet, struct slice datagram)
{
    if (datagram.length < DATA_HEADER_SIZE || datagram.data[0] != WIRE_VERSION ||
        (datagram.data[1] != PACKET_DATA && datagram.data[1] != PACKET_ACK))
        return false;
    packet->kind = (enum packet_kind)datagram.data[1];
    packet->core = load_le16(datagram.data + 2);
    packet->session = load_le32(datagram.data + 4);
    packet->number = load_le64(datagram.data + PACKET_NUMBER_OFFSET);
    return true;
}

bool packet_parse(struct packet *packet, struct slice datagram)
{
    if (!packet_parse_header(packet, datagram))
        return false;
    if (packet->kind == PACKET_ACK)
        return parse_ack(packet, datagram);
    packet->offset = load_le64(datagram.data + PACKET_HEADER_SIZE);
    packet->bytes = slice_after(datagram, DATA_HEADER_SIZE);
    return packet->offset < OFFSET_MAX;
}
