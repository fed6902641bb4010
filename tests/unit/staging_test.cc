/* The sink on real files, through a disk that watches its operations and can make one go wrong. */
#include <unistd.h>

#include <deque>
#include <functional>

#include "tests/unit/support.h"

extern "C" {
#include "dataplane/staging/staging.h"
#include "drivers/compression/expander.h"
}

namespace
{

struct WatchedDisk : disk {
    explicit WatchedDisk(disk *real) : disk(*real), real(real)
    {
        submit = [](disk *self, disk_operation *operation) {
            static_cast<WatchedDisk *>(self)->start(operation);
        };
        reap = [](disk *self) { return static_cast<WatchedDisk *>(self)->finish(); };
        pin = [](disk *self, void *memory, size_t length) {
            disk *inner = static_cast<WatchedDisk *>(self)->real;
            inner->pin(inner, memory, length);
        };
    }

    void start(disk_operation *operation)
    {
        EXPECT_LE(++in_flight, DISK_DEPTH);
        started[operation->verb]++;
        if ((operation->result = refusal(*operation)) == 0)
            real->submit(real, operation);
        else
            refused.push_back(operation);
    }

    disk_operation *finish()
    {
        disk_operation *operation = refused.empty() ? real->reap(real) : refused.back();
        if (operation == nullptr)
            return nullptr;
        if (!refused.empty())
            refused.pop_back();
        in_flight--;
        open_files +=
            (operation->verb == DISK_CREATE && operation->result >= 0) - (operation->verb == DISK_CLOSE);
        most_open_files = GREATER(most_open_files, open_files);
        if (operation->verb == DISK_WRITE)
            operation->result = LESSER(operation->result, longest_write);
        return operation;
    }

    disk *real;
    std::function<int(const disk_operation &)> refusal = [](const disk_operation &) { return 0; };
    int longest_write = INT32_MAX;
    std::vector<disk_operation *> refused;
    int started[DISK_REMOVE + 1] = {};
    int in_flight = 0;
    int open_files = 0;
    int most_open_files = 0;
};

std::string expanded(const char *path, compression kind)
{
    FILE *file = expander_open(fopen(path, "re"), kind);
    std::string text;
    std::vector<char> piece(100000);
    for (size_t count; (count = fread(piece.data(), 1, piece.size(), file)) > 0;)
        text.append(piece.data(), count);
    EXPECT_FALSE(ferror(file)) << path;
    fclose(file);
    return text;
}

struct Variant {
    const char *name;
    bool is_uring;
    compression kind;
};

/* Each writer's schema is its number. */
class Sink : public testing::TestWithParam<Variant>
{
  protected:
    void open(size_t writer_count, uint64_t file_size, unsigned descriptors = 64, bool async_flush = true)
    {
        ASSERT_NE(mkdtemp(folder.data()), nullptr);
        flusher_init(&flushing, &watched, descriptors);
        staging_init(&files, &flushing, text_format("%s/", folder.c_str()), file_size, async_flush);
        files.compression = GetParam().kind;
        writers.resize(writer_count);
        expected.resize(writer_count);
        for (size_t index = 0; index < writer_count; index++)
            file_writer_init(&writers[index], &files, &sealed, "topic", index);
    }

    /* Whatever a test leaves behind is discarded, which must leave nothing on disk or in memory. */
    void TearDown() override
    {
        for (file_writer &each : writers)
            file_writer_free(&each);
        staging_discard(&files, &sealed);
        settle();
        EXPECT_EQ(rmdir(folder.c_str()), 0);
        EXPECT_TRUE(watched.open_files == 0 && flushing.descriptors == 0 && flushing.unsealed_on_disk == 0);
        EXPECT_TRUE(files.bytes_filling == 0 && files.account.bytes_waiting == 0);
        EXPECT_TRUE(files.account.sealed_waiting == 0 && files.account.bytes_unpacked == 0);
        staging_free(&files);
        watched.real->destroy(watched.real);
        flusher_free(&flushing);
    }

