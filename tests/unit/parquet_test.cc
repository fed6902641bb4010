/* The Parquet library: what is written is read back, in any order, and after its groups are copied. */
#include <optional>

#include "tests/unit/support.h"

extern "C" {
#include "drivers/parquet/value.h"
#include "drivers/parquet/writer.h"
}

namespace
{
using Value = std::optional<std::string>;
using Row = std::vector<Value>;
const size_t ROWS = 40000;

slice slice_from(const Value &value)
{
    return value ? slice_of(value->data(), value->size()) : PARQUET_NULL;
}

Value value_from(slice value)
{
    return parquet_is_null(value) ? Value() : text_of(value);
}

std::string item_of(const Value &value)
{
    uint32_t length = htole32(value ? value->size() : PARQUET_NULL_LENGTH);
    return std::string(reinterpret_cast<char *>(&length), 4) + value.value_or("");
}

/* Nulls alone, then few values, then any, so that each encoding starts, and some are given up. */
Value draw(const parquet_field &field, Random &random, size_t row)
{
    if (!field.is_required && (row < 17000 || random.below(9) == 0))
        return {};
    std::string bytes;
    size_t repeats = field.type == PARQUET_STRUCT ? 1 : random.below(3);
    for (size_t index = 0; index < repeats * field.children.count; index++)
        bytes += item_of(draw(field.children.items[index % field.children.count], random, row));
    if (field.children.count > 0)
        return bytes;
    size_t width = parquet_field_width(&field);
    Random content(row < 33000 ? random.below(5) : random.next());
    for (size_t left = width > 0 ? width : content.below(90); left > 0; left--)
        bytes += char(content.below(width == 1 ? 2 : row < 33000 ? 1 + (bytes.empty() ? 99 : 0) : 256));
    return bytes;
}

class Parquet : public testing::Test
{
  protected:
    parquet_field schema = {};
    compressor codec = {};
    buffer file = {};
    struct error error = {};
    std::vector<Row> rows;

    void SetUp() override
    {
        for (parquet_type type : {PARQUET_BOOLEAN, PARQUET_INT, PARQUET_LONG, PARQUET_UUID, PARQUET_BINARY})
            parquet_field_add(&schema, "leaf", type)->id = type + 1;
        parquet_field_add(&schema, "needed", PARQUET_LONG)->is_required = true;
        parquet_field *outer = parquet_field_add(&schema, "outer", PARQUET_STRUCT);
        parquet_field *pair =
            parquet_field_add(parquet_field_add(outer, "list", PARQUET_LIST), "element", PARQUET_STRUCT);
        parquet_field_add(pair, "a", PARQUET_INT);
        parquet_field_add(pair, "b", PARQUET_BINARY);
        parquet_field *map = parquet_field_add(outer, "map", PARQUET_MAP);
        parquet_field_add(map, "key", PARQUET_BINARY)->is_required = true;
        parquet_field_add(map, "value", PARQUET_DOUBLE);
    }

    void TearDown() override
    {
        parquet_field_free(&schema);
        compressor_free(&codec);
        buffer_free(&file);
    }

    void write()
    {
        Random random(1);
        parquet_writer *writer = parquet_writer_create(&schema, COMPRESSION_ZSTD, &codec);
        for (size_t row = 0; row < ROWS; row++) {
            std::vector<slice> values;
            rows.emplace_back();
            VECTOR_EACH (field, schema.children)
                rows.back().push_back(draw(*field, random, row));
            for (const Value &value : rows.back())
                values.push_back(slice_from(value));
            parquet_writer_put_row(writer, values.data());
            if (row == 100)
                parquet_writer_end_group(writer, &file);
        }
        parquet_writer_finish(writer, &file);
        parquet_writer_destroy(writer);
    }

    void expect_rows(const buffer &stored)
    {
        slice bytes = buffer_slice(&stored);
        parquet_reader *reader = parquet_reader_open(parquet_input_of_bytes("file", &bytes), &error);
        ASSERT_NE(reader, nullptr) << error.text;
        std::vector<slice> values(schema.children.count);
        parquet_cursor *cursor = parquet_cursor_open(reader, nullptr, values.size());
        Random random(2);
        for (size_t turn = 0; turn < ROWS + 100; turn++) {
            size_t row = turn < ROWS ? turn : random.below(ROWS);
            ASSERT_TRUE(parquet_cursor_read(cursor, row, values.data(), &error)) << error.text;
            for (size_t field = 0; field < values.size(); field++)
                ASSERT_EQ(value_from(values[field]), rows[row][field]) << row << " " << field;
        }
        EXPECT_FALSE(parquet_cursor_read(cursor, ROWS, values.data(), &error));
        for (size_t leaf = 0; leaf < 6; leaf++) {
            parquet_statistics found = parquet_footer_statistics(&reader->footer, leaf);
            const parquet_field *field = &schema.children.items[leaf];
            for (const Row &row : rows) {
                found.nulls -= !row[leaf];
                ASSERT_TRUE(!row[leaf] || (found.least.is_known && found.greatest.is_known &&
                                           parquet_value_compare(field, parquet_bound_value(&found.least),
                                                                 slice_from(row[leaf])) <= 0 &&
                                           parquet_value_compare(field, parquet_bound_value(&found.greatest),
                                                                 slice_from(row[leaf])) >= 0));
            }
            EXPECT_EQ(found.nulls, 0U);
        }
        parquet_cursor_close(cursor);
        parquet_reader_close(reader);
    }
};

TEST_F(Parquet, RowsComeBackInAnyOrderAndFromCopiedGroups)
{
    write();
    expect_rows(file);
    slice bytes = buffer_slice(&file);
    parquet_reader *reader = parquet_reader_open(parquet_input_of_bytes("file", &bytes), &error);
    parquet_writer *writer = parquet_writer_create(&schema, COMPRESSION_GZIP, &codec);
    const int from[] = {0, -1, 2, 3, 4, 5, 6};
    buffer copy = {};
    for (size_t group = 0; group < reader->footer.groups.count; group++)
        ASSERT_TRUE(parquet_writer_copy_group(writer, reader, group, from, &copy, &error)) << error.text;
    parquet_writer_finish(writer, &copy);
    for (Row &row : rows)
        row[1].reset();
    expect_rows(copy);
    buffer_free(&copy);
    parquet_writer_destroy(writer);
    parquet_reader_close(reader);
}

TEST_F(Parquet, NegativeNumbersKeepTheirSignWhenWidened)
{
    parquet_field narrow = {.type = PARQUET_DECIMAL, .precision = 9};
    parquet_field wide = {.type = PARQUET_DECIMAL, .precision = 19};
    slice minus_two = slice_of("\xfe\xff\xff\xff", 4);
    EXPECT_TRUE(parquet_field_widens(&narrow, &wide) && !parquet_field_widens(&wide, &narrow));
    EXPECT_EQ(text_of(parquet_value_widen(&narrow, &wide, minus_two, &file)),
              std::string(8, '\xff') + "\xfe");
    EXPECT_EQ(parquet_integer_load(parquet_value_widen(&schema.children.items[1], &schema.children.items[2],
                                                       minus_two, &file)),
              -2);
}
} // namespace
