/* From a source's tuples and lines to rows of JSON. */
#include <jansson.h>

#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/json/row_json.h"
}

namespace
{

using Texts = std::vector<std::string>;
const char *const null_value = "<null>";
const char *const unchanged_value = "<unchanged>";

std::string tuple_of(const Texts &texts)
{
    std::string tuple(2, '\0');
    store_be16(tuple.data(), static_cast<uint16_t>(texts.size()));
    for (const std::string &text : texts) {
        char length[4];
        store_be32(length, static_cast<uint32_t>(text.size()));
        if (text == null_value || text == unchanged_value)
            tuple += text[1];
        else
            tuple.append("t").append(length, 4).append(text);
    }
    return tuple;
}

Texts texts_of(const std::vector<value> &values)
{
    Texts texts(values.size());
    for (size_t index = 0; index < values.size(); index++)
        texts[index] = values[index].state == VALUE_TEXT   ? text_of(value_slice(&values[index]))
                       : values[index].state == VALUE_NULL ? null_value
                                                           : unchanged_value;
    return texts;
}

/* No texts stand for no row. */
struct Row {
    explicit Row(const Texts &texts) : tuple(tuple_of(texts)), values(texts.size())
    {
        slice rest = tuple.bytes();
        EXPECT_TRUE(tuple_split(&rest, values.data(), values.size()) && rest.length == 0);
    }

    Padded tuple;
    std::vector<value> values;
};

TEST(Tuple, SplitsIntoItsValues)
{
    Texts texts = {"7", "", null_value, unchanged_value, std::string(70000, '\t')};
    EXPECT_EQ(texts_of(Row(texts).values), texts);
}

TEST(Tuple, IsRefusedIfCutShortOrOfAnotherWidthOrState)
{
    std::string tuple = tuple_of({"abc", null_value, "de"});
    value values[4];
    auto splits = [&](size_t length, size_t count) {
        slice rest = slice_of(tuple.data(), length);
        return tuple_split(&rest, values, count);
    };
    for (size_t length = 0; length < tuple.size(); length++)
        EXPECT_FALSE(splits(length, 3)) << length;
    EXPECT_FALSE(splits(tuple.size(), 2) || splits(tuple.size(), 4));
    tuple[2] = 'b';
    EXPECT_FALSE(splits(tuple.size(), 3));
}

TEST(Tuple, TakesUnchangedValuesFromTheOldRowButNeverANull)
{
    Row old_row({"1", "large", null_value});
    Row row({"2", unchanged_value, unchanged_value});
    EXPECT_FALSE(row_fill_unchanged(2, row.values.data(), old_row.values.data()));
    EXPECT_TRUE(row_fill_unchanged(3, row.values.data(), old_row.values.data()));
    EXPECT_EQ(texts_of(row.values), (Texts{"2", "large", unchanged_value}));
}

Texts split_line(const std::string &line, size_t count)
{
    Padded input(line, '\t');
    std::vector<value> values(count);
    buffer scratch = {};
    Texts texts =
        line_split(input.bytes(), values.data(), count, &scratch) ? texts_of(values) : Texts{"refused"};
    buffer_free(&scratch);
    return texts;
}

TEST(Line, DecodesWhatCopyWrites)
{
    const std::string plain = "\b\f\n\r\t\v\\Nx\xc3";
    const Texts escaped = {"\\b", "\\f", "\\n", "\\r", "\\t", "\\v", "\\\\", "N", "x", "\xc3"};
    Random random(1);
    for (int step = 0; step < 5000; step++) {
        Texts texts(1 + random.below(12));
        std::string line;
        for (std::string &text : texts) {
            bool is_null = random.below(6) == 0;
            text = is_null ? null_value : "";
            line += is_null ? "\\N" : "";
            for (uint64_t length = is_null ? 0 : random.below(2 + step % 50); length > 0; length--) {
                size_t pick = random.below(1 + step % 9) == 0 ? random.below(plain.size()) : 8;
                text += plain[pick];
                line += escaped[pick];
            }
            line += &text == &texts.back() ? '\n' : '\t';
        }
        ASSERT_EQ(split_line(line, texts.size()), texts);
    }
}

TEST(Line, MustHaveItsColumnsAndItsEnd)
{
    EXPECT_EQ(split_line("\n", 0), Texts{});
    EXPECT_EQ(split_line("\n", 1), Texts{""});
    for (const char *line : {"", "a\tb", "a\n", "a\tb\tc\n", "a\\tb\n"})
        EXPECT_EQ(split_line(line, 2), Texts{"refused"}) << line;
    EXPECT_EQ(split_line("a\n", 0), Texts{"refused"});
}

/* Columns named a, b, c and so on. Each row is encoded by every route that its plan allows. */
class Table
{
  public:
    Table(const Texts &shapes, const std::vector<uint32_t> &key, const char *source = "", bool diff = false)
    {
        layout columns = {};
        for (const std::string &shape : shapes)
            layout_add_column(&columns,
                              std::string(1, static_cast<char>('a' + columns.columns.count)).c_str(),
                              shape.c_str(), 0);
        for (uint32_t index : key)
            *VECTOR_PUSH(columns.key) = index;
        planned = plan_create(&columns, source, diff);
        layout_free(&columns);
    }