    bool is_busy() const
    {
        return flushing.in_flight > 0 || flushing.packer.first != nullptr;
    }

    void settle()
    {
        while (is_busy())
            if (flusher_poll(&flushing) == 0)
                usleep(100);
    }

    /* False once the sink has failed. */
    bool write_row(size_t index, size_t length)
    {
        while (!staging_has_room(&files)) {
            if (files.account.error.kind != ERROR_NONE)
                return false;
            if (!is_busy()) {
                ADD_FAILURE() << "the sink has no room, and waits for nothing";
                return false;
            }
            if (flusher_poll(&flushing) == 0)
                usleep(100);
        }
        std::string row = std::to_string(++rows_written);
        row.resize(length - 1, static_cast<char>('a' + rows_written % 26));
        for (size_t place = 0; is_noisy && place + 8 <= row.size(); place += 8)
            store_le64(&row[place], noise.next());
        row += '\n';
        expected[index] += row;
        if (length > FILE_RESERVE_MAX || rows_written % 2 == 0) {
            file_writer_append(&writers[index], slice_of(row.data(), length));
        } else {
            memcpy(file_writer_reserve(&writers[index], length), row.data(), length);
            file_writer_commit(&writers[index], length);
        }
        most_held = GREATER(most_held, files.bytes_filling + files.account.bytes_waiting);
        return true;
    }

    void write_rows(size_t index, size_t total, size_t length)
    {
        for (; total > 0 && write_row(index, LESSER(length, total)); total -= LESSER(length, total))
            ;
    }

    /* Each writer's files, in the order of the batch, must hold exactly its rows. */
    void check_files()
    {
        staging_seal(&files, &sealed);
        settle();
        ASSERT_STREQ(files.account.error.text, "");
        std::vector<std::string> found(writers.size());
        buffer contents = {};
        uint64_t rows = 0;
        VECTOR_EACH (batched, sealed) {
            EXPECT_TRUE(staged_file_is_durable(batched->file));
            EXPECT_EQ(watched.read_file(watched.real, batched->file->path, &contents), 0);
            std::string text = expanded(batched->file->path, files.compression);
            EXPECT_EQ(contents.length, batched->file->stored);
            EXPECT_TRUE(text.size() == batched->file->size && text.back() == '\n');
            EXPECT_EQ(staged_checksum(0, buffer_slice(&contents)), batched->file->checksum);
            found[batched->schema] += text;
            rows += batched->rows;
        }
        buffer_free(&contents);
        EXPECT_TRUE(found == expected);
        EXPECT_EQ(rows, rows_written);
        EXPECT_EQ(watched.started[DISK_SYNC], static_cast<int>(sealed.count));
    }

    void check_failure_of(disk_verb verb, int error_number, const char *remedy)
    {
        open(1, 2 * MIB);
        watched.refusal = [&, verb, error_number](const disk_operation &operation) {
            return operation.verb == verb && watched.started[verb] == 1 ? -error_number : 0;
        };
        write_rows(0, 2 * MIB, 1024);
        settle();
        ASSERT_EQ(sealed.count, 1U);
        EXPECT_FALSE(staged_file_is_durable(sealed.items[0].file) || staging_has_room(&files));
        EXPECT_TRUE(contains(files.account.error.text, sealed.items[0].file->path));
        EXPECT_TRUE(contains(files.account.error.text, remedy));
        EXPECT_EQ(watched.started[DISK_SYNC], verb == DISK_SYNC);
    }

