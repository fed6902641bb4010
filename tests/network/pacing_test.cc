// Many real senders into one receive ring, on a simulated clock, with and without pacing.
#include <gtest/gtest.h>

#include <deque>
#include <utility>
#include <vector>

extern "C" {
#include "dataplane/wire/receiver.h"
#include "dataplane/wire/sender.h"
}

namespace
{

constexpr size_t WINDOW = 512 * KIB;
constexpr size_t RING_SIZE = 1024;
constexpr size_t PAYLOAD = 1472 - DATA_HEADER_SIZE;
constexpr int64_t TICK_NS = 20 * MICROSECOND;
constexpr unsigned PACKETS_PER_TICK = 10; // what the core takes from the ring

struct Datagram {
    int64_t arrival_ns;
    size_t length;
    uint8_t bytes[1500];

    packet parsed()
    {
        packet result;
        EXPECT_TRUE(packet_parse(&result, slice_of(bytes, length)));
        return result;
    }
};

struct Cable : port_queue {
    Cable(const int64_t &clock, int64_t delay) : port_queue{}, now_ns(clock), delay_ns(delay)
    {
        prepare = [](port_queue *queue) { return static_cast<Cable *>(queue)->prepared.bytes; };
        send = [](port_queue *queue, const endpoint *, size_t length) {
            auto *self = static_cast<Cable *>(queue);
            self->prepared.arrival_ns = self->now_ns + self->delay_ns;
            self->prepared.length = length;
            self->carried.push_back(self->prepared);
        };
    }

    template <typename Take> void deliver(Take take)
    {
        for (; !carried.empty() && carried.front().arrival_ns <= now_ns; carried.pop_front())
            take(carried.front());
    }

    const int64_t &now_ns;
    int64_t delay_ns;
    Datagram prepared = {};
    std::deque<Datagram> carried;
};

struct Relay {
    sender out;
    receiver in;
    uint64_t goal;
    bool is_awake;
};

struct Fleet {
    Fleet(unsigned count, int64_t round_trip_ns, bool is_paced)
        : data(now_ns, round_trip_ns / 2), acks(now_ns, round_trip_ns / 2), relays(count)
    {
        for (uint32_t index = 0; index < count; index++) {
            sender_init(&relays[index].out, {}, index, 0, WINDOW, PAYLOAD + DATA_HEADER_SIZE);
            receiver_init(&relays[index].in, index, 0, WINDOW);
            if (is_paced)
                congestion_pace(&relays[index].out.congestion);
        }
    }

    ~Fleet()
    {
        for (Relay &relay : relays) {
            sender_free(&relay.out);
            receiver_free(&relay.in);
        }
    }

    void run_core()
    {
        data.deliver([&](const Datagram &datagram) {
            if (ring.size() < RING_SIZE)
                ring.push_back(datagram);
            else
                drops++;
        });
        for (unsigned taken = 0; taken < PACKETS_PER_TICK && !ring.empty(); taken++, ring.pop_front()) {
            packet opened = ring.front().parsed();
            receiver *in = &relays[opened.session].in;
            if (receiver_admit(in, &opened, &in->peer) != ARRIVAL_DUPLICATE)
                receiver_keep(in, &opened);
            for (slice kept; (kept = receiver_peek(in)).length > 0;)
                receiver_consume(in, kept.length);
        }
        for (Relay &relay : relays)
            receiver_send_ack(&relay.in, &acks);
    }

    // A sender runs only after an ack or at its own deadline. Returns whether any has bytes left.
    bool run_relays()
    {
        static const std::vector<uint8_t> zeros(WINDOW);
        acks.deliver([&](Datagram &datagram) {
            packet ack = datagram.parsed();
            sender_on_ack(&relays[ack.session].out, &ack, now_ns);
            relays[ack.session].is_awake = true;
        });
        bool is_busy = false;
        for (Relay &relay : relays) {
            if (std::exchange(relay.is_awake, false) || now_ns >= sender_deadline(&relay.out)) {
                sender_write(&relay.out,
                             slice_of(zeros.data(), std::min(WINDOW, relay.goal - relay.out.written)));
                sender_transmit(&relay.out, &data, now_ns, true);
            }
            is_busy |= relay.out.acked < relay.goal;
        }
        return is_busy;
    }

    // Some relays each send so many packets, all from the same moment. Returns how long it took.
    int64_t send(uint64_t packets, size_t first = 0, size_t count = SIZE_MAX)
    {
        for (size_t index = first; index < relays.size() && index - first < count; index++) {
            relays[index].goal += packets * PAYLOAD;
            relays[index].is_awake = true;
        }
        int64_t start_ns = now_ns;
        for (; run_relays() && now_ns < start_ns + 10 * SECOND; now_ns += TICK_NS)
            run_core();
        return now_ns - start_ns;
    }

    int64_t now_ns = SECOND;
    Cable data, acks;
    std::vector<Relay> relays;
    std::deque<Datagram> ring;
    uint64_t drops = 0;
};

TEST(Pacing, RelaysThatStartTogetherFitInTheRingAndKeepTheCoreBusy)
{
    for (unsigned count : {16, 64, 128}) {
        Fleet unpaced(count, 200 * MICROSECOND, false), paced(count, 200 * MICROSECOND, true);
        unpaced.send(12800 / count);
        int64_t paced_ns = paced.send(12800 / count);
        EXPECT_GT(unpaced.drops, 500U) << count;
        EXPECT_EQ(paced.drops, 0U) << count;
        EXPECT_LT(paced_ns, 12800 / PACKETS_PER_TICK * TICK_NS * 11 / 10) << count;
    }
}

TEST(Pacing, FirstWindowsThatFillTheRingByThemselvesLoseFarLess)
{
    Fleet unpaced(256, 200 * MICROSECOND, false), paced(256, 200 * MICROSECOND, true);
    EXPECT_LT(paced.send(50), unpaced.send(50) / 2);
    EXPECT_LT(paced.drops, unpaced.drops / 10);
}

TEST(Pacing, WindowsThatGrewOneAtATimeAreNotAllSpentAtOnce)
{
    auto drops = [](bool is_paced) {
        Fleet fleet(32, 200 * MICROSECOND, is_paced);
        for (size_t index = 0; index < fleet.relays.size(); index++)
            fleet.send(400, index, 1);
        fleet.now_ns += 2 * SECOND;
        fleet.send(400);
        return fleet.drops;
    };
    EXPECT_GT(drops(false), 5000U);
    EXPECT_EQ(drops(true), 0U);
}

TEST(Pacing, ALoneRelayLosesOnlyAFewRoundTrips)
{
    for (int64_t round_trip_ns : {40 * MICROSECOND, 2 * MILLISECOND, 40 * MILLISECOND}) {
        Fleet unpaced(1, round_trip_ns, false), paced(1, round_trip_ns, true);
        EXPECT_LT(paced.send(5000), unpaced.send(5000) + 4 * round_trip_ns) << round_trip_ns;
    }
}

} // namespace