    ~Table()
    {
        plan_destroy(planned);
    }

    std::string encode(const Texts &before, const Texts &after, bool moved = false, timestamp time = {5, 2})
    {
        Row old_row(before);
        Row new_row(after);
        change row = {};
        row.time = time;
        row.before = before.empty() ? nullptr : old_row.values.data();
        row.after = after.empty() ? nullptr : new_row.values.data();
        row.moved = moved;
        for (const Row *side : {&old_row, &new_row})
            for (const value &item : side->values)
                row.size += item.length;
        std::string line = encode_with(&text_scalar, row);
        EXPECT_EQ(encode_with(text_fastest(), row), line);
        EXPECT_EQ(line.find('\n'), line.size() - 1);
        return line.substr(0, line.size() - 1);
    }

    plan *planned;

  private:
    std::string encode_with(const text_routines *routines, const change &row) const
    {
        row_encoder encoder;
        row_encoder_init(&encoder, routines);
        std::string line = text_of(row_json_build(&encoder, planned, &row));
        if (!planned->nested) {
            EXPECT_LE(line.size(), row_json_bound(planned, &row));
            std::vector<uint8_t> out(row_json_bound(planned, &row) + BYTES_PADDING);
            uint8_t *end = row_json_write(&encoder, planned, &row, out.data());
            EXPECT_EQ(text_of(slice_of(out.data(), end - out.data())), line);
        }
        row_encoder_trim(&encoder);
        return line;
    }
};

TEST(RowJson, HasTheFieldsOfEachKindOfChange)
{
    Table table({"n", "t", "t"}, {1, 0});
    const std::string end = R"(,"updated":"5.0000000002"})";
    EXPECT_EQ(table.encode({}, {"7", "x", null_value}),
              R"({"after":{"a":7,"b":"x","c":null},"key":["x",7])" + end);
    EXPECT_EQ(table.encode({"7", "x", null_value}, {}), R"({"after":null,"key":["x",7])" + end);
    EXPECT_EQ(table.encode({}, {}), R"({"after":null,"key":null,"truncate":true)" + end);
    EXPECT_EQ(table.encode({"7", "x", null_value}, {"8", "x", unchanged_value}, true),
              R"({"after":{"a":8,"b":"x"},"unchanged":["c"],"key":["x",8],"moved_from":["x",7])" + end);
    EXPECT_EQ(Table({"t", "t", "n"}, {2}).encode({}, {unchanged_value, unchanged_value, "1"}),
              R"({"after":{"c":1},"unchanged":["a","b"],"key":[1])" + end);
}

TEST(RowJson, HasTheOldRowUnderDiffOrWithoutAKey)
{
    EXPECT_EQ(Table({"n"}, {0}, "e\"u", true).encode({}, {"1"}),
              R"({"after":{"a":1},"before":null,"key":[1],"updated":"5.0000000002","source":"e\"u"})");
    EXPECT_EQ(Table({"n"}, {}).encode({"1"}, {"2"}, false, {NEVER - 1, LOGICAL_MAX}),
              R"({"after":{"a":2},"before":{"a":1},"key":[],"updated":"9223372036854775806.9999999999"})");
}

