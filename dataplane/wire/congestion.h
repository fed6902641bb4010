/* Round-trip estimation and NewReno congestion control, as RFC 9002 has them.
 *
 * Many streams share one receive ring, and NewReno alone finds its size by overflowing it. So a paced stream
 * also spreads its window over the round trip, grows it only while it is used and no queue stands, and lets
 * it fade while it is idle. */
#pragma once

#include "frontier/base/memory.h"
#include "frontier/base/timestamp.h"

struct congestion {
    int64_t latest_rtt_ns;
    int64_t smoothed_rtt_ns;
    int64_t rtt_variation_ns;
    uint64_t packet_size;
    uint64_t window;
    uint64_t window_max;
    uint64_t slow_start_threshold;
    uint64_t acked_in_avoidance;
    int64_t recovery_start_ns;

    bool is_paced;
    int64_t least_rtt_ns;
    int64_t allowance; /* the bytes that may leave now; the last packet can overdraw it */
    int64_t allowed_ns;
    int64_t used_ns;      /* when bytes last left */
    uint64_t used_window; /* what was then in flight */
    int64_t grown_ns;
};

void congestion_init(struct congestion *self, size_t packet_size, size_t window_max);
/* For a stream that crosses a network. Call it before the first packet. */
void congestion_pace(struct congestion *self);
void congestion_sample_rtt(struct congestion *self, int64_t rtt_ns);
void congestion_on_acked(struct congestion *self, size_t bytes, int64_t sent_ns, int64_t now_ns);
void congestion_on_lost(struct congestion *self, int64_t sent_ns, int64_t now_ns);
/* After several probes went unanswered. */
void congestion_collapse(struct congestion *self);

/* The bytes that the pace lets leave now, if above 0. Report what does leave. */
int64_t congestion_allowance(struct congestion *self, uint64_t bytes_in_flight, int64_t now_ns);
void congestion_on_sent(struct congestion *self, size_t bytes, uint64_t bytes_in_flight, int64_t now_ns);
/* When an allowance that is used up is worth waking for. */
int64_t congestion_release_time(const struct congestion *self);

/* How long a packet may stay unacknowledged once a later one is acknowledged. */
int64_t congestion_loss_delay(const struct congestion *self);
int64_t congestion_probe_timeout(const struct congestion *self, unsigned probes_sent);
