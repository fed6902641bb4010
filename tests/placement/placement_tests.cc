#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <vector>

extern "C" {
#include "dataplane/relay/load_meter.h"
#include "perf/fleet_model.h"
}

namespace
{

using Counts = std::vector<uint64_t>;
using Owners = std::map<uint64_t, uint32_t>;

Owners owners_of(const placement &spans)
{
    Owners owners;
    VECTOR_EACH (placed, spans)
        for (uint64_t key = placed->span.start; key < placed->span.end; key++)
            EXPECT_TRUE(owners.emplace(key, placed->core).second) << "key " << key << " has two owners";
    return owners;
}

Counts counts_of(const placement &spans, size_t cores)
{
    Counts counts(cores);
    for (const auto &[key, core] : owners_of(spans))
        counts.at(core)++;
    return counts;
}

Counts balanced(const Counts &before, double sensitivity)
{
    placement spans = {};
    uint64_t key = 0;
    for (uint32_t core = 0; core < before.size(); key += before[core++])
        if (before[core] > 0)
            *VECTOR_PUSH(spans) = {{key, key + before[core]}, core};
    placement_balance_simple(&spans, core_set_first(before.size()), sensitivity);
    Counts after = counts_of(spans, before.size());
    VECTOR_FREE(spans);
    return after;
}

TEST(BalancedSimple, GivesTheKnownResults)
{
    Counts all_on_first(26);
    all_on_first[0] = 26;
    EXPECT_EQ(balanced({9, 7, 10}, 0), (Counts{9, 8, 9}));
    EXPECT_EQ(balanced({21, 0, 4}, 0), (Counts{9, 9, 7}));
    EXPECT_EQ(balanced({24, 1, 1}, 0), (Counts{9, 8, 9}));
    EXPECT_EQ(balanced({26}, 0), (Counts{26}));
    EXPECT_EQ(balanced(Counts(26, 1), 0), Counts(26, 1));
    EXPECT_EQ(balanced(all_on_first, 0), Counts(26, 1));
    Counts skewed = balanced({2, 2, 4, 8, 16, 32}, 0.05);
    EXPECT_EQ(*std::max_element(skewed.begin(), skewed.end()), 12U);
}

TEST(BalancedSimple, GivesFromTheFirstRangesOfTheFullest)
{
    placement spans = {};
    *VECTOR_PUSH(spans) = {{10, 14}, 0};
    placement_balance_simple(&spans, 0b101, 0);
    EXPECT_EQ(owners_of(spans), (Owners{{10, 2}, {11, 2}, {12, 0}, {13, 0}}));
    VECTOR_FREE(spans);
}

placement random_spans(std::mt19937_64 &random, uint32_t cores)
{
    placement spans = {};
    for (uint64_t key = 0, left = random() % 30; left > 0; left--) {
        uint64_t start = key + random() % 2 * (random() % 9);
        key = start + 1 + random() % 40;
        *VECTOR_PUSH(spans) = {{start, key}, static_cast<uint32_t>(random() % (1 + random() % cores))};
    }
    std::shuffle(spans.items, spans.items + spans.count, random);
    return spans;
}

TEST(BalancedSimple, KeepsCoverageMeetsItsTargetAndThenChangesNothing)
{
    std::mt19937_64 random(1);
    for (int round = 0; round < 1000; round++) {
        uint32_t cores = 1 + random() % CORES_MAX;
        double sensitivity = static_cast<double>(random() % 4) * 0.05;
        placement spans = random_spans(random, cores);
        Owners before = owners_of(spans);
        Counts counts_before = counts_of(spans, cores);
        placement_balance_simple(&spans, core_set_first(cores), sensitivity);

        Owners after = owners_of(spans);
        auto target =
            static_cast<uint64_t>(std::ceil((1 + sensitivity) * static_cast<double>(before.size()) / cores));
        ASSERT_EQ(after.size(), before.size());
        for (const auto &[key, core] : before)
            ASSERT_TRUE(after.at(key) == core || counts_before[core] > target)
                << "a core within the target gave";
        for (uint64_t count : counts_of(spans, cores))
            ASSERT_LE(count, target);
        for (size_t index = 1; index < spans.count; index++) {
            const placed_span &left = spans.items[index - 1];
            ASSERT_LE(left.span.end + (left.core == spans.items[index].core), spans.items[index].span.start);
        }
        placement_balance_simple(&spans, core_set_first(cores), sensitivity);
        ASSERT_EQ(owners_of(spans), after);
        VECTOR_FREE(spans);
    }
}

TEST(DefaultStrategy, PicksTheEmptiestUsableCoreNearThePort)
{
    uint32_t sources[CORES_MAX] = {3, 1, 2, 0};
    EXPECT_EQ(placement_home_core(sources, 0b1111, 0), 3U);
    EXPECT_EQ(placement_home_core(sources, 0b0111, 0), 1U);
    EXPECT_EQ(placement_home_core(sources, 0b1111, 0b0101), 2U);
    EXPECT_EQ(placement_home_core(sources, 0b1010, 0b0101), 3U);
}

TEST(Routes, CoverAndOverlayAgreeWithAMap)
{
    std::mt19937_64 random(2);
    for (int round = 0; round < 200; round++) {
        placement routes = random_spans(random, 5);
        placement moves = random_spans(random, 5);
        Owners placed = owners_of(routes);
        placement_cover(&routes, span_of(0, 1500), 4);
        Owners expected = owners_of(routes);
        ASSERT_EQ(expected.size(), 1500U);
        for (const auto &[key, core] : placed)
            ASSERT_EQ(expected[key], core);
        for (const auto &[key, core] : owners_of(moves))
            expected[key] = core;
        placement_normalise(&moves);
        placement_overlay(&routes, &moves);
        ASSERT_EQ(owners_of(routes), expected);
        for (const auto &[key, core] : expected)
            ASSERT_EQ(placement_find(&routes, key)->core, core);
        VECTOR_FREE(routes);
        VECTOR_FREE(moves);
    }
}

class Balancer : public testing::Test
{
  protected:
    loaded_ranges ranges = {};

