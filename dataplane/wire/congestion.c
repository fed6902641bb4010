#include "dataplane/wire/congestion.h"

#define INITIAL_RTT_NS (50 * MILLISECOND)
/* RFC 9002 suggests a millisecond, which on a short path would make one lost ack cost dozens of round trips.
 */
#define GRANULARITY_NS (100 * MICROSECOND)
#define ACK_DELAY_MAX_NS (100 * MICROSECOND) /* a core acknowledges in the turn that it receives */
#define PROBE_TIMEOUT_MAX_NS SECOND
#define INITIAL_PACKETS 10
#define MINIMUM_PACKETS 2

void congestion_init(struct congestion *self, size_t packet_size, size_t window_max)
{
    *self = (struct congestion){
        .smoothed_rtt_ns = INITIAL_RTT_NS,
        .rtt_variation_ns = INITIAL_RTT_NS / 2,
        .packet_size = packet_size,
        .window = INITIAL_PACKETS * packet_size,
        .window_max = GREATER(window_max, INITIAL_PACKETS * packet_size),
        .slow_start_threshold = UINT64_MAX,
        .recovery_start_ns = INT64_MIN,
    };
}

void congestion_sample_rtt(struct congestion *self, int64_t rtt_ns)
{
    if (self->latest_rtt_ns == 0) {
        self->smoothed_rtt_ns = rtt_ns;
        self->rtt_variation_ns = rtt_ns / 2;
    } else {
        self->rtt_variation_ns = (3 * self->rtt_variation_ns + llabs(self->smoothed_rtt_ns - rtt_ns)) / 4;
        self->smoothed_rtt_ns = (7 * self->smoothed_rtt_ns + rtt_ns) / 8;
    }
    self->latest_rtt_ns = GREATER(rtt_ns, 1);
}

void congestion_on_acked(struct congestion *self, size_t bytes, int64_t sent_ns)
{
    if (sent_ns <= self->recovery_start_ns || self->window >= self->window_max)
        return;
    if (self->window < self->slow_start_threshold) {
        self->window += bytes;
    } else if ((self->acked_in_avoidance += bytes) >= self->window) {
        self->acked_in_avoidance -= self->window;
        self->window += self->packet_size;
    }
}

void congestion_on_lost(struct congestion *self, int64_t sent_ns, int64_t now_ns)
{
    if (sent_ns <= self->recovery_start_ns)
        return;
    self->recovery_start_ns = now_ns;
    self->window = self->slow_start_threshold =
        GREATER(self->window / 2, MINIMUM_PACKETS * self->packet_size);
    self->acked_in_avoidance = 0;
}

void congestion_collapse(struct congestion *self)
{
    self->window = MINIMUM_PACKETS * self->packet_size;
}

int64_t congestion_loss_delay(const struct congestion *self)
{
    return GREATER(GREATER(self->smoothed_rtt_ns, self->latest_rtt_ns) * 9 / 8, GRANULARITY_NS);
}

int64_t congestion_probe_timeout(const struct congestion *self, unsigned probes_sent)
{
    int64_t base =
        self->smoothed_rtt_ns + GREATER(4 * self->rtt_variation_ns, GRANULARITY_NS) + ACK_DELAY_MAX_NS;
    return LESSER(LESSER(base, PROBE_TIMEOUT_MAX_NS) << LESSER(probes_sent, 10), PROBE_TIMEOUT_MAX_NS);
}
