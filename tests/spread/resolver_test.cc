/* Which RESOLVED a leader offers, and when it may write it. */
#include <gtest/gtest.h>
#include <jansson.h>

extern "C" {
#include "control/spread/resolver.h"
}

class Resolver : public testing::Test
{
  protected:
    void follow(int64_t interval = 0, int64_t now = 0)
    {
        resolver_follow(&self, {parts, 2}, interval, now);
    }

    void reach(int64_t first, int64_t second)
    {
        parts[0].reached = first;
        parts[1].reached = second;
        follow();
    }

    void record(size_t part, int64_t wall)
    {
        parts[part].taken = parts[part].recorded = wall;
        follow();
    }

    void set_hole(size_t part, int64_t start, int64_t end)
    {
        holes[part] = {start, end};
        parts[part].holes = {&holes[part], 1};
    }

    resolver self = {};
    part_report parts[2] = {};
    hole holes[2] = {};
};

TEST_F(Resolver, AgreesOnlyOnWhatEveryPartHasRecorded)
{
    reach(0, 70);
    EXPECT_EQ(self.offered, 0);
    reach(50, 70);
    reach(90, 70);
    EXPECT_EQ(self.offered, 50);
    record(0, 50);
    parts[1].taken = 50;
    follow();
    EXPECT_EQ(self.agreed, 0);
    record(1, 50);
    EXPECT_EQ(self.agreed, 50);
    EXPECT_EQ(self.offered, 70);
}

TEST_F(Resolver, StepsOutOfTheHolesOfAllParts)
{
    set_hole(0, 20, 45);
    set_hole(1, 40, 60);
    reach(50, 70);
    EXPECT_EQ(self.offered, 20);
}

TEST_F(Resolver, GivesUpAnOfferThatANewSourceHasPutInAHole)
{
    reach(50, 70);
    record(0, 50);
    set_hole(1, 0, 80);
    reach(90, 85);
    EXPECT_EQ(self.offered, 85);
    EXPECT_EQ(self.agreed, 0);
}

TEST_F(Resolver, FinishesTheOfferOfAnEarlierLeaderAndOffersNothingBelowIt)
{
    self.agreed = 10;
    parts[0].taken = 60;
    reach(60, 55);
    EXPECT_EQ(self.offered, 0);
    parts[1].reached = 60;
    follow(SECOND);
    EXPECT_EQ(self.offered, 60);
}

TEST_F(Resolver, TrustsNoRecordFromBeforeALoss)
{
    record(0, 50);
    record(1, 50);
    EXPECT_EQ(self.agreed, 0);
    set_hole(1, 0, 80);
    reach(70, 90);
    EXPECT_EQ(self.agreed, 0);
}

TEST_F(Resolver, KeepsItsIntervalUnlessAClockCreeps)
{
    self.agreed = SECOND;
    parts[0].reached = parts[1].reached = 2 * SECOND;
    follow(5 * SECOND, 60 * SECOND);
    EXPECT_EQ(self.offered, 0);
    parts[0].reached = SECOND + 7;
    follow(5 * SECOND, 60 * SECOND);
    EXPECT_EQ(self.offered, SECOND + 7);
}
