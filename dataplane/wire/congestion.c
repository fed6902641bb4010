#include "dataplane/wire/congestion.h"

#define INITIAL_RTT_NS (50 * MILLISECOND)
/* RFC 9002 suggests a millisecond, which on a short path would make one lost ack cost dozens of round trips.
 */
#define GRANULARITY_NS (100 * MICROSECOND)
#define ACK_DELAY_MAX_NS (100 * MICROSECOND) /* a core acknowledges in the turn that it receives */
#define PROBE_TIMEOUT_MAX_NS SECOND
#define INITIAL_PACKETS 10
#define MINIMUM_PACKETS 2
#define PACED_INITIAL_PACKETS 4
#define PACING_GAIN 2                       /* windows in a round trip, so that slow start is not held up */
#define BURST_NS (250 * MICROSECOND)        /* long enough to sleep for, and to fill a GSO batch */
#define QUEUE_DELAY_NS (400 * MICROSECOND)  /* a core drains a full ring in a millisecond or two */
#define QUEUED_GROWTH_NS (20 * MILLISECOND) /* never to grow would yield the whole path to TCP */
#define IDLE_HALF_LIFE_NS (200 * MILLISECOND)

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

void congestion_pace(struct congestion *self)
{
    self->is_paced = true;
    self->window = PACED_INITIAL_PACKETS * self->packet_size;
    self->least_rtt_ns = INT64_MAX;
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
    self->least_rtt_ns = LESSER(self->least_rtt_ns, self->latest_rtt_ns);
}

static bool queue_stands(const struct congestion *self)
{
    return self->latest_rtt_ns - self->least_rtt_ns > GREATER(QUEUE_DELAY_NS, self->least_rtt_ns / 4);
}

void congestion_on_acked(struct congestion *self, size_t bytes, int64_t sent_ns, int64_t now_ns)
{
    if (sent_ns <= self->recovery_start_ns || self->window >= self->window_max)
        return;
    if (self->is_paced && 2 * self->used_window < self->window)
        return;
    if (self->is_paced && queue_stands(self)) {
        if (now_ns - self->grown_ns < GREATER(QUEUED_GROWTH_NS, self->smoothed_rtt_ns))
            return;
        self->window += self->packet_size;
    } else if (self->window < self->slow_start_threshold) {
        self->window += bytes;
    } else if ((self->acked_in_avoidance += bytes) >= self->window) {
        self->acked_in_avoidance -= self->window;
        self->window += self->packet_size;
    }
    self->grown_ns = now_ns;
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

static int64_t bytes_in(const struct congestion *self, int64_t duration_ns)
{
    return LESSER(duration_ns, SECOND) * PACING_GAIN * (int64_t)self->window /
           GREATER(self->smoothed_rtt_ns, 1);
}

static int64_t burst(const struct congestion *self)
{
    return GREATER(bytes_in(self, BURST_NS), MINIMUM_PACKETS * (int64_t)self->packet_size);
}

static void fade(struct congestion *self, int64_t now_ns)
{
    int64_t half_life_ns = GREATER(IDLE_HALF_LIFE_NS, congestion_probe_timeout(self, 0));
    int64_t halvings = (now_ns - self->used_ns) / half_life_ns;
    uint64_t least = LESSER(self->window, PACED_INITIAL_PACKETS * self->packet_size);
    self->window = GREATER(self->window >> CLAMPED(halvings, 0, 32), least);
    self->used_ns += halvings * half_life_ns;
}

int64_t congestion_allowance(struct congestion *self, uint64_t bytes_in_flight, int64_t now_ns)
{
    if (!self->is_paced)
        return INT64_MAX;
    if (bytes_in_flight == 0)
        fade(self, now_ns);
    int64_t earned = bytes_in(self, now_ns - self->allowed_ns);
    if (earned > 0) {
        self->allowance = LESSER(self->allowance + earned, burst(self));
        self->allowed_ns = now_ns;
    }
    return self->allowance;
}

void congestion_on_sent(struct congestion *self, size_t bytes, uint64_t bytes_in_flight, int64_t now_ns)
{
    self->allowance -= (int64_t)bytes;
    self->used_ns = now_ns;
    self->used_window = bytes_in_flight;
}

int64_t congestion_release_time(const struct congestion *self)
{
    int64_t wanted = GREATER(burst(self) / 2 - self->allowance, 1);
    return self->allowed_ns + wanted * self->smoothed_rtt_ns / (PACING_GAIN * (int64_t)self->window) + 1;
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