    std::string folder = testing::TempDir() + "tidemark-sink-XXXXXX";
    WatchedDisk watched{GetParam().is_uring ? disk_open(nullptr) : disk_open_blocking()};
    flusher flushing = {};
    staging files = {};
    sealed_files sealed = {};
    std::deque<file_writer> writers;
    std::vector<std::string> expected;
    uint64_t rows_written = 0;
    size_t most_held = 0;
    bool is_noisy = false; /* so rows do not compress */
    Random noise{1};
};

INSTANTIATE_TEST_SUITE_P(Disks, Sink,
                         testing::Values(Variant{"Blocking", false, COMPRESSION_NONE},
                                         Variant{"Uring", true, COMPRESSION_NONE},
                                         Variant{"Gzip", true, COMPRESSION_GZIP},
                                         Variant{"Zstd", true, COMPRESSION_ZSTD}),
                         [](const auto &choice) { return choice.param.name; });

TEST_P(Sink, FilesEndExactlyAroundSectorsAndBlocks)
{
    open(1, 16 * MIB);
    size_t count = 0;
    for (size_t edge : {DISK_ALIGNMENT, BLOCK_SIZE, BLOCK_SIZE + DISK_ALIGNMENT, 2 * BLOCK_SIZE})
        for (size_t size = edge - 1; size <= edge + 1; size++, count++) {
            write_rows(0, size, 1000);
            file_writer_seal(&writers[0]);
        }
    check_files();
    EXPECT_EQ(sealed.count, count);
}

TEST_P(Sink, RowsThatDoNotCompressStillFitTheirBlocks)
{
    open(1, 16 * MIB);
    is_noisy = true;
    for (size_t size : {size_t{1}, size_t{9}, 127 * KIB, 128 * KIB, BLOCK_SIZE, 3 * BLOCK_SIZE + 1}) {
        write_rows(0, size, FILE_RESERVE_MAX - 1);
        file_writer_seal(&writers[0]);
    }
    check_files();
}

TEST_P(Sink, OnePollCompressesOnlyAFewOfTheFilesOfACut)
{
    open(100, 16 * MIB, 256);
    for (size_t index = 0; index < writers.size(); index++)
        write_rows(index, 100000, 10000);
    staging_seal(&files, &sealed);
    size_t before = files.account.bytes_unpacked;
    EXPECT_EQ(before, files.compression == COMPRESSION_NONE ? 0U : 100U * 100000);
    flusher_poll(&flushing);
    EXPECT_LE(before - files.account.bytes_unpacked, PACKED_PER_POLL + 100000);
    check_files();
}

TEST_P(Sink, SealsAtTheFirstRowThatReachesTheFileSize)
{
    open(1, 1500000);
    write_rows(0, 5000000, 700);
    check_files();
    ASSERT_EQ(sealed.count, 4U);
    for (size_t index = 0; index < 3; index++)
        EXPECT_EQ(sealed.items[index].file->size, 1500100U);
}

TEST_P(Sink, ARowLargerThanABlockOrAFileStaysWhole)
{
    open(2, 3 * MIB);
    for (size_t length : {FILE_RESERVE_MAX, FILE_RESERVE_MAX + 1, BLOCK_SIZE - 1, BLOCK_SIZE,
                          BLOCK_CAPACITY + 1, 20 * MIB, size_t{1}}) {
        write_row(0, length);
        write_row(1, 100);
        write_row(1, length);
    }
    check_files();
}

TEST_P(Sink, BusyOutletsShareFewDescriptors)
{
    open(8, 4 * MIB, 2);
    Random random(1);
    for (int row = 0; row < 1000; row++)
        write_row(random.below(8), 1 + random.below(row % 50 == 0 ? 2 * MIB : 40000));
    check_files();
    EXPECT_EQ(watched.most_open_files, 2);
}

TEST_P(Sink, ThousandsOfOutletsKeepToTheMemoryBudget)
{
    open(2000, 16 * MIB, 256);
    for (int round = 0; round < 4; round++)
        for (size_t index = 0; index < writers.size(); index++)
            write_row(index, 12000);
    check_files();
    EXPECT_LT(most_held, 96 * MIB);
    /* The rows are half again the budget, so most writers need only one file. */
    EXPECT_LT(sealed.count, 3000U);
}

TEST_P(Sink, WithEnoughDescriptorsTheMemoryBudgetMakesNoMoreFiles)
{
    open(600, 16 * MIB, 900);
    for (int round = 0; round < 12; round++)
        for (size_t index = 0; index < writers.size(); index++)
            write_row(index, 12000);
    write_rows(0, 3 * MIB, 5000);
    write_rows(599, 3 * MIB, 5000);
    EXPECT_GT(flushing.unsealed_on_disk, 100U);
    check_files();
    EXPECT_LT(most_held, 96 * MIB);
    EXPECT_EQ(sealed.count, writers.size());
}

TEST_P(Sink, ManyBusyFilesWriteSlabsAndTheBusiestOutgrowsIts)
{
    open(300, 16 * MIB, 900);
    Random random(1);
    for (int round = 0; round < 40; round++)
        for (size_t index = 1; index < writers.size(); index++)
            write_row(index, 500 + random.below(1000));
    write_rows(0, 2 * MIB, 1000);
    EXPECT_TRUE(writers[0].file->direct);
    EXPECT_TRUE(writers[1].block->is_slab && writers[1].file->size > 0);
    write_row(2, 2 * SLAB_CAPACITY);
    write_row(3, 2 * MIB);
    check_files();
    EXPECT_EQ(sealed.count, writers.size());
}

TEST_P(Sink, WithoutAsyncFlushASealedFileIsDurableBeforeTheNextRow)
{
    open(1, 1000, 64, false);
    write_row(0, 1000);
    EXPECT_FALSE(staging_has_room(&files));
    write_row(0, 10);
    EXPECT_TRUE(staged_file_is_durable(sealed.items[0].file));
    check_files();
}

TEST_P(Sink, WithAsyncFlushRowsGoOnWhileAFileIsSynced)
{
    open(1, 1000);
    write_rows(0, 5000, 1000);
    EXPECT_FALSE(staged_file_is_durable(sealed.items[0].file));
    check_files();
}

TEST_P(Sink, AShortWriteIsContinued)
{
    open(2, 2 * MIB);
    watched.longest_write = 100001;
    is_noisy = true;
    write_rows(0, 3 * MIB + 5, 900);
    write_rows(1, 300000, 900);
    check_files();
}

TEST_P(Sink, DoesWithoutDirectWritesOrAllocation)
{
    open(1, 2 * MIB);
    watched.refusal = [](const disk_operation &operation) {
        return operation.verb == DISK_ALLOCATE                                         ? -EOPNOTSUPP
               : operation.direct && operation.path[strlen(operation.path) - 1] == '1' ? -EINVAL
                                                                                       : 0;
    };
    write_rows(0, 5 * MIB + 5, 900);
    check_files();
    EXPECT_TRUE(!sealed.items[0].file->direct && watched.started[DISK_ALLOCATE] > 0);
}

TEST_P(Sink, AFailedCreateEndsIt)
{
    check_failure_of(DISK_CREATE, EMFILE, "ulimit -n");
}

TEST_P(Sink, AFailedWriteEndsIt)
{
    check_failure_of(DISK_WRITE, ENOSPC, "make room");
}

TEST_P(Sink, AFailedTruncateEndsIt)
{
    check_failure_of(DISK_TRUNCATE, EIO, "check the disk");
}

TEST_P(Sink, AFailedSyncIsNotTriedAgain)
{
    check_failure_of(DISK_SYNC, EIO, "check the disk");
}

TEST_P(Sink, FilesCanBeDiscardedAtAnyStage)
{
    open(6, 2 * MIB, 4);
    Random random(2);
    for (int round = 0; round < 40; round++) {
        for (uint64_t rows = random.below(12); rows > 0; rows--)
            write_row(random.below(6), 1 + random.below(rows % 3 == 0 ? 2 * MIB : 5000));
        if (random.below(2) == 0)
            staging_seal(&files, &sealed);
        for (uint64_t polls = random.below(4); polls > 0; polls--)
            flusher_poll(&flushing);
        staging_discard(&files, &sealed);
    }
    EXPECT_GT(watched.started[DISK_REMOVE], 0);
    EXPECT_STREQ(files.account.error.text, "");
}

} // namespace
