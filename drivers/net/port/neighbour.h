/* What a port that owns its address must answer by itself: ARP requests and pings. */
#pragma once

#include "drivers/net/port/port.h"

#define ARP_FRAME_SIZE 42

/* Turns such a request into its reply, in place and at the same length. False for any other frame. */
bool neighbour_answer(uint8_t *frame, size_t length, const struct endpoint *local);
/* A gratuitous ARP request, which tells switches and neighbours where the address now is. */
void neighbour_announce(uint8_t frame[ARP_FRAME_SIZE], const struct endpoint *local);
