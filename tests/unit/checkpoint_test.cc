/* The checkpoint's encoding, what it may resolve, and the names that it gives to files. */
#include "tests/unit/support.h"

extern "C" {
#include "control/commit/names.h"
#include "frontier/base/state_file.h"
#include "frontier/schema/layout.h"
}

namespace
{

struct Checkpoint : checkpoint {
    Checkpoint() : checkpoint()
    {
        checkpoint_init(this);
    }

    ~Checkpoint()
    {
        checkpoint_free(this);
    }

    source_checkpoint *add_source(const char *name, int64_t wall)
    {
        source_checkpoint *source = VECTOR_PUSH(sources);
        source->id = static_cast<uint32_t>(sources.count - 1);
        source->name = text_copy(name);
        frontier_track(spans, source_span(source->id), {wall, 0});
        return source;
    }

    void add_hole(int64_t from, int64_t to)
    {
        *VECTOR_PUSH(holes) = hole{from, to};
    }

    std::string encode()
    {
        buffer file = {};
        checkpoint_encode(this, &file);
        std::string bytes = text_of(buffer_slice(&file));
        buffer_free(&file);
        return bytes;
    }

    /* The error, or nothing. */
    std::string decode(const std::string &file)
    {
        std::vector<uint8_t> exact(file.begin(), file.end());
        error failure = {};
        bool decoded = checkpoint_decode(this, slice_of(exact.data(), exact.size()), &failure);
        EXPECT_EQ(decoded, failure.kind == ERROR_NONE);
        return failure.text;
    }
};

std::string sample_file()
{
    Checkpoint sample;
    sample.feed_id = 0xfeedfacecafebeef;
    sample.commit = 77;
    sample.partition_format = PARTITION_HOURLY;
    sample.is_export = true;
    sample.format = {1, {0, 1, 0, 7}, true};
    sample.cursor = {5, 6};
    sample.start = 100;
    sample.resolved = 150;
    sample.add_source("eu", 200);
    source_checkpoint *source = sample.add_source("süd", 300);
    source->begun = source->scanning = true;
    source->hole_start = 160;
    source->mark = {0x123456789, 299};
    source->catalog_commit = 70;
    source->catalog_checksum = UINT64_MAX;
    span_set_add(&source->chunks, span_of(0, 4));
    span_set_add(&source->chunks, span_of(6, 7));
    frontier_forward(sample.spans, table_span(1, 2, true), {400, 8});
    sample.add_hole(170, 180);
    committed_file *file = VECTOR_PUSH(sample.files);
    file->staged_name = text_copy("staged");
    file->final_path = text_copy("day/final");
    file->bytes = 12;
    file->checksum = 34;
    return sample.encode();
}

std::string with_checksum(std::string file)
{
    store_le64(&file[file.size() - 8], bytes_hash(file.data(), file.size() - 8, 0));
    return file;
}

TEST(CheckpointFile, KeepsEveryField)
{
    Checkpoint read;
    ASSERT_EQ(read.decode(sample_file()), "");
    EXPECT_EQ(read.encode(), sample_file());
    EXPECT_TRUE(read.feed_id == 0xfeedfacecafebeef && read.commit == 77 && read.is_export);
    EXPECT_TRUE(read.partition_format == PARTITION_HOURLY && read.start == 100 && read.resolved == 150);
    EXPECT_TRUE(timestamp_equal(read.cursor, {5, 6}));
    EXPECT_TRUE(file_format_equal(read.format, {1, {0, 1, 0, 7}}) && read.format.has_source_column);
    ASSERT_TRUE(read.sources.count == 2 && read.holes.count == 1 && read.files.count == 1);
    const source_checkpoint &source = read.sources.items[1];
    EXPECT_STREQ(source.name, "süd");
    EXPECT_TRUE(source.begun && !source.dropped && source.scanning && source.hole_start == 160);
    EXPECT_TRUE(source.mark.position == 0x123456789 && source.mark.clock == 299);
    EXPECT_TRUE(source.catalog_commit == 70 && source.catalog_checksum == UINT64_MAX);
    EXPECT_TRUE(span_set_size(&source.chunks) == 5 && span_set_covers(&source.chunks, span_of(6, 7)));
    EXPECT_TRUE(timestamp_equal(frontier_at(read.spans, range_key(1, 2, 255)), {400, 8}));
    EXPECT_TRUE(timestamp_equal(frontier_at(read.spans, range_key(1, 3, 0)), {300, 0}));
    EXPECT_TRUE(read.holes.items[0].start == 170 && read.holes.items[0].end == 180);
    EXPECT_STREQ(read.files.items[0].staged_name, "staged");
    EXPECT_STREQ(read.files.items[0].final_path, "day/final");
    EXPECT_TRUE(read.files.items[0].bytes == 12 && read.files.items[0].checksum == 34);
}

TEST(CheckpointFile, IsRefusedWithAnyBitFlippedOrByteMissing)
{
    const std::string file = sample_file();
    for (size_t place = 0; place < file.size(); place++) {
        for (int bit = 0; bit < 8; bit++) {
            std::string flipped = file;
            flipped[place] = static_cast<char>(flipped[place] ^ 1 << bit);
            ASSERT_TRUE(contains(Checkpoint().decode(flipped), "is damaged")) << place;
        }
        ASSERT_TRUE(contains(Checkpoint().decode(std::string(file).erase(place, 1)), "is damaged")) << place;
        ASSERT_TRUE(contains(Checkpoint().decode(file.substr(0, place)), "is damaged")) << place;
    }
    EXPECT_TRUE(contains(Checkpoint().decode(file + '\0'), "is damaged"));
}

TEST(CheckpointFile, IsRefusedWithABodyOfAnotherLengthUnderAGoodChecksum)
{
    const std::string file = sample_file();
    for (size_t length = 20; length < file.size(); length++)
        ASSERT_TRUE(contains(Checkpoint().decode(with_checksum(file.substr(0, length))), "not a checkpoint"));
    EXPECT_TRUE(contains(Checkpoint().decode(with_checksum(file + '\0')), "not a checkpoint"));
}

TEST(CheckpointFile, FromANewerVersionIsRefused)
{
    std::string file = sample_file();
    store_le32(&file[8], STATE_VERSION + 1);
    EXPECT_TRUE(contains(Checkpoint().decode(with_checksum(file)), "use the newer tidemark"));
}

TEST(Resolvable, IsTheSlowestSpanOnceThatHasPassedTheStart)
{
    Checkpoint state;
    state.start = 100;
    EXPECT_EQ(checkpoint_resolvable(&state), 0);
    state.add_source("a", 100);
    state.add_source("b", 300);
    EXPECT_EQ(checkpoint_resolvable(&state), 0);
    frontier_forward(state.spans, source_span(0), {200, 6});
    EXPECT_EQ(checkpoint_resolvable(&state), 200);
}

TEST(Resolvable, WaitsAtTheStartOfAnUnfinishedScan)
{
    Checkpoint state;
    state.start = 100;
    source_checkpoint *source = state.add_source("", 300);
    source->scanning = true;
    source->hole_start = 100;
    EXPECT_EQ(checkpoint_resolvable(&state), 0);
    source->hole_start = 250;
    EXPECT_EQ(checkpoint_resolvable(&state), 250);
}

TEST(Resolvable, IsTheGreatestWallInNoHole)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        Random random(seed);
        Checkpoint state;
        state.add_source("", 1);
        std::vector<bool> in_hole(100);
        for (uint64_t count = random.below(8); count > 0; count--) {
            int64_t start = 1 + static_cast<int64_t>(random.below(70));
            int64_t end = start + 1 + static_cast<int64_t>(random.below(20));
            state.add_hole(start, end);
            for (int64_t wall = start + 1; wall < end; wall++)
                in_hole[wall] = true;
        }
        for (int64_t wall = 1, expected = 0; wall < 100; wall++) {
            frontier_forward(state.spans, source_span(0), {wall, 0});
            expected = in_hole[wall] ? expected : wall;
            ASSERT_EQ(checkpoint_resolvable(&state), expected) << "seed " << seed;
            if (expected > state.resolved)
                checkpoint_resolve(&state, expected);
        }
        EXPECT_EQ(state.holes.count, 0U);
    }
}

