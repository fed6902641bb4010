/* When AWS credentials are renewed. */
#include "tests/unit/support.h"

extern "C" {
#include "drivers/client/aws/keys.h"
#include "frontier/base/timestamp.h"
}

namespace
{

constexpr int64_t NOW = 1800000000 * SECOND;

int64_t wait_for(int64_t left_ns, bool has_failed)
{
    aws_keys keys = {};
    keys.expires_ns = NOW + left_ns;
    return aws_keys_renewal_ns(&keys, NOW, has_failed) - NOW;
}

TEST(AwsKeys, AreRenewedAQuarterOfAnHourBeforeTheirEndOrElseHalfWayThere)
{
    EXPECT_EQ(wait_for(3600 * SECOND, false), 2700 * SECOND);
    EXPECT_EQ(wait_for(900 * SECOND, false), 450 * SECOND);
    EXPECT_EQ(wait_for(2 * SECOND, false), SECOND);
    EXPECT_EQ(wait_for(NEVER - NOW, false), NEVER - NOW);
}

TEST(AwsKeys, AFailedRenewalIsTriedAgainBeforeTheirEnd)
{
    EXPECT_EQ(wait_for(900 * SECOND, true), 30 * SECOND);
    EXPECT_EQ(wait_for(2 * SECOND, true), SECOND);
    EXPECT_EQ(wait_for(-SECOND, true), 0);
}

TEST(AwsKeys, ThatComeExpiredAreNotFetchedAgainForEveryRequest)
{
    EXPECT_EQ(wait_for(-3600 * SECOND, false), 30 * SECOND);
}

} // namespace
