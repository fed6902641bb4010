#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <set>
#include <vector>

extern "C" {
#include "dataplane/wire/protection.h"
#include "drivers/net/tls/credential.h"
}

namespace
{

using Bytes = std::vector<uint8_t>;

Bytes from_hex(const std::string &text)
{
    Bytes bytes(text.size() / 2);
    EXPECT_TRUE(hex_parse(text.c_str(), bytes.data(), bytes.size()));
    return bytes;
}

TEST(Cipher, GivesTheKnownAnswerForAZeroKey)
{
    const uint8_t zeros[CIPHER_KEY_SIZE] = {};
    for (auto make : {cipher_key_openssl, cipher_key_fastest}) {
        cipher_key *key = make(zeros);
        Bytes message(16 + CIPHER_TAG_SIZE);
        key->seal(key, zeros, message.data(), 0, 16);
        EXPECT_EQ(message, from_hex("0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"));
        key->destroy(key);
    }
}

TEST(Cipher, DerivesAsInTheFirstExampleOfRfc5869)
{
    Bytes secret = from_hex("077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5");
    Bytes label = from_hex("f0f1f2f3f4f5f6f7f8f9");
    Bytes output(16);
    cipher_derive(slice_of(secret.data(), secret.size()), slice_of(label.data(), label.size()), output.data(),
                  16);
    EXPECT_EQ(output, from_hex("3cb25f25faacd57a90434f64d0362f2a"));
}

TEST(Cipher, BothLibrariesAgreeAtEveryLength)
{
    uint8_t secret[CIPHER_KEY_SIZE] = {1, 2, 3};
    cipher_key *fast = cipher_key_ipsec_mb(secret);
    if (fast == nullptr)
        GTEST_SKIP() << "no intel-ipsec-mb";
    cipher_key *plain = cipher_key_openssl(secret);
    std::mt19937 random(1);
    for (size_t hidden = 0; hidden < 9000; hidden += hidden < 1600 ? 1 : 97) {
        Bytes original(16 + hidden + CIPHER_TAG_SIZE);
        for (uint8_t &byte : original)
            byte = random();
        const uint8_t *nonce = original.data();
        Bytes one = original, other = original;
        fast->seal(fast, nonce, one.data(), 16, hidden);
        plain->seal(plain, nonce, other.data(), 16, hidden);
        ASSERT_EQ(one, other) << hidden;
        for (cipher_key *key : {fast, plain}) {
            Bytes whole = one, altered = one;
            altered[random() % altered.size()] ^= 4;
            ASSERT_FALSE(key->open(key, nonce, altered.data(), 16, hidden));
            ASSERT_TRUE(key->open(key, nonce, whole.data(), 16, hidden));
            ASSERT_EQ(memcmp(whole.data(), original.data(), 16 + hidden), 0);
        }
    }
    fast->destroy(fast);
    plain->destroy(plain);
}

struct End {
    explicit End(unsigned bits = GENERATION_BITS, uint8_t seed = 1, uint16_t core = 0,
                 packet_kind direction = PACKET_DATA)
    {
        const uint8_t secret[SESSION_SECRET_SIZE] = {seed};
        state.reset(protection_create(secret, core, direction, bits));
    }

    Bytes seal(uint64_t number)
    {
        Bytes datagram(100, 'x');
        packet data = {.kind = PACKET_DATA, .number = number};
        packet_write(&data, datagram.data());
        datagram.resize(protection_seal(state.get(), datagram.data(), 60));
        return datagram;
    }

    opening open(Bytes datagram)
    {
        packet opened;
        return protection_open(state.get(), datagram.data(), datagram.size(), &opened);
    }

    std::unique_ptr<protection, decltype(&protection_destroy)> state{nullptr, protection_destroy};
};

TEST(Protection, AnyAlteredBitOrCutIsRefusedAndLeavesNoTrace)
{
    End receiver;
    const Bytes sealed = End().seal(1);
    for (size_t bit = 0; bit < 8 * sealed.size(); bit++) {
        Bytes altered = sealed;
        altered[bit / 8] ^= 1 << bit % 8;
        ASSERT_EQ(receiver.open(altered), OPENING_UNAUTHENTIC) << bit;
    }
    for (size_t length = 0; length < sealed.size(); length++)
        ASSERT_NE(receiver.open(Bytes(sealed.begin(), sealed.begin() + length)), OPENING_DONE) << length;
    EXPECT_EQ(receiver.open(sealed), OPENING_DONE);
}

TEST(Protection, EachSessionCoreAndDirectionHasItsOwnKey)
{
    const Bytes sealed = End().seal(1);
    EXPECT_EQ(End(GENERATION_BITS, 2).open(sealed), OPENING_UNAUTHENTIC);
    EXPECT_EQ(End(GENERATION_BITS, 1, 1).open(sealed), OPENING_UNAUTHENTIC);
    EXPECT_EQ(End(GENERATION_BITS, 1, 0, PACKET_ACK).open(sealed), OPENING_UNAUTHENTIC);
}

TEST(Protection, TheKeyChangesBeforeTheLimitOfAesGcm)
{
    const uint64_t last = (UINT64_C(1) << 22) - 1;
    End rolling, never_rolling(63), receiver;
    EXPECT_EQ(rolling.seal(last), never_rolling.seal(last));
    EXPECT_NE(rolling.seal(last + 1), never_rolling.seal(last + 1));
    EXPECT_EQ(receiver.open(rolling.seal(last + 1)), OPENING_DONE);
    EXPECT_EQ(receiver.open(rolling.seal(last)), OPENING_DONE);
}

TEST(Protection, OnlyNeighbouringGenerationsAreTried)
{
    End sender(4), receiver(4);
    for (uint64_t number = 2; number < 100; number += 2)
        ASSERT_EQ(receiver.open(sender.seal(number)), OPENING_DONE);
    EXPECT_EQ(receiver.open(sender.seal(81)), OPENING_DONE);
    EXPECT_EQ(receiver.open(sender.seal(79)), OPENING_REPLAYED);
    EXPECT_EQ(receiver.open(sender.seal(128)), OPENING_UNAUTHENTIC);
    EXPECT_EQ(receiver.open(sender.seal(127)), OPENING_DONE);
}

TEST(Protection, EachNumberOpensOnceInAnyOrder)
{
    End sender, receiver;
    std::mt19937 random(1);
    std::set<uint64_t> seen;
    uint64_t newest = 0;
    for (uint64_t step = 0, base = 1; step < 20000; step++, base += random() % 1000 == 0 ? 3000 : 1) {
        uint64_t number = base + random() % (REPLAY_WINDOW + 200);
        bool is_fresh = number + REPLAY_WINDOW > newest && seen.insert(number).second;
        ASSERT_EQ(receiver.open(sender.seal(number)), is_fresh ? OPENING_DONE : OPENING_REPLAYED) << number;
        newest = std::max(newest, number);
    }
}

} // namespace
