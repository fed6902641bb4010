#include "drivers/net/port/neighbour.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/ip_icmp.h>

#include "drivers/net/port/frame.h"

#define ARP_OPERATION 20
#define ARP_SENDER 22
#define ARP_TARGET 32
#define ARP_PARTY_SIZE 10 /* a MAC and an IPv4 address */

/* From the frame's type on: ARP, for Ethernet and IPv4, a request. */
static const uint8_t arp_request[] = {8, 6, 0, 1, 8, 0, ETHER_ADDR_LEN, 4, 0, ARPOP_REQUEST};

static void write_party(uint8_t *party, const struct endpoint *endpoint)
{
    memcpy(party, endpoint->mac, ETHER_ADDR_LEN);
    store_be32(party + ETHER_ADDR_LEN, endpoint->address);
}

static bool answer_arp(uint8_t *frame, size_t length, const struct endpoint *local)
{
    if (length < ARP_FRAME_SIZE || memcmp(frame + 12, arp_request, sizeof arp_request) != 0 ||
        load_be32(frame + ARP_TARGET + ETHER_ADDR_LEN) != local->address ||
        load_be32(frame + ARP_SENDER + ETHER_ADDR_LEN) == local->address) /* an announcement */
        return false;
    store_be16(frame + ARP_OPERATION, ARPOP_REPLY);
    memcpy(frame + ARP_TARGET, frame + ARP_SENDER, ARP_PARTY_SIZE);
    write_party(frame + ARP_SENDER, local);
    return true;
}

static bool answer_ping(uint8_t *frame, size_t length, const struct endpoint *local)
{
    uint8_t *ip = frame + ETHER_HDR_LEN;
    size_t size = 0;
    uint8_t *icmp = frame_ip_payload(frame, length, &size);
    if (icmp == NULL || ip[9] != IPPROTO_ICMP || load_be32(ip + 16) != local->address || size < ICMP_MINLEN ||
        icmp[0] != ICMP_ECHO || internet_checksum(icmp, size) != 0)
        return false;
    icmp[0] = ICMP_ECHOREPLY;
    store_be16(icmp + 2, 0);
    store_be16(icmp + 2, internet_checksum(icmp, size));
    store_be32(ip + 16, load_be32(ip + 12));
    store_be32(ip + 12, local->address);
    ip[8] = IPDEFTTL;
    store_be16(ip + 10, 0);
    store_be16(ip + 10, internet_checksum(ip, (size_t)(icmp - ip)));
    return true;
}

bool neighbour_answer(uint8_t *frame, size_t length, const struct endpoint *local)
{
    if (!answer_arp(frame, length, local) && !answer_ping(frame, length, local))
        return false;
    memcpy(frame, frame + ETHER_ADDR_LEN, ETHER_ADDR_LEN);
    memcpy(frame + ETHER_ADDR_LEN, local->mac, ETHER_ADDR_LEN);
    return true;
}

void neighbour_announce(uint8_t frame[ARP_FRAME_SIZE], const struct endpoint *local)
{
    memset(frame, 0xff, ETHER_ADDR_LEN);
    memcpy(frame + ETHER_ADDR_LEN, local->mac, ETHER_ADDR_LEN);
    memcpy(frame + 12, arp_request, sizeof arp_request);
    write_party(frame + ARP_SENDER, local);
    write_party(frame + ARP_TARGET, &(struct endpoint){.address = local->address});
}
