#include "drivers/net/port/frame.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#define IP_HEADER_SIZE 20
#define UDP_HEADER_SIZE 8

uint16_t internet_checksum(const uint8_t *data, size_t length)
{
    uint32_t sum = length % 2 != 0 ? (uint32_t)data[length - 1] << 8 : 0;
    for (size_t index = 0; index + 1 < length; index += 2)
        sum += load_be16(data + index);
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

void frame_build(uint8_t *frame, const struct endpoint *from, const struct endpoint *to,
                 size_t payload_length)
{
    memcpy(frame, to->mac, ETHER_ADDR_LEN);
    memcpy(frame + ETHER_ADDR_LEN, from->mac, ETHER_ADDR_LEN);
    store_be16(frame + 12, ETHERTYPE_IP);

    uint8_t *ip = frame + ETHER_HDR_LEN;
    memset(ip, 0, IP_HEADER_SIZE + UDP_HEADER_SIZE);
    ip[0] = IPVERSION << 4 | IP_HEADER_SIZE / 4;
    store_be16(ip + 2, (uint16_t)(IP_HEADER_SIZE + UDP_HEADER_SIZE + payload_length));
    store_be16(ip + 6, IP_DF);
    ip[8] = IPDEFTTL;
    ip[9] = IPPROTO_UDP;
    store_be32(ip + 12, from->address);
    store_be32(ip + 16, to->address);
    store_be16(ip + 10, internet_checksum(ip, IP_HEADER_SIZE));

    uint8_t *udp = ip + IP_HEADER_SIZE;
    store_be16(udp, from->port);
    store_be16(udp + 2, to->port);
    store_be16(udp + 4, (uint16_t)(UDP_HEADER_SIZE + payload_length));
}

uint8_t *frame_ip_payload(uint8_t *frame, size_t length, size_t *payload_length)
{
    if (length < ETHER_HDR_LEN + IP_HEADER_SIZE || load_be16(frame + 12) != ETHERTYPE_IP)
        return NULL;
    uint8_t *ip = frame + ETHER_HDR_LEN;
    size_t header_size = (size_t)(ip[0] & 0xf) * 4;
    size_t ip_length = load_be16(ip + 2);
    if (ip[0] >> 4 != IPVERSION || header_size < IP_HEADER_SIZE || ip_length < header_size ||
        ip_length > length - ETHER_HDR_LEN || (load_be16(ip + 6) & (IP_MF | IP_OFFMASK)) != 0 ||
        internet_checksum(ip, header_size) != 0)
        return NULL;
    *payload_length = ip_length - header_size;
    return ip + header_size;
}

uint16_t frame_udp_port(const uint8_t *frame, size_t length, uint32_t address)
{
    const uint8_t *ip = frame + ETHER_HDR_LEN;
    if (length < FRAME_HEADERS_SIZE || load_be16(frame + 12) != ETHERTYPE_IP || ip[9] != IPPROTO_UDP ||
        load_be32(ip + 16) != address)
        return 0;
    size_t udp = ETHER_HDR_LEN + (size_t)(ip[0] & 0xf) * 4;
    return udp + UDP_HEADER_SIZE <= length ? load_be16(frame + udp + 2) : 0;
}

bool frame_parse(uint8_t *frame, size_t length, struct datagram *datagram, struct endpoint *to)
{
    const uint8_t *ip = frame + ETHER_HDR_LEN;
    size_t udp_length = 0;
    uint8_t *udp = frame_ip_payload(frame, length, &udp_length);
    if (udp == NULL || ip[9] != IPPROTO_UDP || udp_length < UDP_HEADER_SIZE ||
        load_be16(udp + 4) != udp_length)
        return false;

    *to = (struct endpoint){.address = load_be32(ip + 16), .port = load_be16(udp + 2)};
    memcpy(to->mac, frame, ETHER_ADDR_LEN);
    datagram->from = (struct endpoint){.address = load_be32(ip + 12), .port = load_be16(udp)};
    memcpy(datagram->from.mac, frame + ETHER_ADDR_LEN, ETHER_ADDR_LEN);
    datagram->data = udp + UDP_HEADER_SIZE;
    datagram->length = udp_length - UDP_HEADER_SIZE;
    return true;
}
