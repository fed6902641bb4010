/* The frontier and span sets against naive models, and timestamps. */
#include "tests/unit/support.h"

extern "C" {
#include "frontier/progress/frontier.h"
}

namespace
{

const timestamp untracked = {NEVER, 0};

/* A real frontier beside an array with one time for each key from `base` on. */
class ModelledFrontier
{
  public:
    ModelledFrontier(uint64_t base, size_t keys) : base(base), times(keys, untracked)
    {
    }

    ~ModelledFrontier()
    {
        frontier_destroy(real);
    }

    void track(span keys, timestamp time)
    {
        frontier_track(real, shifted(keys), time);
        for (uint64_t key = keys.start; key < keys.end; key++)
            if (times[key].wall == NEVER)
                times[key] = time;
    }

    void forward(span keys, timestamp time)
    {
        frontier_forward(real, shifted(keys), time);
        for (uint64_t key = keys.start; key < keys.end; key++)
            if (timestamp_less(times[key], time))
                times[key] = time;
    }

    void forget(span keys)
    {
        frontier_forget(real, shifted(keys));
        for (uint64_t key = keys.start; key < keys.end; key++)
            times[key] = untracked;
    }

    span random_span(Random &random, uint64_t longest) const
    {
        uint64_t start = random.below(times.size());
        uint64_t end = start + random.below(longest + 1);
        return span_of(start, LESSER(end, times.size()));
    }

    void change_at_random(Random &random, uint64_t longest, int64_t least_wall)
    {
        span keys = random_span(random, longest);
        timestamp time = {least_wall + static_cast<int64_t>(random.below(4)), random.below(2)};
        uint64_t choice = random.below(10);
        if (choice < 3)
            track(keys, time);
        else if (choice < 9)
            forward(keys, time);
        else
            forget(keys);
    }

    /* The parts must be the model's longest runs of one time, so equal neighbours have merged. */
    size_t check(span keys) const
    {
        timestamp least = untracked;
        timestamp greatest = {0, 0};
        span rest = shifted(keys);
        timed_span part = {};
        size_t parts = 0;
        for (uint64_t start = keys.start, end = 0; start < keys.end; start = end) {
            timestamp time = times[start];
            for (end = start + 1; end < keys.end && timestamp_equal(times[end], time);)
                end++;
            EXPECT_TRUE(timestamp_equal(frontier_at(real, base + end - 1), time)) << "at " << end - 1;
            if (time.wall == NEVER)
                continue;
            EXPECT_TRUE(frontier_next(real, &rest, &part) && part.span.start == base + start &&
                        part.span.end == base + end && timestamp_equal(part.time, time))
                << "from " << start << " to " << end;
            if (testing::Test::HasFailure())
                return parts;
            least = timestamp_less(time, least) ? time : least;
            greatest = timestamp_less(greatest, time) ? time : greatest;
            parts++;
        }
        EXPECT_FALSE(frontier_next(real, &rest, &part));
        EXPECT_TRUE(timestamp_equal(frontier_least_in(real, shifted(keys)), least));
        EXPECT_TRUE(timestamp_equal(frontier_greatest_in(real, shifted(keys)), greatest));
        EXPECT_TRUE(keys.end - keys.start < times.size() || timestamp_equal(frontier_minimum(real), least));
        return parts;
    }

    size_t check() const
    {
        return check(span_of(0, times.size()));
    }

  private:
    span shifted(span keys) const
    {
        return span_of(base + keys.start, base + keys.end);
    }

