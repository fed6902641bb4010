/* A driver's options and gauges, on links of each version. */
#include "tests/unit/support.h"

extern "C" {
#include "dataplane/wire/message.h"
}

namespace
{

using Texts = std::vector<std::string>;

std::string written(message sent, unsigned version)
{
    buffer bytes = {};
    codec writer = codec_writer(&bytes);
    message_code(&writer, &sent, version);
    std::string text = text_of(buffer_slice(&bytes));
    buffer_free(&bytes);
    return text;
}

struct Received : message {
    Received(const std::string &bytes, unsigned version) : message{}
    {
        codec reader = codec_reader(slice_of(bytes.data(), bytes.size()));
        message_code(&reader, this, version);
        is_whole = codec_finished(&reader);
    }
    ~Received()
    {
        message_free(this);
    }

    bool is_whole;
};

Texts options_after(const Texts &options, unsigned version)
{
    message sent = {MESSAGE_DROP};
    sent.drop = {};
    sent.drop.settings.scan_connections = 1;
    for (const std::string &option : options)
        text_list_add(&sent.drop.settings.options, option.c_str());
    Received received(written(sent, version), version);
    EXPECT_TRUE(received.is_whole);
    message_free(&sent);
    const text_list &list = received.drop.settings.options;
    return {list.items, list.items + list.count};
}

TEST(SourceWire, Version1CarriesOnlyThePublication)
{
    for (const Texts &options :
         {Texts{}, Texts{"publication=a=b"}, Texts{"shout"}, Texts{"shout", "publication=p"}})
        EXPECT_EQ(options_after(options, 2), options);
    EXPECT_EQ(options_after({}, 1), Texts{});
    EXPECT_EQ(options_after({"shout", "publication=a=b"}, 1), Texts{"publication=a=b"});
}

TEST(SourceWire, GaugesArriveByNameAndABadOneIsRefused)
{
    message sent = {MESSAGE_STATUS};
    sent.status = {};
    std::string without = written(sent, 1);
    source_gauges_set(&sent.status.gauges, "first", 1);
    source_gauges_set(&sent.status.gauges, "other", -2);
    source_gauges_set(&sent.status.gauges, "first", 3);
    EXPECT_EQ(written(sent, 1), without);

    std::string bytes = written(sent, 2);
    Received received(bytes, 2);
    const source_gauges &gauges = received.status.gauges;
    ASSERT_TRUE(received.is_whole && gauges.count == 2);
    EXPECT_STREQ(gauges.items[1].name, "other");
    EXPECT_TRUE(gauges.items[0].value == 3 && gauges.items[1].value == -2);
    for (const char *name : {"first", "ot\"er", "Other"})
        EXPECT_FALSE(Received(std::string(bytes).replace(bytes.find("other"), 5, name), 2).is_whole) << name;
}

} // namespace
