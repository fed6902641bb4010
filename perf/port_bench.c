/* Charges a port the CPU time of receiving, and prints the figures as JSON. In each round the relays send off
 * the clock, and then the real aggregator takes all that waits. The kernel's ports are also charged the
 * thread that runs the kernel's receive half. */
#include <inttypes.h>
#include <stdio.h>

#include "control/cores/cores.h"
#include "drivers/system/clock.h"
#include "perf/core_rig.h"
#include "perf/premade_stream.h"
#include "perf/route.h"

#define BULK_ROUND_BYTES (360 * KIB) /* about 256 packets at MTU 1500 */
#define ROUND_SPACING_NS MILLISECOND /* for the aggregator, whose clock stands still within a round */
#define WARM_UP_ROUNDS 16

struct load {
    const char *name;
    unsigned relays;
    unsigned rows;    /* of each relay in a round, each sent by itself; 0 for full packets */
    bool is_unopened; /* packets are only received and freed */
};

static const struct load loads[] = {
    {"packets", 1, 0, true},
    {"bulk", 1, 0, false},
    {"quiet", ROUTE_RELAYS_MAX, 1, false},
    {"chatty", ROUTE_RELAYS_MAX, 4, false},
};

struct totals {
    uint64_t rows;
    uint64_t packets;
    uint64_t acks;
    int64_t own_ns;
    int64_t kernel_ns;
};

struct bench {
    const struct load *load;
    struct veth *veth; /* NULL for virtio */
    struct route *route;
    struct premade_stream streams[ROUTE_RELAYS_MAX];
    struct stopwatch stopwatch;
    struct checking_disk disk;
    struct core_rig rig;
    int64_t now_ns;
    struct totals totals;
};

static void send_waiting(struct bench *self, unsigned relay)
{
    struct premade_stream *stream = &self->streams[relay];
    struct route *route = self->route;
    uint8_t packet[MTU_MAX];
    while (premade_stream_waiting(stream) > 0)
        route->send(route, relay,
                    stream->sealing == NULL
                        ? premade_stream_take(stream, SIZE_MAX)
                        : slice_of(packet, premade_stream_pack(stream, packet, route->queue->payload_max)));
}

static void send_round(struct bench *self)
{
    for (unsigned turn = 0; turn < GREATER(self->load->rows, 1); turn++)
        for (unsigned relay = 0; relay < self->load->relays; relay++) {
            struct premade_stream *stream = &self->streams[relay];
            do
                premade_stream_add_row(stream, self->totals.rows++);
            while (self->load->rows == 0 && premade_stream_waiting(stream) < BULK_ROUND_BYTES);
            send_waiting(self, relay);
        }
}

/* Returns whether all that was sent has now come. */
static bool drain(struct bench *self)
{
    struct port_queue *queue = self->route->queue;
    struct datagram datagrams[PORT_BURST];
    if (self->load->is_unopened) {
        for (unsigned count; (count = queue->receive(queue, datagrams)) > 0;)
            self->totals.packets += count;
        return self->totals.packets == self->streams[0].packets;
    }
    while (core_rig_turn(&self->rig, self->now_ns) > 0)
        self->totals.packets = core_counter(&self->rig.handle, COUNTER_PACKETS);
    return core_counter(&self->rig.handle, COUNTER_ROWS) == self->totals.rows;
}

static struct totals run_rounds(struct bench *self, uint64_t rounds)
{
    for (; rounds > 0; rounds--, self->now_ns += ROUND_SPACING_NS) {
        send_round(self);
        int64_t deadline_ns = clock_steady_ns() + 10 * SECOND;
        for (bool is_whole = false; !is_whole;) {
            INVARIANT(clock_steady_ns() < deadline_ns);
            self->totals.acks += self->route->settle(self->route);
            int64_t started_ns = stopwatch_read_ns(&self->stopwatch);
            is_whole = drain(self);
            self->totals.own_ns += stopwatch_read_ns(&self->stopwatch) - started_ns;
        }
    }
    self->totals.acks += self->route->settle(self->route);
    self->totals.kernel_ns = self->veth != NULL ? veth_receive_ns(self->veth) : 0;
    return self->totals;
}

static void start_core(struct bench *self, bool is_encrypted)
{
    struct workload *workload = workload_create("orders");
    self->stopwatch.is_cpu_time = true;
    checking_disk_init(&self->disk, workload, &self->stopwatch, 0);
    core_rig_start(&self->rig, self->route->queue, &self->disk,
                   (struct output_settings){.async_flush = true});
    for (uint32_t session = 1; session <= self->load->relays; session++) {
        const uint8_t own_secret[SESSION_SECRET_SIZE] = {(uint8_t)session};
        const uint8_t *secret = is_encrypted ? own_secret : NULL;
        premade_stream_init(&self->streams[session - 1], workload, session, 1, secret);
        core_rig_open_stream(&self->rig, session, cores_window_for(self->load->relays), secret);
    }
}

static bool set_up(struct bench *self, int count, char **words)
{
    static struct veth veth;
    unsigned mtu = (unsigned)CLAMPED(strtoul(words[3], NULL, 10), MTU_MIN, MTU_MAX);
    bool is_tls = strcmp(words[1], "tls") == 0;
    if (count == 8) {
        veth = veth_open(words + 5);
        self->veth = &veth;
    }
    if (count == 5 && strcmp(words[1], "virtio") == 0)
        self->route = virtio_route_open(mtu);
    else if (count == 8 && strcmp(words[1], "socket") == 0)
        self->route = socket_route_open(&veth, mtu, self->load->relays);
    else if (count == 8 && is_tls && !self->load->is_unopened)
        self->route = tls_route_open(&veth, self->load->relays);
    else
        return false;
    start_core(self, !is_tls);
    return true;
}

int main(int count, char **words)
{
    static struct bench self = {.now_ns = SECOND};
    for (size_t index = 0; count >= 5 && index < COUNT_OF(loads); index++)
        if (strcmp(words[2], loads[index].name) == 0)
            self.load = &loads[index];
    if (self.load == NULL || !set_up(&self, count, words)) {
        fputs(
            "usage: port_bench virtio LOAD MTU ROUNDS\n"
            "       port_bench socket|tls LOAD MTU ROUNDS RELAYS_PROCESS CORE_THREAD RELAYS_THREAD\n"
            "LOAD is packets (not for tls), bulk, quiet or chatty; `tools/dev bench ports` makes the rest\n",
            stderr);
        return 2;
    }
    bool has_output = !self.load->is_unopened;
    struct totals before = run_rounds(&self, WARM_UP_ROUNDS);
    struct totals after = run_rounds(&self, strtoull(words[4], NULL, 10));
    if (has_output)
        core_rig_finish(&self.rig, after.rows);
    printf("{\"rows\":%" PRIu64 ",\"packets\":%" PRIu64 ",\"acks\":%" PRIu64 ",\"own_ns\":%" PRId64
           ",\"kernel_ns\":%" PRId64 "}\n",
           after.rows - before.rows, after.packets - before.packets, after.acks - before.acks,
           after.own_ns - before.own_ns, after.kernel_ns - before.kernel_ns);
    return 0;
}
