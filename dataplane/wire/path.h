/* What a sender learns about the network to one core: how large a packet it carries, and whether it carries
 * any. It needs no ICMP: when the stream's first missing bytes are lost again and again while later, smaller
 * packets arrive, packets are made smaller. */
#pragma once

#include "drivers/net/port/port.h"
#include "frontier/base/error.h"
#include "frontier/base/timestamp.h"

struct path {
    size_t datagram_max;
    size_t datagram_size; /* in use */
    int64_t shrunk_ns;
    unsigned head_losses; /* since the stream last advanced */
    int64_t head_lost_ns;
    bool ever_answered;
    uint64_t unanswered; /* packets since the last answer */
    int64_t first_unanswered_ns;
    int64_t last_unanswered_ns;
};

void path_init(struct path *self, size_t datagram_max);
void path_on_sent(struct path *self, int64_t now_ns);
void path_on_answer(struct path *self);
void path_on_progress(struct path *self, int64_t now_ns);
/* A packet with the first missing bytes is lost, and a later one has arrived. */
void path_on_head_lost(struct path *self, size_t datagram_size, int64_t sent_ns, int64_t now_ns);

/* False, with a transient error, if the path is of no use. */
bool path_check(const struct path *self, const struct endpoint *peer, struct error *error);