    void TearDown() override
    {
        VECTOR_FREE(ranges);
    }

    void add(size_t count, double weight, uint64_t usable = 0b1111)
    {
        for (; count > 0; count--) {
            loaded_range range = {.key = ranges.count, .usable = usable, .weight = weight};
            *VECTOR_PUSH(ranges) = range;
        }
    }
};

TEST_F(Balancer, MovesTheFewestRanges)
{
    add(50, 1);
    add(2, 25);
    core_loads cores = {2, 0b11, {1, 0}};
    EXPECT_EQ(balancer_force(&cores, &ranges), 2U);
    EXPECT_NEAR(cores.busy[0], 0.5, 1e-9);
}

TEST_F(Balancer, SpreadsOneHotTableOverAllCoresButNotAtTheFirstSightOfIt)
{
    add(TABLE_RANGES, 1);
    balancer state = {};
    core_loads cores = {4, 0b1111, {1, 0, 0, 0}};
    EXPECT_EQ(balancer_round(&state, &cores, &ranges), 0U);
    EXPECT_EQ(balancer_round(&state, &cores, &ranges), 192U);
    for (int core = 0; core < 4; core++)
        EXPECT_NEAR(cores.busy[core], 0.25, 0.005);
}

TEST_F(Balancer, KeepsRangesOnTheirUsableCores)
{
    add(100, 1, 0b0101);
    core_loads cores = {4, 0b1111, {1, 0, 0, 0}};
    balancer_force(&cores, &ranges);
    EXPECT_EQ(cores.busy[1] + cores.busy[3], 0);
    EXPECT_NEAR(cores.busy[2], 0.5, 0.03);
}

TEST_F(Balancer, DoesNotPassOneHotRangeAround)
{
    add(1, 1);
    core_loads cores = {4, 0b1111, {1, 0, 0, 0}};
    EXPECT_EQ(balancer_force(&cores, &ranges), 0U);
}

model_result run_live(model_source source)
{
    model_scenario scenario = {"", 8, {&source, 1}};
    return model_run(&scenario, MODEL_LIVE);
}

TEST(VirtualTime, ALightLoadIsLeftAlone)
{
    EXPECT_EQ(run_live({.work = 20, .tables = 1, .pace_max = 0.4}).ranges_moved, 0U);
}

TEST(VirtualTime, ASteadyLoadSettlesAndStays)
{
    for (double pace : {0.8, 4.0, 6.0}) {
        model_result result = run_live({.work = 120 * pace, .tables = 4, .table_skew = 1, .pace_max = pace});
        EXPECT_GT(result.ranges_moved, 0U);
        EXPECT_LT(result.last_move_seconds, 5) << "at a pace of " << pace;
    }
}

TEST(VirtualTime, LiveRebalancingComesWithinATenthOfTheIdeal)
{
    for (unsigned number = 0; number < MODEL_SCENARIOS; number++) {
        model_scenario scenario = model_standard_scenario(number);
        model_result result = model_run(&scenario, MODEL_LIVE);
        EXPECT_GE(result.seconds, result.ideal_seconds - 0.02) << scenario.name;
        EXPECT_LE(result.seconds, 1.1 * result.ideal_seconds) << scenario.name;
        VECTOR_FREE(scenario.sources);
    }
}

TEST(LoadMeter, EstimatesRangesThatComeInAFixedOrder)
{
    load_meter meter = {};
    for (uint64_t changes : {400, 1000000, 1000000}) {
        for (uint64_t change = 0; change < changes; change++)
            if (load_meter_is_due(&meter))
                load_meter_sample(&meter, change % 4, 100);
        EXPECT_LE(meter.samples.count, 4096U);
        range_loads loads = load_meter_take(&meter);
        ASSERT_EQ(loads.count, 4U);
        VECTOR_EACH (load, loads) {
            EXPECT_NEAR(load->rows, changes / 4.0, changes * 0.05);
            EXPECT_EQ(load->bytes, 100 * load->rows);
        }
        VECTOR_FREE(loads);
    }
}

} // namespace
