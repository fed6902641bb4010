// A real sender and receiver, with encryption, over a simulated path and clock.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

extern "C" {
#include "dataplane/wire/receiver.h"
#include "dataplane/wire/sender.h"
}

namespace
{

constexpr size_t WINDOW = 256 * KIB;
constexpr int64_t TICK_NS = 200 * MICROSECOND;
constexpr unsigned SMALL_GENERATION_BITS = 9;

struct Faults {
    double loss = 0, duplication = 0, reordering = 0;
    size_t mtu = 9000;
    int64_t packet_ns = 0; // a bottleneck, with room for 32 packets
};

struct Wire : port_queue {
    Wire(const int64_t &clock, unsigned seed) : port_queue{}, now_ns(clock), random(seed)
    {
        prepare = [](port_queue *queue) { return static_cast<Wire *>(queue)->prepared; };
        send = [](port_queue *queue, const endpoint *, size_t length) {
            static_cast<Wire *>(queue)->carry(length);
        };
    }

    bool happens(double chance)
    {
        return std::bernoulli_distribution(chance)(random);
    }

    void carry(size_t length)
    {
        packets++;
        free_ns = std::max(free_ns, now_ns);
        if (happens(faults.loss) || length + IP_UDP_HEADERS_SIZE > faults.mtu ||
            free_ns - now_ns > 32 * faults.packet_ns) {
            dropped++;
            return;
        }
        free_ns += faults.packet_ns;
        for (int copies = 1 + happens(faults.duplication); copies > 0; copies--)
            in_flight.emplace(free_ns + 2 * MILLISECOND +
                                  (happens(faults.reordering) ? random() % (8 * MILLISECOND) : 0),
                              std::vector<uint8_t>(prepared, prepared + length));
    }

    template <typename Take> void deliver(protection *keys, Take take)
    {
        for (; !in_flight.empty() && in_flight.begin()->first <= now_ns; in_flight.erase(in_flight.begin())) {
            std::vector<uint8_t> &datagram = in_flight.begin()->second;
            packet opened;
            opening result = protection_open(keys, datagram.data(), datagram.size(), &opened);
            ASSERT_TRUE(result == OPENING_DONE || result == OPENING_REPLAYED);
            if (result == OPENING_DONE)
                take(opened);
        }
    }

    const int64_t &now_ns;
    std::mt19937 random;
    Faults faults;
    uint8_t prepared[9000] = {};
    std::multimap<int64_t, std::vector<uint8_t>> in_flight;
    int64_t free_ns = 0;
    uint64_t packets = 0, dropped = 0;
};

struct Stream {
    explicit Stream(Faults faults = {}, unsigned seed = 1, size_t mtu = 1500)
        : data(now_ns, seed), acks(now_ns, ~seed), bytes(2 * MIB)
    {
        const uint8_t secret[SESSION_SECRET_SIZE] = {7};
        sender_init(&out, {.address = 0xc0000202, .port = 7401}, 1, 0, WINDOW, mtu - IP_UDP_HEADERS_SIZE);
        receiver_init(&in, 1, 0, WINDOW);
        sender_protect(&out, secret, SMALL_GENERATION_BITS);
        receiver_protect(&in, secret, SMALL_GENERATION_BITS);
        set(faults);
        for (size_t offset = 0; offset < bytes.size(); offset += 8)
            store_le64(&bytes[offset], offset * 0x9e3779b97f4a7c15);
    }

    ~Stream()
    {
        sender_free(&out);
        receiver_free(&in);
    }

    void set(Faults faults)
    {
        data.faults = faults;
        faults.packet_ns = 0;
        acks.faults = faults;
    }

    void receive()
    {
        data.deliver(in.data_protection, [&](const packet &opened) {
            arrival result = receiver_admit(&in, &opened, &out.peer);
            ASSERT_NE(result, ARRIVAL_BEYOND_CREDIT);
            if (result != ARRIVAL_DUPLICATE)
                receiver_keep(&in, &opened);
        });
        for (slice kept; is_reading && (kept = receiver_peek(&in)).length > 0;
             receiver_consume(&in, kept.length))
            is_intact &= memcmp(kept.data, &bytes[in.consumed], kept.length) == 0;
        receiver_send_ack(&in, &acks);
    }

    // As in a relay, the sender runs only after an ack or at its own deadline.
    void run(int64_t duration_ns)
    {
        for (int64_t end_ns = now_ns + duration_ns; now_ns < end_ns && out.acked < bytes.size();
             now_ns += TICK_NS) {
            receive();
            bool is_awake = out.written == 0 || now_ns >= sender_deadline(&out);
            acks.deliver(out.ack_protection, [&](const packet &ack) {
                sender_on_ack(&out, &ack, now_ns);
                is_awake = true;
            });
            if (is_awake) {
                sender_write(&out, slice_of(bytes.data() + out.written, bytes.size() - out.written));
                sender_transmit(&out, &data, now_ns, true);
            }
        }
    }

    void expect_whole()
    {
        run(300 * SECOND);
        EXPECT_EQ(in.consumed, bytes.size());
        EXPECT_EQ(out.acked, bytes.size());
        EXPECT_TRUE(is_intact);
    }

    std::string complaint()
    {
        error found = {};
        path_check(&out.path, &out.peer, &found);
        return found.text;
    }

