#include <gtest/gtest.h>

extern "C" {
#include "tests/sinks/lone_board.h"
}

namespace
{

struct StopPatience : testing::Test {
    delivery_board *board = lone_board_create();

    void TearDown() override
    {
        lone_board_destroy(board);
    }
};

TEST_F(StopPatience, WorkThatEachFailingTryRepeatsDoesNotHoldUpAStop)
{
    lone_board_finish(board);
    lone_board_fail(board);
    for (int tries = 0; tries < 2; tries++) {
        EXPECT_FALSE(lone_board_stalls_at_rest(board, 1));
        EXPECT_FALSE(lone_board_stalls_at_work(board, 1));
        lone_board_fail(board);
    }
    EXPECT_TRUE(lone_board_stalls_at_rest(board, 1));
}

TEST_F(StopPatience, ALongTryIsWaitedForWhileItMoves)
{
    lone_board_finish(board);
    EXPECT_FALSE(lone_board_stalls_at_work(board, 100));
    lone_board_fail(board);
    EXPECT_FALSE(lone_board_stalls_at_rest(board, 1));
    EXPECT_FALSE(lone_board_stalls_at_work(board, 100));
}

TEST_F(StopPatience, FailuresBeforeAStopOrADeliveryAreForgotten)
{
    lone_board_fail(board);
    for (auto renew : {lone_board_finish, lone_board_succeed}) {
        lone_board_stalls_at_work(board, 100);
        renew(board);
        lone_board_fail(board);
        EXPECT_FALSE(lone_board_stalls_at_rest(board, 4));
        EXPECT_TRUE(lone_board_stalls_at_rest(board, 1));
    }
}

TEST_F(StopPatience, SilenceIsBorneLongerThanErrors)
{
    lone_board_finish(board);
    EXPECT_FALSE(lone_board_stalls_at_rest(board, 29));
    EXPECT_TRUE(lone_board_stalls_at_rest(board, 1));
}

} // namespace
