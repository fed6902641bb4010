#include <gtest/gtest.h>

#include <filesystem>

extern "C" {
#include "tests/cluster/lone_node.h"
}

namespace
{

struct Custody : testing::Test {
    std::string folder = std::filesystem::temp_directory_path() / "tidemark-custody-XXXXXX";
    lone_node *node = nullptr;

    void SetUp() override
    {
        ASSERT_NE(mkdtemp(folder.data()), nullptr);
        std::filesystem::create_directory(folder + "/feeds");
        node = lone_node_create(folder.c_str());
        lone_node_hear_of_feed(node, 1, 5);
    }

    void TearDown() override
    {
        if (node != nullptr)
            lone_node_destroy(node);
        std::filesystem::remove_all(folder);
    }
};

TEST_F(Custody, AFeedThatComesBackIsLoadedFromItsNewerRecord)
{
    EXPECT_EQ(lone_node_shared_serial(node), 5);
    lone_node_hear_of_feed(node, 3, 9);
    EXPECT_EQ(lone_node_shared_serial(node), 9);
}

TEST_F(Custody, AnotherNodesRecordIsNeverTakenForAWaitingChange)
{
    lone_node_begin_change(node);
    lone_node_hear_of_feed(node, 3, 9);
    EXPECT_EQ(lone_node_shared_serial(node), LONE_NODE_NO_JOB);
    lone_node_end_change(node);
    EXPECT_EQ(lone_node_shared_serial(node), 9);
}

TEST_F(Custody, AStaleSpoolGoesWithWhatACrashLeftOfAnEarlierOne)
{
    std::filesystem::create_directories(folder + "/spool/feed/2030-01-31");
    std::filesystem::create_directories(folder + "/spool/.removed/2030-01-30");
    lone_node_hear_of_feed(node, 3, 9);
    EXPECT_TRUE(std::filesystem::is_empty(folder + "/spool"));
}

} // namespace