    int64_t now_ns = SECOND;
    Wire data, acks;
    std::vector<uint8_t> bytes;
    sender out = {};
    receiver in = {};
    bool is_reading = true, is_intact = true;
};

TEST(Transport, AGoodPathCarriesEachByteOnceThroughSeveralGenerations)
{
    Stream stream;
    stream.expect_whole();
    EXPECT_EQ(stream.out.retransmits, 0U);
    EXPECT_GE(stream.out.next_number >> SMALL_GENERATION_BITS, 2U);
}

struct BusyReceiver : Stream {
    // Whether the ack could be put off after these bytes. If not, it is sent.
    bool waits_after(uint64_t offset, size_t length = 10)
    {
        packet arrived = {.kind = PACKET_DATA, .number = ++number, .offset = offset};
        arrived.bytes = slice_of(bytes.data(), length);
        receiver_admit(&in, &arrived, &out.peer);
        if (receiver_put_off_ack(&in, now_ns))
            return true;
        EXPECT_TRUE(receiver_send_ack(&in, &acks));
        EXPECT_FALSE(receiver_has_news(&in));
        return false;
    }

    uint64_t number = 0;
};

TEST(Transport, AnAckWaitsForAtMost32PacketsOr100Microseconds)
{
    BusyReceiver core;
    EXPECT_FALSE(core.waits_after(0));
    for (uint64_t packet = 1; packet <= 64; packet++)
        EXPECT_EQ(core.waits_after(10 * packet), packet % 32 != 0);
    EXPECT_TRUE(core.waits_after(650));
    core.now_ns += 99 * MICROSECOND;
    EXPECT_TRUE(core.waits_after(660));
    core.now_ns += MICROSECOND;
    EXPECT_FALSE(core.waits_after(670));
}

TEST(Transport, AGapAProbeOrNewCreditIsAcknowledgedAtOnce)
{
    BusyReceiver core;
    core.waits_after(0);
    EXPECT_FALSE(core.waits_after(20));
    EXPECT_FALSE(core.waits_after(30));
    EXPECT_FALSE(core.waits_after(10));
    EXPECT_FALSE(core.waits_after(10));
    EXPECT_FALSE(core.waits_after(40, 0));
    EXPECT_TRUE(core.waits_after(40, WINDOW / 8));
    receiver_consume(&core.in, WINDOW / 8);
    EXPECT_FALSE(receiver_put_off_ack(&core.in, core.now_ns));
}

TEST(Transport, SurvivesLossDuplicationAndReordering)
{
    for (unsigned seed = 1; seed <= 5; seed++)
        for (Faults faults : {Faults{0.05, 0.05, 0.05}, Faults{0.3, 0, 0}, Faults{0, 0.5, 0.5}}) {
            SCOPED_TRACE(seed);
            Stream stream(faults, seed);
            stream.expect_whole();
            EXPECT_EQ(stream.complaint(), "");
        }
}

TEST(Transport, SendsLittleMoreThanWasLostAndKeepsItsPacketSize)
{
    Stream stream({.loss = 0.05});
    stream.expect_whole();
    EXPECT_GT(stream.out.retransmits, 0U);
    EXPECT_LE(stream.out.retransmits, stream.data.dropped * 3 / 2);
    EXPECT_EQ(stream.out.path.datagram_size, 1472U);
}

TEST(Transport, FillsABottleneckWithoutFloodingIt)
{
    Stream stream({.packet_ns = 500 * MICROSECOND});
    stream.expect_whole();
    int64_t least_ns = stream.bytes.size() / 1432 * 500 * MICROSECOND;
    EXPECT_LT(stream.now_ns - SECOND, least_ns * 5 / 4);
    EXPECT_LT(stream.data.dropped, stream.data.packets / 10);
}

TEST(Transport, StopsAtTheCreditAndResumesThoughTheGrantIsLost)
{
    Stream stream;
    stream.is_reading = false;
    stream.run(20 * SECOND);
    EXPECT_EQ(stream.out.sent, WINDOW);
    EXPECT_EQ(stream.out.retransmits, 0U);
    EXPECT_EQ(stream.complaint(), "");
    stream.acks.faults.loss = 1;
    stream.is_reading = true;
    stream.run(100 * MILLISECOND);
    stream.set({});
    stream.expect_whole();
}

TEST(Transport, BacksOffInAPartitionNamesALongOneAndRecovers)
{
    Stream stream;
    stream.run(20 * MILLISECOND);
    stream.set({.loss = 1});
    stream.run(SECOND);
    uint64_t packets = stream.data.packets;
    stream.run(9 * SECOND);
    EXPECT_LE(stream.data.packets - packets, 10U);
    EXPECT_EQ(stream.complaint(), "");
    stream.run(7 * SECOND);
    EXPECT_NE(stream.complaint().find("to 192.0.2.2:7401 got no answer"), std::string::npos);
    stream.set({});
    stream.expect_whole();
    EXPECT_EQ(stream.out.path.datagram_size, 1472U);
}

TEST(Transport, FindsAPacketSizeThatThePathCarries)
{
    for (auto [mtu, chosen] :
         std::map<size_t, size_t>{{8999, 1500}, {1450, 1400}, {1280, 1280}, {700, 576}}) {
        Stream stream({.mtu = mtu}, 1, 9000);
        stream.expect_whole();
        EXPECT_EQ(stream.out.path.datagram_size + IP_UDP_HEADERS_SIZE, chosen);
    }
}

TEST(Transport, IgnoresAnAckForWhatWasNeverSent)
{
    Stream stream({.loss = 1});
    stream.run(MILLISECOND);
    packet ack = {.kind = PACKET_ACK, .number = 1, .largest = 1, .span_count = 1, .spans = {{0, WINDOW}}};
    sender_on_ack(&stream.out, &ack, stream.now_ns);
    EXPECT_EQ(stream.out.acked, 0U);
    stream.set({});
    stream.expect_whole();
}

} // namespace