TEST(FileNames, FollowTheContract)
{
    Checkpoint state;
    state.commit = 26;
    state.start = 1700000000 * SECOND;
    const std::string name = "202311142213200000000000000000001-000000000000001a-1-1-0000000b-orders-"
                             "00000000000000ff.ndjson";
    EXPECT_EQ(take_text(data_file_path(&state, 11, "orders", 255, COMPRESSION_NONE)), "2023-11-14/" + name);
    state.partition_format = PARTITION_HOURLY;
    EXPECT_EQ(take_text(data_file_path(&state, 11, "orders", 255, COMPRESSION_NONE)),
              "2023-11-14/22/" + name);
    state.partition_format = PARTITION_FLAT;
    EXPECT_EQ(take_text(data_file_path(&state, 11, "orders", 255, COMPRESSION_NONE)), name);
    EXPECT_EQ(take_text(resolved_file_path(&state, state.start + 5)),
              "202311142213200000000050000000000.RESOLVED");
}

TEST(FileNames, SortInTheOrderOfTheirCommitsAcrossHoursAndDays)
{
    for (partition_format format : {PARTITION_DAILY, PARTITION_HOURLY, PARTITION_FLAT}) {
        Random random(format);
        Checkpoint state;
        state.partition_format = format;
        state.start = 1700000000 * SECOND;
        std::vector<std::string> paths;
        for (state.commit = 1; state.commit < 600; state.commit++) {
            for (uint32_t place = 0, count = random.below(20); place < count; place++)
                paths.push_back(take_text(
                    data_file_path(&state, place, place % 2 ? "a" : "z", random.next(), COMPRESSION_NONE)));
            if (random.below(2) == 0)
                continue;
            int64_t step = 1 + static_cast<int64_t>(random.below(2) * random.below(9000 * SECOND));
            checkpoint_resolve(&state, GREATER(state.resolved, state.start) + step);
            paths.push_back(take_text(resolved_file_path(&state, state.resolved)));
        }
        for (size_t index = 1; index < paths.size(); index++)
            ASSERT_LT(paths[index - 1], paths[index]);
    }
}

