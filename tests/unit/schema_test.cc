/* Layouts on the wire, and the names of published files. */
#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/format.h"
}

namespace
{

struct Layout : layout {
    Layout() : layout{}
    {
    }
    Layout(const Layout &) = delete;
    ~Layout()
    {
        layout_free(this);
    }

    void fill(data_type type)
    {
        topic = text_copy("item");
        column_describe(layout_add_column(this, "a", "a,n", 1231), 7, true, type);
    }

    std::string written(void (*code)(codec *, layout *))
    {
        buffer bytes = {};
        codec writer = codec_writer(&bytes);
        code(&writer, this);
        std::string text = text_of(buffer_slice(&bytes));
        buffer_free(&bytes);
        return text;
    }

    bool read(const std::string &bytes)
    {
        codec reader = codec_reader(slice_of(bytes.data(), bytes.size()));
        layout_code_typed(&reader, this);
        return codec_finished(&reader);
    }
};

data_type list_of_decimals(unsigned depth)
{
    if (depth == 0)
        return {TYPE_DECIMAL, SPELLING_PLAIN, 0, 3, -2};
    data_type list = {TYPE_LIST, SPELLING_BRACES, ';'};
    data_type_add_child(&list, "element", list_of_decimals(depth - 1));
    return list;
}

TEST(Layout, TypesFollowWhatAnOldRelaySends)
{
    Layout sent, typed, untyped;
    sent.fill(list_of_decimals(1));
    std::string old = sent.written(layout_code), whole = sent.written(layout_code_typed);
    ASSERT_EQ(whole.substr(0, old.size()), old);
    ASSERT_TRUE(untyped.read(old) && typed.read(whole));
    EXPECT_TRUE(layout_has_types(&typed) && !layout_has_types(&untyped));
    EXPECT_EQ(layout_schema_id(&typed), layout_schema_id(&untyped));
    const column &first = typed.columns.items[0];
    EXPECT_TRUE(first.id == 7 && first.is_required && first.type.spelling == SPELLING_BRACES);
    EXPECT_TRUE(first.type.delimiter == ';' && first.type.children.items[0].type.scale == -2);
    for (size_t length = old.size() + 1; length < whole.size(); length++)
        EXPECT_FALSE(Layout().read(whole.substr(0, length))) << length;
}

TEST(Layout, ATypeThatIsTooDeepOrLacksAChildIsRefused)
{
    Layout deepest, too_deep, childless;
    deepest.fill(list_of_decimals(TYPE_DEPTH_MAX));
    too_deep.fill(list_of_decimals(TYPE_DEPTH_MAX + 1));
    childless.fill({TYPE_LIST});
    EXPECT_TRUE(Layout().read(deepest.written(layout_code_typed)));
    EXPECT_FALSE(Layout().read(too_deep.written(layout_code_typed)));
    EXPECT_FALSE(Layout().read(childless.written(layout_code_typed)));
}

TEST(FileNames, AreReadAsTheyWereWrittenInEveryFormat)
{
    for (const format *const *each = formats; *each != nullptr; each++)
        for (const std::string &topic : {std::string("a.b%2Dc"), std::string(300, 'x')}) {
            file_name name = {
                {1700000000 * SECOND, 1}, false, 26, 0, 11, slice_of(topic.data(), topic.size())};
            name.schema = 255;
            name.suffix = slice_of((*each)->suffix, strlen((*each)->suffix));
            name.compression = COMPRESSION_ZSTD;
            std::string path = take_text(file_name_write(&name, PARTITION_HOURLY));
            file_name read;
            ASSERT_STREQ(format_parse_path(path.c_str(), &read), nullptr);
            EXPECT_TRUE(read.commit == 26 && read.place == 11 && read.schema == 255);
            /* The change files that become Iceberg tables are those of format=parquet. */
            EXPECT_STREQ(format_of_file(&read)->name,
                         strcmp((*each)->name, "iceberg") == 0 ? "parquet" : (*each)->name);
            EXPECT_EQ(read.compression, COMPRESSION_ZSTD);
            EXPECT_EQ(read.topic_id, topic_id_of(topic.c_str()));
            EXPECT_EQ(take_text(file_name_topic(path.c_str())), text_of(read.topic));
            EXPECT_EQ(file_name_wall(path.c_str()), name.time.wall);
            EXPECT_EQ(file_name_commit(path.c_str()), 26U);
            path.insert(path.rfind('.'), "x");
            EXPECT_STREQ(format_parse_path(path.c_str(), &read),
                         "not a name that a feed gives: neither TS.RESOLVED nor "
                         "TS-SESSION-1-1-FILEID-TOPIC-SCHEMA.ndjson, or .csv, or .parquet, with or without "
                         ".gz or .zst");
            EXPECT_TRUE(is_published_path(path.c_str()) && !is_resolved_path(path.c_str()));
        }
}

} // namespace
