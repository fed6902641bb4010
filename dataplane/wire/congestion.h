/* Round-trip estimation and NewReno congestion control, as RFC 9002 has them. */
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
};

void congestion_init(struct congestion *self, size_t packet_size, size_t window_max);
void congestion_sample_rtt(struct congestion *self, int64_t rtt_ns);
void congestion_on_acked(struct congestion *self, size_t bytes, int64_t sent_ns);
void congestion_on_lost(struct congestion *self, int64_t sent_ns, int64_t now_ns);
/* After several probes went unanswered. */
void congestion_collapse(struct congestion *self);

/* How long a packet may stay unacknowledged once a later one is acknowledged. */
int64_t congestion_loss_delay(const struct congestion *self);
int64_t congestion_probe_timeout(const struct congestion *self, unsigned probes_sent);
