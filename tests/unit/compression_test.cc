/* Frames, and reading a file of them. */
#include "tests/unit/support.h"

extern "C" {
#include "drivers/compression/compressor.h"
#include "drivers/compression/expander.h"
}

namespace
{

class Frames : public testing::TestWithParam<compression>
{
  protected:
    void TearDown() override
    {
        compressor_free(&state);
    }

    std::string frame_of(const std::string &text)
    {
        std::vector<uint8_t> out(FRAME_BOUND(text.size()));
        slice input = slice_of(text.data(), text.size());
        return text_of(slice_of(out.data(), compressor_write_frame(&state, GetParam(), input, out.data())));
    }

    std::string expand(std::string file)
    {
        FILE *input = expander_open(fmemopen(file.data(), file.size(), "r"), GetParam());
        std::string text;
        char piece[5000];
        for (size_t count; (count = fread(piece, 1, sizeof piece, input)) > 0;)
            text.append(piece, count);
        bool failed = ferror(input);
        fclose(input);
        return failed ? "(damaged)" : text;
    }

    std::string noise(size_t length, unsigned alphabet)
    {
        std::string text(length, '\0');
        for (char &byte : text)
            byte = static_cast<char>(random.below(alphabet));
        return text;
    }

    compressor state = {};
    Random random{1};
};

INSTANTIATE_TEST_SUITE_P(Libraries, Frames, testing::Values(COMPRESSION_GZIP, COMPRESSION_ZSTD),
                         [](const auto &choice) {
                             return choice.param == COMPRESSION_GZIP ? "Gzip" : "Zstd";
                         });

/* The reader takes its input 64 KiB at a time. */
TEST_P(Frames, MayEndAnywhereAroundTheReadersPieces)
{
    std::string padding = noise(64 * KIB, 256);
    std::string text = noise(600, 4);
    std::string frame = frame_of(text);
    for (size_t gap = frame.size() - 10; gap < frame.size() + 80; gap++) {
        std::string first = padding.substr(gap);
        ASSERT_TRUE(expand(joined({frame_of(first), frame, frame})) == joined({first, text, text})) << gap;
    }
}

TEST_P(Frames, CutShortAreNeverTakenForWhole)
{
    std::string text = noise(300, 4);
    std::string frame = frame_of(text);
    for (size_t length = 1; length < frame.size(); length++)
        ASSERT_EQ(expand(frame + frame.substr(0, length)), "(damaged)") << length;
}

TEST_P(Frames, PiecesOfEveryKindMakeOneFile)
{
    const std::string pieces[] = {"",
                                  "y",
                                  std::string(MIB, '\0'),
                                  std::string(5000, '\xff'),
                                  noise(MIB, 256),
                                  noise(65535, 256),
                                  noise(100000, 4)};
    for (const std::string &last : pieces) {
        compressed_file progress = {GetParam()};
        std::string file, text;
        auto add = [&](const std::string &piece, bool is_last) {
            std::vector<uint8_t> out(FRAME_BOUND(piece.size()));
            slice input = slice_of(piece.data(), piece.size());
            file += text_of(
                slice_of(out.data(), compressor_write(&state, &progress, input, is_last, out.data())));
            text += piece;
        };
        for (const std::string &piece : pieces)
            add(piece, false);
        add(last, true);
        EXPECT_TRUE(expand(file) == text) << last.size();
    }
}

} // namespace
