/* The one-pass writers against splitting and row_json_write with the scalar routines. */
#include <memory>

#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/json/row_quick.h"
}

namespace
{

const std::vector<std::string> samples = {"",
                                          "0",
                                          "7",
                                          "-12",
                                          "007",
                                          "10.50",
                                          "1e+20",
                                          "NaN",
                                          "12345678901234567890",
                                          "t",
                                          "f",
                                          "N",
                                          "plain text",
                                          "2021-03-04 05:06:07",
                                          "2021-03-04 05:06:07.123456+00",
                                          "0044-03-15 12:00:00+00 BC",
                                          "0044-03-15 12:00:00 BC",
                                          "12021-03-04 05:06:07+00",
                                          "2021-03-04 05:06:07.123456+05:30",
                                          "infinity",
                                          "2021-03-04 \"5:06:07+00",
                                          "{\"a\":\n [1, \"caf\xc3\xa9\"]}",
                                          "tab\there",
                                          "back\\slash",
                                          "\x01\xff"};

class QuickRow : public testing::TestWithParam<bool>
{
  protected:
    void SetUp() override
    {
        if (writer == nullptr)
            GTEST_SKIP() << "this processor has no AVX2";
        row_encoder_init(quick.get(), text_fastest());
        row_encoder_init(scalar.get(), &text_scalar);
    }

    void TearDown() override
    {
        plan_destroy(planned);
        buffer_free(&scratch);
    }

    void draw_plan()
    {
        layout table = {};
        for (uint64_t count = 1 + random.below(6); table.columns.count < count;) {
            const char shape[] = {"tnbszj"[random.below(6)], '\0'};
            layout_add_column(&table, std::string(1 + random.below(63), 'c').c_str(), shape, 0);
        }
        for (uint64_t length = random.below(3); length > 0; length--)
            *VECTOR_PUSH(table.key) = static_cast<uint32_t>(random.below(table.columns.count));
        plan_destroy(planned);
        planned = plan_create(&table, std::string(random.below(30), 's').c_str(), random.below(4) == 0);
        layout_free(&table);
    }

    std::string draw_text()
    {
        const std::string &text = samples[random.below(samples.size())];
        return random.below(4) == 0 ? std::string(random.below(random.below(8) == 0 ? 600 : 100), 'x') + text
                                    : text;
    }

    std::string draw_tuple()
    {
        std::string tuple = {'\0', static_cast<char>(planned->columns.count)};
        for (size_t column = 0; column < planned->columns.count; column++) {
            std::string text = draw_text();
            tuple += random.below(6) == 0 ? "n"
                                          : std::string{'t', 0, 0, static_cast<char>(text.size() >> 8),
                                                        static_cast<char>(text.size())} +
                                                text;
        }
        return tuple;
    }

    std::string draw_line()
    {
        std::string line;
        for (size_t column = 0; column < planned->columns.count; column++) {
            std::string text = draw_text();
            bool needs_escapes = text.find_first_of("\t\n\\") != std::string::npos;
            line += random.below(6) == 0 || needs_escapes ? "\\N" : text;
            line += column + 1 < planned->columns.count ? '\t' : '\n';
        }
        return line;
    }

    /* Returns whether the writer took the row. */
    bool compare(const std::string &bytes)
    {
        Padded input(bytes, "t\t\nN\\7"[random.below(6)]);
        slice row = input.bytes();
        std::vector<value> values(planned->columns.count);
        change general = {.time = {1 + static_cast<int64_t>(random.below(3)), random.below(LOGICAL_MAX)},
                          .after = values.data(),
                          .size = row.length};
        std::vector<uint8_t> out(row_json_bound(planned, &general) + BYTES_PADDING);
        const uint8_t *end = writer(quick.get(), planned, general.time, row, out.data());
        if (end == nullptr)
            return false;
        std::string written = text_of(slice_of(out.data(), end - out.data()));
        bool is_sound = GetParam() ? line_split(row, values.data(), values.size(), &scratch)
                                   : tuple_split(&row, values.data(), values.size()) && row.length == 0;
        EXPECT_TRUE(is_sound) << testing::PrintToString(bytes);
        end = is_sound ? row_json_write(scalar.get(), planned, &general, out.data()) : out.data();
        EXPECT_EQ(written, text_of(slice_of(out.data(), end - out.data())));
        return true;
    }

