/* A feed's options, and quantities with units. */
#include "tests/unit/support.h"

extern "C" {
#include "control/options/options.h"
#include "frontier/base/units.h"
}

namespace
{

struct Options : feed_options {
    explicit Options(const std::vector<const char *> &assignments) : feed_options()
    {
        options_init(this);
        bool accepted = true;
        for (const char *assignment : assignments)
            accepted = accepted && options_set(this, assignment, &failure);
        accepted = accepted && options_finish(this, &failure);
        EXPECT_EQ(failure.kind, accepted ? ERROR_NONE : ERROR_USAGE);
    }

    ~Options()
    {
        options_free(this);
    }

    error failure = {};
};

TEST(FeedOptions, HaveTheDefaultsOfTheContract)
{
    Options options({});
    EXPECT_TRUE(options.checkpoint_interval_ns == 5 * SECOND && options.resolved_interval_ns == 5 * SECOND);
    EXPECT_TRUE(options.file_size == 16 * MIB && options.source.max_row_bytes == 64 * MIB);
    EXPECT_TRUE(options.partition_format == PARTITION_DAILY && options.strategy == DISTRIBUTION_DEFAULT);
    EXPECT_TRUE(options.async_flush && !options.source.diff && options.on_error == ON_ERROR_PAUSE);
    EXPECT_EQ(options.source.initial_scan, INITIAL_SCAN_YES);
    EXPECT_EQ(options.source.schema_change_policy, SCHEMA_CHANGE_BACKFILL);
    EXPECT_TRUE(options.source.cursor.wall == 0 && options.source.end_time == NEVER);
}

TEST(FeedOptions, EachSetsItsOwnField)
{
    Options options({"min_checkpoint_frequency=250ms", "resolved=1m", "file_size=2MB", "max_row_size=1KiB",
                     "partition_format=FLAT", "range_distribution_strategy=balanced_simple",
                     "async_flush=off", "diff", "on_error=fail", "schema_change_policy=stop",
                     "cursor=7.0000000002", "end_time=9", "scan_connections=3", "publication=c",
                     "PUBLICATION=a=b", "format=json"});
    EXPECT_STREQ(options.failure.text, "");
    EXPECT_TRUE(options.checkpoint_interval_ns == 250 * MILLISECOND &&
                options.resolved_interval_ns == 60 * SECOND);
    EXPECT_TRUE(options.file_size == 2000000 && options.source.max_row_bytes == 1024);
    EXPECT_TRUE(options.partition_format == PARTITION_FLAT &&
                options.strategy == DISTRIBUTION_BALANCED_SIMPLE);
    EXPECT_TRUE(!options.async_flush && options.source.diff && options.on_error == ON_ERROR_FAIL);
    EXPECT_EQ(options.source.schema_change_policy, SCHEMA_CHANGE_STOP);
    EXPECT_TRUE(timestamp_equal(options.source.cursor, {7, 2}) && options.source.end_time == 9);
    EXPECT_TRUE(options.source.initial_scan == INITIAL_SCAN_NO && options.source.scan_connections == 3);
    ASSERT_EQ(options.source.options.count, 1U);
    EXPECT_STREQ(options.source.options.items[0], "publication=a=b");
}

TEST(FeedOptions, ABadValueIsRefusedByTheOptionsName)
{
    for (const std::string assignment :
         {"file_size", "file_size=0", "file_size=-1", "file_size=9999999GiB", "resolved=5",
          "resolved=", "diff=2", "partition_format=dail", "partition_format=daily|hourly", "cursor=yesterday",
          "end_time=", "scan_connections=0", "scan_connections=17", "publication=", "format=avro",
          "file_siz=1"})
        EXPECT_TRUE(
            contains(Options({assignment.c_str()}).failure.text, assignment.substr(0, assignment.find('='))));
}

TEST(FeedOptions, ThatContradictEachOtherAreRefused)
{
    EXPECT_TRUE(contains(Options({"cursor=5", "initial_scan=yes"}).failure.text, "leave out cursor"));
    EXPECT_TRUE(contains(Options({"cursor=5", "end_time=5"}).failure.text, "give a later end"));
    EXPECT_TRUE(contains(Options({"initial_scan=only", "end_time=5"}).failure.text, "leave out end_time"));
}

TEST(Units, DurationsNeedAUnit)
{
    const std::pair<const char *, int64_t> cases[] = {{"0", 0},
                                                      {"7ns", 7},
                                                      {"250ms", 250 * MILLISECOND},
                                                      {"0.3s", 300 * MILLISECOND},
                                                      {"1h30m", 5400 * SECOND},
                                                      {"2 min", 120 * SECOND}};
    int64_t duration = -1;
    for (const auto &[text, expected] : cases) {
        EXPECT_TRUE(parse_duration(text, &duration)) << text;
        EXPECT_EQ(duration, expected) << text;
    }
    for (const char *text : {"", "5", "s", "-1s", "1.2.3s", ".s", "5 parsecs", "1s ", "1e3s", "9999999999h"})
        EXPECT_FALSE(parse_duration(text, &duration)) << text;
}

TEST(Units, SizesAreDecimalOrBinary)
{
    const std::pair<const char *, uint64_t> cases[] = {
        {"12", 12}, {"16MiB", 16 * MIB}, {"16MB", 16000000}, {"1.5 kib", 1536}, {"4.35MB", 4350000}};
    uint64_t bytes = 0;
    for (const auto &[text, expected] : cases)
        EXPECT_TRUE(parse_size(text, &bytes) && bytes == expected) << text;
    for (const char *text : {"", "MiB", "-1", "16M", "1MiB1KiB", "0x10", "99999999999999999999"})
        EXPECT_FALSE(parse_size(text, &bytes)) << text;
}

TEST(Units, CountsKeepToTheirRange)
{
    uint64_t count = 0;
    EXPECT_TRUE(parse_count("64", 1, 64, &count) && count == 64);
    for (const char *text : {"", "0", "65", "-1", "+1", " 1", "1x", "18446744073709551617"})
        EXPECT_FALSE(parse_count(text, 1, 64, &count)) << text;
}

TEST(Units, AreShownForPeople)
{
    char text[UNITS_TEXT_SIZE];
    EXPECT_STREQ(format_count(999, text), "999");
    EXPECT_STREQ(format_count(UINT64_MAX, text), "18,446,744,073,709,551,615");
    EXPECT_STREQ(format_size(0, text), "0 B");
    EXPECT_STREQ(format_size(1536, text), "1.5 KiB");
    EXPECT_STREQ(format_size(UINT64_MAX, text), "16.0 EiB");
    EXPECT_STREQ(format_duration(250 * MILLISECOND, text), "250 ms");
    EXPECT_STREQ(format_duration(600 * SECOND, text), "10 min");
}

} // namespace
