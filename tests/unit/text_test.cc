/* The routines that copy text and numbers into JSON: the scalar forms against Jansson and printf, and the
 * vector forms against the scalar. */
#include <jansson.h>

#include <cinttypes>

#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/json/text.h"
#include "dataplane/format/json/text_quick.h"
#include "frontier/base/decimal.h"
}

namespace
{

using Routine = uint8_t *(*)(uint8_t *, const uint8_t *, size_t);

std::string run(Routine routine, const std::string &text, char padding = '"')
{
    Padded input(text, padding);
    std::vector<uint8_t> output(TEXT_EXPANSION_MAX * text.size() + BYTES_PADDING);
    uint8_t *end = routine(output.data(), input.bytes().data, text.size());
    return text_of(slice_of(output.data(), end - output.data()));
}

bool is_utf8(const std::string &text)
{
    json_t *value = json_stringn(text.data(), text.size());
    bool valid = value != nullptr;
    json_decref(value);
    return valid;
}

const std::vector<std::string> &awkward_pieces()
{
    static const std::vector<std::string> pieces = {
        "\"", "\\", "\n", "\r", "\t", "\x01", "\x1f", "\x7f", " ", std::string(1, '\0'),
        /* the first and last characters of each length, and those around the surrogates */
        "\xc2\x80", "\xdf\xbf", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xee\x80\x80", "\xef\xbf\xbf",
        "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf",
        /* overlong, surrogate, too great, stray and cut short */
        "\xc0\x80", "\xc1\xbf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80",
        "\xf5\x80\x80\x80", "\xff", "\x80", "\xbf", "\xc3", "\xe2\x82", "\xf0\x9f\x98"};
    return pieces;
}

std::string random_text(Random &random)
{
    const std::vector<std::string> &pieces = awkward_pieces();
    uint64_t rarity = 1 + random.below(20);
    bool only_characters = random.below(2) == 0;
    std::string text;
    for (uint64_t length = random.below(140); text.size() < length;)
        if (random.below(rarity) != 0)
            text += static_cast<char>('a' + random.below(26));
        else
            text += pieces[only_characters ? 10 + random.below(8) : random.below(pieces.size())];
    return text;
}

TEST(ScalarText, EscapesToJsonThatReadsBackAsTheText)
{
    Random random(1);
    for (int step = 0; step < 20000; step++) {
        std::string text = random_text(random);
        std::string json = '"' + run(text_scalar.escape, text) + '"';
        json_t *read = json_loadb(json.data(), json.size(), JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
        ASSERT_NE(read, nullptr) << json;
        std::string read_text(json_string_value(read), json_string_length(read));
        json_decref(read);
        ASSERT_EQ(read_text == text, is_utf8(text)) << json;
        std::string embedded = run(text_scalar.embed, text);
        ASSERT_TRUE(is_utf8(embedded) && embedded.find_first_of("\r\n") == std::string::npos) << json;
    }
}

TEST(ScalarText, TakesStrayBytesForLatin1)
{
    EXPECT_EQ(run(text_scalar.escape, "caf\xe9 \xc3"), "café Ã");
    EXPECT_EQ(run(text_scalar.embed, "{\"\xe9\":\r\n\t\"\\n\"}"), "{\"é\":  \t\"\\n\"}");
}

TEST(ScalarText, QuotesOnlyWhatIsNoJsonNumber)
{
    for (const char *text :
         {"0", "-0", "10", "-1.50", "1e+100", "1.5E-7", "123456789012345678901234567890.1"})
        EXPECT_EQ(run(text_scalar.number, text), text);
    for (const std::string text : {"", "-", "NaN", "-Infinity", "01", "1.", ".5", "+1", "1e", "1.2.3", "1 "})
        EXPECT_EQ(run(text_scalar.number, text), '"' + text + '"');
}

class VectorText : public testing::Test
{
  protected:
    void SetUp() override
    {
        if (text_avx2() == nullptr)
            GTEST_SKIP() << "this processor has no AVX2";
    }

    /* What follows a text must not matter, so it is tried with each kind of byte there. */
    static void compare(Routine text_routines::*routine, const std::string &text)
    {
        std::string expected = run(text_scalar.*routine, text);
        for (char padding : {'"', '\x80', '7'})
            ASSERT_EQ(run(text_avx2()->*routine, text, padding), expected) << testing::PrintToString(text);
    }

    static void compare_strings(const std::string &text)
    {
        compare(&text_routines::escape, text);
        compare(&text_routines::embed, text);
    }
};

TEST_F(VectorText, EqualsScalarOnRandomText)
{
    Random random(2);
    for (int step = 0; step < 30000 && !HasFailure(); step++)
        compare_strings(random_text(random));
}

TEST_F(VectorText, EqualsScalarOnEveryPairOfPiecesAroundABlocksEnd)
{
    for (const std::string &first : awkward_pieces())
        for (const std::string &second : awkward_pieces())
            for (size_t lead = 0; lead <= 33 && !HasFailure(); lead += lead == 1 ? 23 : 1) {
                std::string text = std::string(lead, 'a').append(first).append(second);
                compare_strings(text);
                compare_strings(text + std::string(40, 'z'));
            }
}

TEST_F(VectorText, EqualsScalarOnLongTextWithOnePieceAnywhere)
{
    for (const std::string &piece : awkward_pieces())
        for (size_t place = 0; place <= 200 && !HasFailure(); place++)
            compare_strings(std::string(200, 'a').insert(place, piece));
}

TEST_F(VectorText, EqualsScalarOnEveryLeadAndSecondByte)
{
    for (int lead = 0x80; lead < 0x100; lead++)
        for (int second = 0; second < 0x100 && !HasFailure(); second++) {
            std::string text = {static_cast<char>(lead), static_cast<char>(second)};
            compare(&text_routines::escape, text.append(lead >= 0xf0 ? 2 : lead >= 0xe0, '\x80'));
        }
}

TEST_F(VectorText, EqualsScalarOnEverySetOfEscapesInAGroupAndOnEveryByte)
{
    for (unsigned set = 0; set < 0x100 && !HasFailure(); set++) {
        std::string group = "abcdefgh";
        for (size_t place = 0; place < group.size(); place++)
            if ((set >> place & 1) != 0)
                group[place] = "\"\\\b\f\n\r\t\""[place];
        for (size_t lead = 0; lead < 32; lead += 8)
            compare_strings(joined({std::string(lead, '"'), group, {static_cast<char>(set)}, group}));
    }
}

const char number_alphabet[] = "019-.e/:";

std::vector<std::string> short_numbers()
{
    std::vector<std::string> texts = {""};
    for (size_t index = 0; texts[index].size() < 5; index++)
        for (char last : std::string(number_alphabet))
            texts.push_back(texts[index] + last);
    return texts;
}

TEST_F(VectorText, EqualsScalarOnEveryShortNumberAndOnLongOnes)
{
    for (const std::string &text : short_numbers())
        compare(&text_routines::number, text);
    for (size_t length = 28; length < 37; length++)
        for (size_t place = 0; place < length; place++)
            for (char odd : std::string(number_alphabet) + '\xb0')
                compare(&text_routines::number, std::string(length, '5').replace(place, 1, 1, odd));
}

/* Whether it took the text. What it takes must need no change. */
bool quick_takes(bool (*quick)(uint8_t *, slice), Routine twin, const std::string &text, char padding)
{
    Padded input(text, padding);
    std::vector<uint8_t> output(text.size() + BYTES_PADDING);
    bool taken = quick(output.data(), input.bytes());
    if (taken) {
        EXPECT_EQ(text_of(slice_of(output.data(), text.size())), run(twin, text));
    }
    return taken;
}

TEST(QuickText, TakesOnlyWhatTheScalarFormLeavesAlone)
{
    auto digits = [](uint8_t *out, slice value) { return quick_copy_number(out, value); };
    auto plain = [](uint8_t *out, slice value) { return quick_copy_plain(out, value); };
    for (size_t length = 0; length <= 50; length++)
        for (size_t place = 0; place <= length; place++)
            for (int byte = 0; byte < 0x100 && !HasFailure(); byte++) {
                std::string text(length + 1, '5');
                text[place] = static_cast<char>(byte);
                quick_takes(digits, text_scalar.number, text.substr(0, length), text.back());
                quick_takes(plain, text_scalar.escape, text.substr(0, length), text.back());
                text[length / 2] = '.';
                quick_takes(digits, text_scalar.number, text.substr(0, length), text.back());
            }
    for (const std::string &text : short_numbers())
        for (char padding : {'.', '7', '"'})
            quick_takes(digits, text_scalar.number, text, padding);
#if defined(__x86_64__)
    EXPECT_TRUE(quick_takes(digits, text_scalar.number, "123", '"'));
    EXPECT_TRUE(quick_takes(digits, text_scalar.number, "0.50", '7'));
    EXPECT_TRUE(quick_takes(plain, text_scalar.escape, std::string(46, 'a') + " !", '"'));
#endif
}

TEST(Decimal, EqualsPrintf)
{
    std::vector<uint64_t> values = {0, UINT64_MAX};
    for (uint64_t power = 1, digits = 0; digits < 20; power *= 10, digits++)
        values.insert(values.end(), {power - 1, power, power + 1});
    /* The halves of eight digits are split apart, so this tries each with all of its values. */
    for (uint64_t half = 0; half < 10000; half++)
        values.insert(values.end(), {half, half * 10001, half * 10000 + 9999});
    Random random(3);
    while (values.size() < 200000)
        values.push_back(random.next() >> values.size() % 64);
    for (uint64_t value : values) {
        char expected[32];
        uint8_t out[32];
        snprintf(expected, sizeof expected, "%" PRIu64, value);
        ASSERT_EQ(text_of(slice_of(out, decimal_put(out, value) - out)), expected);
        unsigned width = 1 + value % 8;
        uint32_t low = value % 100000000;
        snprintf(expected, sizeof expected, "%08" PRIu32, low);
        ASSERT_EQ(text_of(slice_of(out, decimal_put_fixed(out, low, width) - out)), expected + 8 - width);
    }
}

} // namespace
