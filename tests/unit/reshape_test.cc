/* Wrapped lines in the other envelopes. */
#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/json/reshape.h"
}

namespace
{

/* Without padding, so that ASan sees a read past the end. */
struct Reshaped {
    Reshaped(row_envelope envelope, const std::string &line)
    {
        std::vector<uint8_t> exact(line.begin(), line.end());
        buffer scratch = {};
        reshaped row = {};
        accepted = reshape_row(envelope, slice_of(exact.data(), exact.size()), &scratch, &row);
        EXPECT_LE(scratch.length, scratch.capacity);
        key = text_of(row.key);
        value = row.value.data != nullptr ? text_of(row.value) : "(none)";
        source = text_of(row.source);
        is_truncate = row.is_truncate;
        buffer_free(&scratch);
    }

    bool accepted, is_truncate;
    std::string key, value, source;
};

const std::string INSERT = R"({"after":{"id":7,"key":"x"},"key":[7],"updated":"1.2","source":"eu"})";
const std::string DELETE = R"({"after":null,"key":[7],"updated":"1.4"})";

TEST(Reshape, GivesEachEnvelopeItsValue)
{
    for (const auto &[envelope, inserted, deleted] :
         std::vector<std::tuple<row_envelope, std::string, std::string>>{
             {ENVELOPE_WRAPPED, INSERT, DELETE},
             {ENVELOPE_BARE, R"({"id":7,"key":"x","__crdb__":{"key":[7],"updated":"1.2","source":"eu"}})",
              R"({"__crdb__":{"after":null,"key":[7],"updated":"1.4"}})"},
             {ENVELOPE_ROW, R"({"id":7,"key":"x"})", "(none)"},
             {ENVELOPE_KEY_ONLY, "(none)", "(none)"}}) {
        Reshaped insert(envelope, INSERT + "\n");
        EXPECT_EQ(insert.value, inserted);
        EXPECT_TRUE(insert.accepted && insert.key == "[7]" && insert.source == "\"eu\"");
        EXPECT_EQ(Reshaped(envelope, DELETE).value, deleted);
    }
}

TEST(Reshape, GivesBareWhatAnEnvelopeCannotSay)
{
    for (row_envelope envelope : {ENVELOPE_BARE, ENVELOPE_ROW, ENVELOPE_KEY_ONLY}) {
        Reshaped truncate(envelope, R"({"after":null,"key":null,"truncate":true,"updated":"1.1"})");
        EXPECT_TRUE(truncate.is_truncate && truncate.key.empty());
        EXPECT_EQ(truncate.value,
                  R"({"__crdb__":{"after":null,"key":null,"truncate":true,"updated":"1.1"}})");
        EXPECT_EQ(Reshaped(envelope, R"({"after":{"a":2},"before":{"a":1},"key":[],"updated":"1.2"})").value,
                  R"({"a":2,"__crdb__":{"before":{"a":1},"key":[],"updated":"1.2"}})");
        EXPECT_EQ(Reshaped(envelope, R"({"after":{},"before":null,"key":[],"updated":"1.2"})").value,
                  R"({"__crdb__":{"before":null,"key":[],"updated":"1.2"}})");
    }
    std::string partial = R"({"after":{"id":1},"unchanged":["big"],"key":[1],"updated":"1.2"})";
    EXPECT_EQ(Reshaped(ENVELOPE_ROW, partial).value,
              R"({"id":1,"__crdb__":{"unchanged":["big"],"key":[1],"updated":"1.2"}})");
    EXPECT_EQ(Reshaped(ENVELOPE_KEY_ONLY, partial).value, "(none)");
}

TEST(Reshape, RenamesOnlyColumnsThatCouldBeTakenForTheMetadata)
{
    std::string line = R"({"after":{"__crdb__":{"__crdb__":1},"__crdb__x":2,"__crdb___":3},"key":[2]})";
    std::string columns = R"({"__crdb___":{"__crdb__":1},"__crdb__x":2,"__crdb____":3)";
    EXPECT_EQ(Reshaped(ENVELOPE_ROW, line).value, columns + "}");
    EXPECT_EQ(Reshaped(ENVELOPE_BARE, line).value, columns + R"(,"__crdb__":{"key":[2]}})");
}

TEST(Reshape, TakesFieldsInAnyOrder)
{
    for (const char *line :
         {R"({"key":[1],"after":{"a":1},"updated":"1.2"})", R"({"key":[1],"updated":"1.2","after":{"a":1}})"})
        EXPECT_EQ(Reshaped(ENVELOPE_BARE, line).value, R"({"a":1,"__crdb__":{"key":[1],"updated":"1.2"}})");
}

TEST(Reshape, IsNotMisledByValuesAndRefusesEveryCutLine)
{
    const char *pieces[] = {"\\\"", "\\\\", "}", "]", "{", ",", "\\\"key\\\":[9]", "plain text", ":"};
    Random random(1);
    for (int round = 0; round < 500; round++) {
        std::string text = "\"";
        for (uint64_t count = random.below(12); count > 0; count--)
            text += pieces[random.below(COUNT_OF(pieces))];
        text += "\"";
        std::string after = joined({"{", text, ":", text, R"(,"j": { "key" : [ [)", text, "], {} ] } }"});
        std::string line = joined({R"({"after":)", after, R"(,"key":[)", text, R"(,[1]],"updated":"1.2"})"});
        Reshaped row(ENVELOPE_ROW, line);
        ASSERT_EQ(row.value, after);
        ASSERT_EQ(row.key, "[" + text + ",[1]]");
        ASSERT_FALSE(Reshaped(ENVELOPE_BARE, line.substr(0, random.below(line.size()))).accepted);
    }
}

TEST(Reshape, PutsAResolvedTimeUnderTheMetadata)
{
    buffer scratch = {};
    std::string line = "{\"resolved\":\"1.0\"}\n";
    slice bytes = slice_of(line.data(), line.size());
    EXPECT_EQ(text_of(reshape_resolved(ENVELOPE_WRAPPED, bytes, &scratch)), R"({"resolved":"1.0"})");
    EXPECT_EQ(text_of(reshape_resolved(ENVELOPE_ROW, bytes, &scratch)), R"({"__crdb__":{"resolved":"1.0"}})");
    buffer_free(&scratch);
}

} // namespace
