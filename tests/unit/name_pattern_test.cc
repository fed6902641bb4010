/* Names as SQL writes them, with wildcards. */
#include "tests/unit/support.h"

extern "C" {
#include "frontier/schema/layout.h"
#include "frontier/schema/name_pattern.h"
}

namespace
{

bool matches(const std::string &written, const char *schema, const std::string &table)
{
    name_pattern pattern;
    EXPECT_TRUE(name_pattern_parse(&pattern, written.c_str(), 1, 2)) << written;
    char *topic = topic_of_table(schema, table.c_str());
    bool result = name_pattern_matches_table(&pattern, schema, table.c_str());
    EXPECT_EQ(name_pattern_matches_topic(&pattern, slice_of(topic, strlen(topic))), result) << written;
    free(topic);
    name_pattern_free(&pattern);
    return result;
}

TEST(NamePattern, AWildcardStaysWithinItsPart)
{
    EXPECT_TRUE(matches("partman.*", "partman", "a.b"));
    EXPECT_TRUE(matches("*_OLD", "sales", "_old"));
    EXPECT_TRUE(matches(" * . l*g* ", "public", "log"));
    EXPECT_FALSE(matches("partman.*", "public", "partman.x"));
    EXPECT_FALSE(matches("part*", "partman", "x"));
    EXPECT_FALSE(matches("*_old", "public", "x_OLD"));
}

TEST(NamePattern, QuotedCharactersArePlain)
{
    EXPECT_TRUE(matches(R"("a*")", "public", "a*"));
    EXPECT_FALSE(matches(R"("a*")", "public", "ab"));
    EXPECT_TRUE(matches(R"("A""?[x]\*"*)", "public", R"(A"?[x]\*%41)"));
    EXPECT_FALSE(matches(R"("?"*)", "public", "ab"));
    EXPECT_FALSE(name_is_pattern(R"("a""*".b)"));
    EXPECT_TRUE(name_is_pattern(R"("a*".*)"));
}

TEST(NamePattern, ALongNameIsCutAsTheServerDoes)
{
    std::string start(62, 'a');
    EXPECT_TRUE(matches(start + "bc", "public", start + "b"));
    EXPECT_TRUE(matches(start + "é", "public", start));
    EXPECT_FALSE(matches(start + "b", "public", start));
}

TEST(NamePattern, RefusesWhatIsNoName)
{
    for (const char *written : {"", "a.", ".a", "a.b.c", "\"a", "\"\"", "a b", "a-*", "a,b", "a?"}) {
        name_pattern pattern;
        EXPECT_FALSE(name_pattern_parse(&pattern, written, 1, 2)) << written;
        name_pattern_free(&pattern);
    }
}

} // namespace