TEST(RowJson, IsJsonWithinItsBoundWhateverTheValues)
{
    const Texts shapes = {"t", "n", "b", "s", "z", "h", "vn", "a,z", "c1:xn1:ya,t)", "ea,nc1:xt)"};
    const std::string alphabet = "\x01\x01\xff\"\"\\{}(),, =>[]t1+00";
    Random random(2);
    for (int step = 0; step < 5000 && !HasFailure(); step++) {
        Texts chosen(1 + random.below(4));
        Texts rows[2] = {chosen, chosen};
        for (size_t column = 0; column < chosen.size(); column++) {
            chosen[column] = shapes[random.below(step % 2 == 0 ? 5 : shapes.size())];
            for (Texts &row : rows)
                for (uint64_t length = random.below(step % 7 == 0 ? 300 : 12); length > 0; length--)
                    row[column] += alphabet[random.below(step % 3 == 0 ? 1 : alphabet.size())];
        }
        std::string line = Table(chosen, {0}, "source", true).encode(rows[0], rows[1], true);
        json_t *read = json_loadb(line.data(), line.size(), JSON_DECODE_INT_AS_REAL, nullptr);
        EXPECT_TRUE(json_is_object(read)) << line;
        json_decref(read);
    }
}

TEST(Literal, BecomesWhatToJsonGives)
{
    const char *const cases[][3] = {
        {"b", "t", "true"},
        {"b", "f", "false"},
        {"n", "NaN", R"("NaN")"},
        {"j", "{\"a\":\n[1]}", R"({"a": [1]})"},
        {"s", "2021-03-04 05:06:07.8", R"("2021-03-04T05:06:07.8")"},
        {"z", "2021-03-04 05:06:07+00", R"("2021-03-04T05:06:07Z")"},
        {"z", "0044-03-15 12:00:00+00 BC", R"("0044-03-15T12:00:00Z BC")"},
        {"z", "294276-12-31 23:59:59+00", R"("294276-12-31T23:59:59Z")"},
        {"z", "-infinity", R"("-infinity")"},
        {"a,n", "{}", "[]"},
        {"a,n", "[-1:0][1:2]={{1,NULL},{Infinity,4}}", R"([[1,null],["Infinity",4]])"},
        {"a,t", R"({"NULL",NULL,"","a,\"b\\",c})", R"(["NULL",null,"","a,\"b\\","c"])"},
        {"a;t", "{(1,1),(0,0);(2,2),(1,1)}", R"j(["(1,1),(0,0)","(2,2),(1,1)"])j"},
        {"a,j", R"({"{\"a\": 1}",2})", R"([{"a": 1},2])"},
        {"vn", "1 2 3", "[1,2,3]"},
        {"vn", "", "[]"},
        {"h", R"("k"=>"v", "\""=>NULL)", R"({"k":"v","\"":null})"},
        {"c1:xn2:y\"t1:zt)", R"((,"","a""b\\"))", R"({"x":null,"y\"":"","z":"a\"b\\"})"},
        {"c)", "()", "{}"},
        {"a,c1:xa,z)", R"j({"(\"{\"\"2021-03-04 05:06:07+00\"\"}\")",NULL})j",
         R"([{"x":["2021-03-04T05:06:07Z"]},null])"},
        {"ec1:xn)c1:xn1:yn)", "(1,2)", R"({"x":1,"y":2})"},
        /* What does not fit its shape stays whole. */
        {"a,n", "{1,2", R"("{1,2")"},
        {"c1:xn)", "(1,2)", R"j("(1,2)")j"},
    };
    for (const auto &[shape, literal, json] : cases) {
        std::string line = Table({shape}, {}).encode({}, {literal});
        EXPECT_EQ(line.substr(0, line.find("},\"before\"")), std::string(R"({"after":{"a":)") + json);
    }
}

TEST(Literal, AMalformedOrTooDeepShapeHasNoPlan)
{
    for (const char *shape : {"", "x", "tt", "a", "a,", "v", "et", "c", "c1:x)", "c9:xt)", "cxt)", "c-1:t)"})
        EXPECT_EQ(Table({shape}, {}).planned, nullptr) << shape;
    EXPECT_NE(Table({std::string(SHAPE_DEPTH_MAX - 1, 'v') + "n"}, {}).planned, nullptr);
    EXPECT_EQ(Table({std::string(SHAPE_DEPTH_MAX, 'v') + "n"}, {}).planned, nullptr);
}

} // namespace
