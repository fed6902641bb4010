/* Ethernet, IPv4 and UDP headers. */
#include "tests/unit/support.h"

extern "C" {
#include "drivers/net/port/frame.h"
}

namespace
{

using Bytes = std::vector<uint8_t>;
const size_t ip_start = 14;
const endpoint sender = {0xc0a80001, 4000, {2, 0, 0, 0, 0, 1}};
const endpoint receiver = {0xc0a800c7, 5000, {2, 0, 0, 0, 0, 2}};

Bytes frame_of(size_t payload_length)
{
    Bytes frame(FRAME_HEADERS_SIZE + payload_length, 'p');
    frame_build(frame.data(), &sender, &receiver, payload_length);
    return frame;
}

void mend_checksum(Bytes &frame)
{
    store_be16(&frame[ip_start + 10], 0);
    store_be16(&frame[ip_start + 10], internet_checksum(&frame[ip_start], 4 * (frame[ip_start] & 0xf)));
}

std::string payload_of(Bytes frame)
{
    datagram parsed = {};
    endpoint to = {};
    if (!frame_parse(frame.data(), frame.size(), &parsed, &to))
        return "refused";
    EXPECT_EQ(memcmp(&parsed.from, &sender, sizeof sender), 0);
    EXPECT_EQ(memcmp(&to, &receiver, sizeof receiver), 0);
    return text_of(slice_of(parsed.data, parsed.length));
}

TEST(Frame, HasTheBytesOfTheStandards)
{
    Bytes frame = frame_of(87);
    frame.resize(FRAME_HEADERS_SIZE);
    EXPECT_EQ(frame, (Bytes{2,    0, 0,    0,    0, 2,    2,    0,    0,    0,    0,    1,    0x08, 0,
                            0x45, 0, 0,    0x73, 0, 0,    0x40, 0,    0x40, 0x11, 0xb8, 0x61, 0xc0, 0xa8,
                            0,    1, 0xc0, 0xa8, 0, 0xc7, 0x0f, 0xa0, 0x13, 0x88, 0,    0x5f, 0,    0}));
}

TEST(Frame, GivesBackItsPayload)
{
    for (size_t length : {0, 1, 17, 1472, 8972})
        EXPECT_EQ(payload_of(frame_of(length)), std::string(length, 'p'));
}

TEST(Frame, MayHaveEthernetPaddingAndIpOptions)
{
    Bytes frame = frame_of(2);
    frame.resize(60);
    EXPECT_EQ(payload_of(frame), "pp");
    frame.insert(frame.begin() + ip_start + 20, 4, 1);
    frame[ip_start]++;
    frame[ip_start + 3] += 4;
    mend_checksum(frame);
    EXPECT_EQ(payload_of(frame), "pp");
}

TEST(Frame, IsRefusedIfCutShortOrDamaged)
{
    const Bytes whole = frame_of(30);
    for (long length = 0; length < static_cast<long>(whole.size()); length++)
        EXPECT_EQ(payload_of(Bytes(whole.begin(), whole.begin() + length)), "refused") << length;
    for (size_t bit = 12 * 8; bit < (ip_start + 20) * 8; bit++) {
        Bytes frame = whole;
        frame[bit / 8] ^= 1 << bit % 8;
        EXPECT_EQ(payload_of(frame), "refused") << bit;
    }
}

TEST(Frame, IsRefusedUnlessItIsOneWholeUdpDatagram)
{
    /* IPv6, a short header, a short length, more fragments, a fragment's offset, TCP, a wrong UDP length */
    const uint8_t changes[][2] = {{0, 0x65}, {0, 0x44}, {3, 27}, {6, 0x20}, {7, 1}, {9, 6}, {25, 39}};
    for (const auto &[place, byte] : changes) {
        Bytes frame = frame_of(30);
        frame[ip_start + place] = byte;
        mend_checksum(frame);
        EXPECT_EQ(payload_of(frame), "refused") << +place;
    }
}

} // namespace