TEST(FileNames, EscapeWhatCouldLeaveTheFolderOrSplitTheName)
{
    EXPECT_EQ(take_text(topic_of_table("public", "Order_9")), "Order_9");
    EXPECT_EQ(take_text(topic_of_table("a.b", "../x-y %é\n")), "a%2Eb.%2E%2E%2Fx%2Dy%20%25é%0A");
    EXPECT_EQ(take_text(topic_of_table("public", "@[`{")), "%40%5B%60%7B");
}

TEST(FileNames, CutALongTopicBetweenCharactersAndKeepItDistinct)
{
    Checkpoint state;
    state.partition_format = PARTITION_FLAT;
    const size_t topic_start = 64;
    const size_t room = 255 - topic_start - strlen("-0000000000000000.ndjson");
    EXPECT_EQ(
        take_text(data_file_path(&state, 0, std::string(room, 'x').c_str(), 0, COMPRESSION_NONE)).find('~'),
        std::string::npos);
    for (const std::string unit : {"x", "%2F", "é", "€", "😀"})
        for (size_t lead = 0; lead < 4; lead++) {
            std::string topic(lead, 'y');
            while (topic.size() <= room)
                topic += unit;
            std::string name = take_text(data_file_path(&state, 0, topic.c_str(), 0, COMPRESSION_NONE));
            size_t kept = name.find('~') - topic_start;
            EXPECT_TRUE(name.size() <= 255 && name.size() > 251) << name;
            EXPECT_EQ(name.substr(topic_start, kept), topic.substr(0, kept));
            EXPECT_EQ((kept - lead) % unit.size(), 0U) << name;
            EXPECT_EQ(strtoull(&name[topic_start + kept + 1], nullptr, 16),
                      bytes_hash(topic.data(), topic.size(), 0));
        }
}

} // namespace
