#include <gtest/gtest.h>

#include <memory>

extern "C" {
#include "drivers/net/cipher/seal.h"
#include "perf/cluster_model.h"
}

namespace
{

auto model_of(cluster_shape shape)
{
    return std::unique_ptr<cluster_model, void (*)(cluster_model *)>(cluster_model_create(shape),
                                                                     cluster_model_destroy);
}

TEST(Placer, NewNodesGetTheirShareAndNoFeedMovesTwice)
{
    auto model = model_of({4, 12, 2, 1, false});
    settling result = cluster_model_settle(model.get());
    EXPECT_EQ(result.moves, 9U);
    EXPECT_DOUBLE_EQ(result.peak_over_mean, 1);
}

TEST(Placer, FeedsArePlacedByLoadAndThenLeftAlone)
{
    auto model = model_of({4, 32, 2, 1, true});
    EXPECT_LT(cluster_model_settle(model.get()).peak_over_mean, 1.15);
    EXPECT_EQ(cluster_model_settle(model.get()).moves, 0U);
}

TEST(Placer, OnlyTheFeedsOfALostOrDrainedNodeMoveAndAllAtOnce)
{
    auto model = model_of({4, 12, 2, 1, false});
    cluster_model_settle(model.get());
    cluster_model_kill(model.get(), 0);
    settling lost = cluster_model_settle(model.get());
    cluster_model_drain(model.get(), 1);
    settling drained = cluster_model_settle(model.get());
    EXPECT_EQ(std::make_tuple(lost.moves, lost.stranded, lost.seconds), std::make_tuple(3U, 0U, 0.5));
    EXPECT_EQ(std::make_tuple(drained.moves, drained.stranded, drained.seconds),
              std::make_tuple(4U, 0U, 0.5));
}

TEST(Placer, ADrainedNodeIsBetterThanNone)
{
    auto model = model_of({2, 2, 1, 1, false});
    cluster_model_drain(model.get(), 1);
    EXPECT_EQ(cluster_model_settle(model.get()).moves, 0U);
    cluster_model_kill(model.get(), 0);
    EXPECT_EQ(cluster_model_settle(model.get()).moves, 2U);
}

TEST(Placer, PartsOfAFeedGoToDifferentNodesWhateverTheirLoad)
{
    auto model = model_of({3, 6, 2, 3, true});
    EXPECT_EQ(cluster_model_settle(model.get()).most_siblings, 1U);
}

TEST(Seal, OpensOnlyUnchangedWithItsSecretAndItsName)
{
    seal own = {{1}};
    seal other = {{2}};
    buffer sealed = seal_close(&own, "feeds/a", slice_of("password", 8));
    buffer plain = {};
    EXPECT_FALSE(seal_open(&other, "feeds/a", buffer_slice(&sealed), &plain));
    EXPECT_FALSE(seal_open(&own, "feeds/b", buffer_slice(&sealed), &plain));
    for (size_t index = 0; index < sealed.length; index++) {
        EXPECT_FALSE(seal_open(&own, "feeds/a", slice_of(sealed.data, index), &plain));
        sealed.data[index] ^= 1;
        EXPECT_FALSE(seal_open(&own, "feeds/a", buffer_slice(&sealed), &plain));
        sealed.data[index] ^= 1;
    }
    EXPECT_TRUE(seal_open(&own, "feeds/a", buffer_slice(&sealed), &plain));
    EXPECT_STREQ(buffer_text(&plain), "password");
    buffer_free(&plain);
    buffer_free(&sealed);
}

} // namespace