    frontier *real = frontier_create();
    uint64_t base;
    std::vector<timestamp> times;
};

TEST(Frontier, MatchesTheModelAfterEveryOperation)
{
    const size_t keys = 200;
    for (uint64_t seed = 0; seed < 30; seed++) {
        Random random(seed);
        const uint64_t bases[] = {0, range_key(3, 7, 0), UINT64_MAX - keys};
        ModelledFrontier frontier(bases[seed % 3], keys);
        for (int step = 0; step < 1000; step++) {
            frontier.change_at_random(random, step % 50 == 0 ? keys : 1 + seed % 7, 1 + step / 40);
            frontier.check();
            frontier.check(frontier.random_span(random, 30));
            ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
        }
    }
}

TEST(Frontier, MatchesTheModelWhileADeepTreeGrowsAndShrinks)
{
    const size_t keys = 200000;
    Random random(1);
    ModelledFrontier frontier(0, keys);
    for (int round = 0; round < 2; round++) {
        for (int step = 1; step <= 300000; step++) {
            frontier.change_at_random(random, 2, 10 * round + 1);
            if (step % 60000 == 0)
                frontier.check();
        }
        EXPECT_GT(frontier.check(), 50000U);
        for (int step = 1; step <= 600 && !HasFailure(); step++) {
            frontier.change_at_random(random, 3000, 10 * round + 5);
            if (step % 30 == 0)
                frontier.check();
        }
        frontier.track(span_of(0, keys), {1, 0});
        frontier.forward(span_of(0, keys), {10 * round + 9, 0});
        EXPECT_EQ(frontier.check(), 1U);
        frontier.forget(span_of(0, keys));
        EXPECT_EQ(frontier.check(), 0U);
    }
}

TEST(Frontier, TheMinimumFollowsTheSlowestOfManySpans)
{
    const int64_t count = 40000;
    frontier *spans = frontier_create();
    auto span_at = [](int64_t rank) {
        return table_span(1, static_cast<uint32_t>(rank * 7919 % count), true);
    };
    for (int64_t rank = 0; rank < count; rank++)
        frontier_track(spans, span_at(rank), {rank + 1, 0});
    for (int64_t rank = 0; rank < count && !HasFailure(); rank++) {
        EXPECT_EQ(frontier_minimum(spans).wall, rank + 1);
        frontier_forward(spans, span_at(rank), {count + 1, 0});
    }
    EXPECT_EQ(frontier_minimum(spans).wall, count + 1);
    frontier_destroy(spans);
}

void expect_same_keys(const span_set &set, const std::string &model)
{
    std::string keys(model.size(), '.');
    for (size_t index = 0; index < set.count; index++) {
        span part = set.items[index];
        EXPECT_TRUE(part.start < part.end && (index == 0 || set.items[index - 1].end < part.start));
        keys.replace(part.start, part.end - part.start, part.end - part.start, '#');
    }
    EXPECT_EQ(keys, model);
    uint64_t size = 0;
    for (char key : model)
        size += key == '#';
    EXPECT_EQ(span_set_size(&set), size);
}

TEST(SpanSet, MatchesTheModel)
{
    for (uint64_t seed = 0; seed < 200 && !HasFailure(); seed++) {
        Random random(seed);
        std::string model(300, '.');
        span_set set = {};
        for (int step = 0; step < 100; step++) {
            uint64_t start = random.below(260);
            uint64_t length = random.below(step % 10 == 0 ? 40 : 5);
            if (random.below(30) == 0) {
                span_set_remove_below(&set, start);
                model.replace(0, start, start, '.');
            } else {
                EXPECT_TRUE(length == 0 || span_set_covers(&set, span_of(start, start + length)) ==
                                               (model.find('.', start) >= start + length));
                span_set_add(&set, span_of(start, start + length));
                model.replace(start, length, length, '#');
            }
            expect_same_keys(set, model);
        }
        free(set.items);
    }
}

TEST(Timestamp, HasTheFormsOfTheContract)
{
    char text[TIMESTAMP_TEXT_SIZE];
    EXPECT_STREQ(timestamp_format({1700000000000000123, 1}, text), "1700000000000000123.0000000001");
    EXPECT_STREQ(timestamp_format_name({1700000000000000123, 1}, text), "202311142213200000001230000000001");
    EXPECT_STREQ(timestamp_format_name({NEVER - 1, LOGICAL_MAX}, text), "226204112347168547758069999999999");
    EXPECT_STREQ(timestamp_format_iso(1700000000999999999, text), "2023-11-14T22:13:20.999Z");
}

TEST(Timestamp, ReadsWhatItWritesAndNamesSortAsTimesDo)
{
    Random random(1);
    timestamp previous = {0, 0};
    for (int step = 0; step < 20000; step++) {
        int64_t wall = static_cast<int64_t>(random.below(NEVER) >> random.below(63));
        timestamp time = {step % 4 == 0 ? previous.wall : wall, random.below(LOGICAL_MAX + 1)};
        timestamp parsed = {};
        char text[TIMESTAMP_TEXT_SIZE];
        char other[TIMESTAMP_TEXT_SIZE];
        ASSERT_TRUE(timestamp_parse(timestamp_format(time, text), &parsed) && timestamp_equal(parsed, time));
        ASSERT_EQ(strcmp(timestamp_format_name(previous, text), timestamp_format_name(time, other)) < 0,
                  timestamp_less(previous, time));
        previous = time;
    }
}

TEST(Timestamp, ReadsCalendarTimes)
{
    const std::pair<const char *, int64_t> cases[] = {
        {"2023-11-14T22:13:20Z", 1700000000 * SECOND},
        {"2023-11-14 22:13:20", 1700000000 * SECOND},
        {"2023-11-14t22:13:20.5z", 1700000000 * SECOND + 500 * MILLISECOND},
        {"2023-11-14T22:13:20.000000007Z", 1700000000 * SECOND + 7},
        {"2023-11-15T03:43:20+05:30", 1700000000 * SECOND},
        {"2023-11-14 14:13:20-08", 1700000000 * SECOND},
        {"2024-02-29", 1709164800 * SECOND},
        {"1700000000000000000", 1700000000 * SECOND},
    };
    for (const auto &[text, wall] : cases) {
        timestamp time = {};
        EXPECT_TRUE(timestamp_parse(text, &time) && timestamp_equal(time, {wall, 0})) << text;
    }
}

TEST(Timestamp, RefusesWhatIsNoTime)
{
    for (const char *text :
         {"", "now", "-1", "1.", ".5", "1.00000000001", "9223372036854775807", "99999999999999999999", "1 ",
          "2023-02-29", "2023-13-01", "2023-11-14T25:00:00Z", "2023-11-14T22:13", "2023-11-14T22:13:20+24:00",
          "2023-11-14T22:13:20 PST", "1969-12-31T23:59:59Z", "2263-01-01"}) {
        timestamp time = {};
        EXPECT_FALSE(timestamp_parse(text, &time)) << text;
    }
}

} // namespace
