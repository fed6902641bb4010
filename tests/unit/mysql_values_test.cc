#include <charconv>
#include <cmath>

#include "tests/unit/mysql_support.h"

extern "C" {
#include "drivers/source/mysql/values/json_diff.h"
#include "drivers/source/mysql/values/numbers.h"
#include "drivers/source/mysql/values/scanned_row.h"
#include "frontier/base/shortest.h"
}

namespace
{

/* From information_schema's facts. `size` is its bytes or its digits. */
struct Column : mysql_column {
    Column(const char *type, const char *size = "0", const char *scale = "0", const char *set = nullptr)
    {
        std::string base(type, strcspn(type, "( "));
        const char *facts[] = {"c", base.c_str(), type, "YES", size, size, scale, scale, set};
        error failure = {};
        EXPECT_TRUE(mysql_column_from_schema(facts, false, this, &failure)) << failure.text;
    }
    Column(const Column &) = delete;
    Column &operator=(const Column &) = delete;

    ~Column()
    {
        mysql_column_free(this);
    }
};

std::string decoded(std::vector<mysql_column> list, binlog_operation operation, const std::string &hex,
                    const std::vector<uint32_t> &narrowed = {})
{
    Charsets sets;
    error failure = {};
    mysql_columns columns = {list.data(), list.size()};
    row_decoder *decoder = row_decoder_create(&columns, sets.get(), &failure);
    row_decoder_narrow_old_rows(decoder, narrowed.data(), narrowed.size());
    std::string image = from_hex(hex);
    binlog_rows rows = {.operation = operation, .column_count = list.size(), .images = bytes_of(image)};
    buffer old_row = {}, new_row = {};
    if (!row_decoder_take(decoder, &rows, &old_row, &new_row, &failure))
        old_row.length = new_row.length = 0;
    row_decoder_destroy(decoder);
    return joined(
        {take_tuple(&old_row), operation == BINLOG_UPDATE ? " to " : "", take_tuple(&new_row), failure.text});
}

std::string logged(const mysql_column &column, const std::string &hex)
{
    return decoded({column}, BINLOG_INSERT, "00" + hex);
}

std::string scanned(mysql_column column, std::string text)
{
    Charsets sets;
    error failure = {};
    mysql_columns columns = {&column, 1};
    line_maker *maker = line_maker_create(&columns, sets.get(), &failure);
    char *values[] = {text.data()};
    unsigned long lengths[] = {text.size()};
    buffer line = {};
    line_maker_append(maker, values, lengths, &line);
    line_maker_destroy(maker);
    line.length--;
    return take_text(&line);
}

template <typename Real> testing::AssertionResult is_as_the_library_has_it(Real value, scientific ours)
{
    char text[64];
    std::string theirs(text,
                       std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr);
    std::string digits = std::to_string(ours.digits);
    int exponent = ours.exponent + static_cast<int>(digits.size()) - 1;
    if (digits.size() > 1)
        digits.insert(1, ".");
    size_t mark = theirs.find('e');
    if (theirs.substr(0, mark) == digits && std::stoi(theirs.substr(mark + 1)) == exponent)
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << digits << "e" << exponent << " is not " << theirs;
}

std::string patched(const std::string &text, char operation, const std::string &path)
{
    std::string diffs =
        joined({{operation, static_cast<char>(path.size())}, path, operation == 2 ? "" : "\2\4\1"});
    buffer document = {}, scratch = {};
    buffer_assign(&document, bytes_of(text));
    bool fits = json_diffs_apply(bytes_of(diffs), &document, &scratch);
    buffer_free(&scratch);
    std::string result = take_text(&document);
    return fits ? result : "refused";
}

} // namespace

