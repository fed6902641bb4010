/* Cases that end in each way, for test_skips.py. */
#include <gtest/gtest.h>

TEST(Passes, It)
{
    SUCCEED();
}

TEST(Skips, It)
{
    GTEST_SKIP() << "no moon";
}

TEST(Disabled, DISABLED_It)
{
}

TEST(Fails, It)
{
    FAIL();
}
