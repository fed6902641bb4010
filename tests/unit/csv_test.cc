/* CSV rows, against a naive model. */
#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/csv/row_csv.h"
}

namespace
{

std::string model_field(const std::string &text)
{
    bool needs_quotes = text.empty() || text[0] == '\\' || text[0] == '#' ||
                        text.find_first_of(",\"\r\n\xc3\xff") != std::string::npos;
    std::string field;
    for (char byte : text)
        field += byte == '"' ? "\"\"" : byte == '\xff' ? "ÿ" : std::string(1, byte);
    return needs_quotes ? '"' + field + '"' : field;
}

TEST(Csv, EqualsTheModelAndKeepsToItsBound)
{
    const char *pieces[] = {",", "\"", "\r", "\n", "\\", "#", ".", " ", "\t", "é", "\xff"};
    Random random(1);
    layout columns = {};
    csv_plan *plan = csv_plan_create(&columns, 2, "e,u", false);
    for (int round = 0; round < 5000; round++) {
        std::string text;
        for (uint64_t count = random.below(4); count > 0; count--)
            text += random.below(2) == 0 ? pieces[random.below(COUNT_OF(pieces))]
                                         : std::string(random.below(40), round % 9 == 0 ? '"' : 'x');
        Padded padded(text, round % 2 == 0 ? '"' : 'x');
        value row[] = {{nullptr, 0, VALUE_NULL},
                       {padded.bytes().data, static_cast<uint32_t>(text.size()), VALUE_TEXT}};
        size_t bound = row_csv_bound(plan, text.size());
        std::vector<uint8_t> out(bound + BYTES_PADDING);
        size_t length = static_cast<size_t>(row_csv_write(plan, row, out.data()) - out.data());
        ASSERT_LE(length, bound);
        ASSERT_EQ(text_of(slice_of(out.data(), length)), "," + model_field(text) + ",\"e,u\"\r\n");
    }
    csv_plan_destroy(plan);
}

} // namespace