TEST(ShortestDigits, AreThoseOfTheStandardLibrary)
{
    Random random(1);
    for (uint64_t count = 1; count < 100000; count++) {
        /* First the subnormals, and every power of two with its neighbours. */
        uint64_t wide = count < 1000   ? count
                        : count < 7100 ? ((count - 997) / 3 << 52) + count % 3 - 1
                                       : random.next() >> 1;
        auto narrow = static_cast<uint32_t>(count < 1000   ? count
                                            : count < 1760 ? ((count - 997) / 3 << 23) + count % 3 - 1
                                                           : random.next() >> 33);
        double real;
        float single;
        memcpy(&real, &wide, sizeof real);
        memcpy(&single, &narrow, sizeof single);
        for (double value :
             {real, static_cast<double>(count) / 100, pow(10, static_cast<double>(count % 600) - 300)})
            ASSERT_TRUE(!std::isfinite(value) || is_as_the_library_has_it(value, shortest_of_double(value)));
        ASSERT_TRUE(!std::isfinite(single) || is_as_the_library_has_it(single, shortest_of_float(single)));
    }
}

TEST(MysqlValues, DoublesHaveAnExponentWhereTheServerWritesOne)
{
    for (const char *text :
         {"0", "1e15", "100000000000000", "1.234567890123456e15", "1234567890123456.8", "1e-16",
          "0.000000000000001", "-0.0000000000000012345678901234568", "5e-324", "1.7976931348623157e308"}) {
        uint8_t out[NUMBER_TEXT_MAX + BYTES_PADDING];
        EXPECT_EQ(std::string(out, shortest_put_double(out, strtod(text, nullptr))), text);
        EXPECT_EQ(scanned(Column("double"), text), text);
    }
    EXPECT_EQ(scanned(Column("double"), "-0") + logged(Column("float"), "00000080"), "00");
    EXPECT_EQ(scanned(Column("float"), "0.10000000149011612"), "0.1");
}

TEST(MysqlValues, ScansLoseTheirZerosAndEscapeTheirText)
{
    EXPECT_EQ(scanned(Column("int unsigned zerofill"), "0000000042"), "42");
    EXPECT_EQ(scanned(Column("decimal(6,2) zerofill", "6", "2"), "0000.50"), "0.50");
    EXPECT_EQ(scanned(Column("timestamp(3)", "0", "3"), "2030-01-31 12:00:00.000"), "2030-01-31 12:00:00+00");
    EXPECT_EQ(scanned(Column("varbinary(9)", "9"), "\1\xab\xcd\xef\\"), "\\\\x01abcdef5c");
    EXPECT_EQ(scanned(Column("text", "0", "0", "latin1"), "caf\xe9 of some length\t\\\n"),
              "café of some length\\t\\\\\\n");
}

TEST(MysqlValues, TimesFromBeforeMysql56)
{
    EXPECT_EQ(logged(Column("time /* 5.5 binary format */"), "590a80"), "-838:59:59");
    EXPECT_EQ(logged(Column("datetime /* 5.5 binary format */"), "7787d105f15a0000"), "9999-12-31 23:59:59");
    EXPECT_EQ(logged(Column("timestamp /* 5.5 binary format */"), "ffffffff"), "2106-02-07 06:28:15+00");
}

TEST(MysqlValues, AMalformedValueNamesItsColumnAndNotItself)
{
    const std::string message = "a row in the binary log has a malformed value in column c";
    EXPECT_EQ(logged(Column("int"), "0102"), message);
    EXPECT_EQ(logged(Column("decimal(2,0)", "2"), "ff"), message);
    EXPECT_EQ(logged(Column("date"), "ffffff"), message);
    EXPECT_EQ(logged(Column("json"), "02000000 0409"), message);
    /* An array that is its own element. */
    EXPECT_EQ(logged(Column("json"), "08000000 02 0100 0700 020000"), message);
}

