/* Ethernet, IPv4 and UDP headers around a datagram. */
#pragma once

#include "drivers/net/port/port.h"

#define FRAME_HEADERS_SIZE 42

/* Writes the headers before a payload that is already in place. The UDP checksum is left out, as IPv4
 * allows: a packet that crosses a network carries an authentication tag. */
void frame_build(uint8_t *frame, const struct endpoint *from, const struct endpoint *to,
                 size_t payload_length);

/* Accepts a whole, unfragmented UDP datagram with a sound IP header. */
bool frame_parse(uint8_t *frame, size_t length, struct datagram *datagram, struct endpoint *to);

/* The payload of a whole, unfragmented IPv4 packet with a sound header, or NULL. */
uint8_t *frame_ip_payload(uint8_t *frame, size_t length, size_t *payload_length);
/* A quick look that checks nothing else: the UDP port of a frame for this address, or 0. */
uint16_t frame_udp_port(const uint8_t *frame, size_t length, uint32_t address);

uint16_t internet_checksum(const uint8_t *data, size_t length);
