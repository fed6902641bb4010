#include <gtest/gtest.h>
#include <poll.h>

#include <vector>

extern "C" {
#include "drivers/net/port/tcp.h"
#include "drivers/net/port/udp_queue.h"
}

namespace
{

// The kernel joins and cuts runs of equal packets, and must not move a boundary.
TEST(UdpQueue, KeepsEveryPacketsBoundaryOnLoopback)
{
    std::vector<size_t> lengths(50, 1400);
    lengths.insert(lengths.end(), {40, 40, 1400, 1399, 1400, 1400, 1, 700});
    for (bool receives_bulk : {true, false}) {
        error failure = {};
        port_queue *from = udp_queue_open({{INADDR_LOOPBACK}, 1472, false, INADDR_LOOPBACK}, &failure);
        port_queue *to = udp_queue_open({{INADDR_LOOPBACK}, 1472, receives_bulk}, &failure);
        ASSERT_TRUE(from != nullptr && to != nullptr) << failure.text;
        sockaddr_in bound = {};
        socklen_t size = sizeof bound;
        ASSERT_EQ(getsockname(to->descriptor, reinterpret_cast<sockaddr *>(&bound), &size), 0);
        const endpoint peer = {.port = endpoint_of(&bound).port};
        for (size_t index = 0; index < lengths.size(); index++) {
            memset(from->prepare(from), static_cast<int>(index), lengths[index]);
            from->send(from, &peer, lengths[index]);
        }
        ASSERT_TRUE(from->flush(from));
        for (size_t next = 0; next < lengths.size();) {
            datagram arrived[PORT_BURST];
            unsigned count = to->receive(to, arrived);
            pollfd readable = {to->descriptor, POLLIN};
            ASSERT_TRUE(count > 0 || poll(&readable, 1, 60000) == 1);
            for (const datagram *one = arrived; one < arrived + count; one++, next++)
                ASSERT_EQ(std::vector<uint8_t>(one->data, one->data + one->length),
                          std::vector<uint8_t>(lengths.at(next), next));
        }
        udp_queue_close(from);
        udp_queue_close(to);
    }
}

} // namespace