    quick_writer *writer = GetParam() ? quick_writers_find().of_line : quick_writers_find().of_tuple;
    std::unique_ptr<row_encoder> quick = std::make_unique<row_encoder>();
    std::unique_ptr<row_encoder> scalar = std::make_unique<row_encoder>();
    Random random{1};
    plan *planned = nullptr;
    buffer scratch = {};
};

INSTANTIATE_TEST_SUITE_P(TuplesAndLines, QuickRow, testing::Bool());

TEST_P(QuickRow, TakesEveryOrdinaryRowAndEqualsScalar)
{
    for (int step = 0; step < 30000 && !HasFailure(); step++) {
        draw_plan();
        ASSERT_TRUE(planned->is_quick);
        EXPECT_TRUE(compare(GetParam() ? draw_line() : draw_tuple()));
    }
}

TEST_P(QuickRow, ATimestampIsRightWhateverTheLastOneWas)
{
    draw_plan();
    const std::string row = GetParam() ? draw_line() : draw_tuple();
    const int64_t walls[] = {
        0, 7, 99999999, 100000000, 100000007, 1799999999999999999, 1800000000000000000, WALL_MAX};
    const uint64_t counters[] = {0, 9, 99, 100, 101, 199, 99999999, 100000000, LOGICAL_MAX};
    std::vector<uint8_t> out(MIB);
    Padded input(row, 0);
    for (int step = 0; step < 5000 && !HasFailure(); step++) {
        timestamp time = {walls[random.below(std::size(walls))], counters[random.below(std::size(counters))]};
        const uint8_t *end = writer(quick.get(), planned, time, input.bytes(), out.data());
        ASSERT_NE(end, nullptr);
        char expected[64];
        snprintf(expected, sizeof expected, R"(,"updated":"%ld.%010lu")", time.wall, time.logical);
        EXPECT_NE(text_of(slice_of(out.data(), end - out.data())).find(expected), std::string::npos)
            << expected;
    }
}

TEST_P(QuickRow, TakesADamagedRowOnlyWhereScalarGivesTheSame)
{
    int refused = 0;
    for (int step = 0; step < 60000 && !HasFailure(); step++) {
        draw_plan();
        std::string row = GetParam() ? draw_line() : draw_tuple();
        size_t place = random.below(row.size());
        char byte = "\t\n\\Nntu\x01\xff"[random.below(10)];
        if (step % 3 == 0)
            row.resize(place);
        else
            row.replace(place, step % 3 - 1, 1, byte);
        refused += !compare(row);
    }
    EXPECT_GT(refused, 20000);
}

TEST_P(QuickRow, EqualsScalarWithEveryByteInEveryPlace)
{
    const std::pair<const char *, std::string> cases[] = {{"n", "1234567890123456"},
                                                          {"n", std::string(33, '7')},
                                                          {"n", "123.45"},
                                                          {"t", std::string(64, 'x')},
                                                          {"z", "2021-03-04 05:06:07.123456+00"}};
    for (const auto &[shape, ordinary] : cases) {
        layout table = {};
        layout_add_column(&table, "c", shape, 0);
        plan_destroy(planned);
        planned = plan_create(&table, "", false);
        layout_free(&table);
        for (size_t step = 0; step < 256 * ordinary.size() && !HasFailure(); step++) {
            std::string text = ordinary;
            text[step / 256] = static_cast<char>(step % 256);
            std::string head = {0, 1, 't', 0, 0, 0, static_cast<char>(text.size())};
            bool may_be_left = GetParam() && text.find_first_of("\t\n\\") != std::string::npos;
            EXPECT_TRUE(compare(GetParam() ? text + '\n' : head + text) || may_be_left);
        }
    }
}

TEST_P(QuickRow, WritesNamesOfEveryLength)
{
    for (size_t length = 1; length < 70; length++) {
        std::string name(length, 'n');
        layout table = {};
        layout_add_column(&table, name.c_str(), "n", 0);
        *VECTOR_PUSH(table.key) = 0;
        plan_destroy(planned);
        planned = plan_create(&table, name.c_str(), false);
        layout_free(&table);
        Padded row(GetParam() ? "7\n" : std::string{0, 1, 't', 0, 0, 0, 1, '7'});
        uint8_t out[512];
        const uint8_t *end = writer(quick.get(), planned, {5, 2}, row.bytes(), out);
        std::string expected = R"({"after":{")" + name;
        expected.append(R"(":7},"key":[7],"updated":"5.0000000002","source":")").append(name).append("\"}\n");
        EXPECT_EQ(text_of(slice_of(out, end - out)), expected);
    }
}

} // namespace
