#include "tests/unit/support.h"

extern "C" {
#include "dataplane/format/json/literal.h"
}

namespace
{

const char SHAPE[] = "g@0,4:EPSG 4326+1@-4990,3:a\"b 673+0)";
const std::string ONE_TWO = "000000000000F03F0000000000000040";

std::string json_of(std::string hex)
{
    struct shape shape = {};
    struct literal_encoder encoder = {};
    struct buffer json = {};
    encoder.text = &text_scalar;
    size_t length = hex.size();
    hex.append(BYTES_PADDING, ' ');
    EXPECT_TRUE(shape_parse(&shape, SHAPE));
    literal_append(&encoder, &shape, slice_of(hex.data(), length), &json);
    std::string text = buffer_text(&json);
    buffer_free(&json);
    shape_free(&shape);
    return text;
}

TEST(Geometry, NamesItsSrid)
{
    auto named = [](const std::string &name) {
        return R"({"type":"Point","crs":{"type":"name","properties":{"name":")" + name +
               R"("}},"coordinates":[1,2]})";
    };
    EXPECT_EQ(json_of("0101000020E6100000" + ONE_TWO), named("EPSG:4326"));
    EXPECT_EQ(json_of("010100002088130000" + ONE_TWO), named("a\\\"b:10"));
    EXPECT_EQ(json_of("0101000020E8100000" + ONE_TWO), R"({"type":"Point","coordinates":[1,2]})");
}

TEST(Geometry, NestsAndLeavesMeasuresOut)
{
    EXPECT_EQ(json_of("010700000002000000"
                      "01010000C0" +
                      ONE_TWO + ONE_TWO +
                      "010500000001000000"
                      "010200000001000000" +
                      ONE_TWO),
              R"({"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[1,2,1]},)"
              R"({"type":"MultiLineString","coordinates":[[[1,2]]]}]})");
}

TEST(Geometry, WritesNumbersAsPostgisDoes)
{
    const std::pair<double, std::string> numbers[] = {{-0.0, "0"},
                                                      {1200, "1200"},
                                                      {-48.25, "-48.25"},
                                                      {0.1 + 0.2, "0.3"},
                                                      {1.0 / 3, "0.333333333333333"},
                                                      {1e15, "1e+15"},
                                                      {5e-324, "5e-324"}};
    for (const auto &[number, text] : numbers) {
        unsigned long long bits;
        memcpy(&bits, &number, sizeof bits);
        char hex[64];
        snprintf(hex, sizeof hex, "0000000001%016llX0000000000000000", bits);
        EXPECT_EQ(json_of(hex), R"({"type":"Point","coordinates":[)" + text + ",0]}");
    }
}

TEST(Geometry, WhatGeoJsonCannotSayStaysText)
{
    const std::string texts[] = {"",
                                 "POINT(1 2)",
                                 "010800000000000000",
                                 "0102000000FFFFFFFF",
                                 "0101000000" + ONE_TWO + "00",
                                 "010700000001000000010700000000000000",
                                 "0101000000000000000000F07F0000000000000040"};
    for (const std::string &text : texts)
        EXPECT_EQ(json_of(text), '"' + text + '"');
}

} // namespace