TEST(MysqlValues, SkippedColumnsAndNarrowOldRows)
{
    Column number("tinyint"), hidden("tinyint");
    hidden.is_skipped = true;
    EXPECT_EQ(decoded({number, hidden, number}, BINLOG_UPDATE, "00 010203 02 04ff"), "1|3 to 4|-1");
    EXPECT_EQ(decoded({number, hidden, number}, BINLOG_UPDATE, "00 010203 00 040506", {1}), "NULL|3 to 4|6");
    EXPECT_EQ(decoded({number, hidden, number}, BINLOG_DELETE, "00 010203", {1}), "1|3");
}

TEST(MysqlValues, DifferencesKeepTheServersOrderOfKeys)
{
    const char replace = 0, insert = 1, remove = 2;
    const std::string document = R"({"b": [1, "],", {}], "\n\n": 2, "zz": 3})";
    EXPECT_EQ(patched(document, replace, "$.b[last-1]"), R"({"b": [1, true, {}], "\n\n": 2, "zz": 3})");
    EXPECT_EQ(patched(document, insert, "$.b[2].a"), R"({"b": [1, "],", {"a": true}], "\n\n": 2, "zz": 3})");
    EXPECT_EQ(patched(document, insert, "$.b[9]"), R"({"b": [1, "],", {}, true], "\n\n": 2, "zz": 3})");
    EXPECT_EQ(patched(document, insert, "$.aa"), R"({"b": [1, "],", {}], "\n\n": 2, "aa": true, "zz": 3})");
    EXPECT_EQ(patched(document, remove, R"($."\n\n")"), R"({"b": [1, "],", {}], "zz": 3})");
    EXPECT_EQ(patched(document, remove, "$.zz"), R"({"b": [1, "],", {}], "\n\n": 2})");
    EXPECT_EQ(patched("[1]", remove, "$[0]"), "[]");
    for (const char *path : {"$.c", "$.b[3]", "$.zz.a", "$[1]", "b", "$.b["})
        EXPECT_EQ(patched(document, replace, path), "refused") << path;
}

TEST(MysqlValues, WhichChangesOfTypeKeepValues)
{
    auto keeps = [](const Column &before, const Column &after) {
        return mysql_column_keeps_values(&before, &after);
    };
    EXPECT_TRUE(keeps({"int unsigned"}, {"bigint"}));
    EXPECT_FALSE(keeps({"int"}, {"bigint unsigned"}));
    EXPECT_FALSE(keeps({"decimal", "9", "2"}, {"decimal", "12", "3"}));
    EXPECT_FALSE(keeps({"float"}, {"double"}));
    EXPECT_FALSE(keeps({"binary", "2"}, {"binary", "3"}));
    EXPECT_FALSE(keeps({"varchar", "9", "0", "latin1"}, {"char", "9", "0", "latin1"}));
    EXPECT_TRUE(keeps({"varchar", "30", "0", "utf8"}, {"varchar", "40", "0", "utf8mb4"}));
    EXPECT_FALSE(keeps({"varchar", "30", "0", "utf8"}, {"varchar", "36", "0", "utf8mb4"}));
    EXPECT_TRUE(keeps({"enum('a','it''s')"}, {"enum('a','b','it''s')"}));
    EXPECT_FALSE(keeps({"set('a','b')"}, {"set('b','a')"}));
    EXPECT_FALSE(keeps({"time", "0", "1"}, {"time", "0", "2"}));
}

TEST(MysqlValues, AColumnIsStoredWhole)
{
    Column column(R"(enum('it''s','a\\b',''))", "0", "0", "latin1");
    buffer bytes = {};
    codec writer = codec_writer(&bytes);
    mysql_column_code(&writer, &column);
    codec reader = codec_reader(buffer_slice(&bytes));
    mysql_column copy = {};
    mysql_column_code(&reader, &copy);
    EXPECT_TRUE(codec_finished(&reader) && mysql_column_same_type(&column, &copy));
    EXPECT_EQ(std::vector<std::string>(copy.labels.items, copy.labels.items + copy.labels.count),
              (std::vector<std::string>{"it's", "a\\b", ""}));
    mysql_column_free(&copy);
    buffer_free(&bytes);
}
