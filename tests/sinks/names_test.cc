/* Where a sink's URI leads, which needs no server, and the names of Kafka topics. */
#include <algorithm>

#include "tests/unit/support.h"

extern "C" {
#include "control/commit/names.h"
#include "control/sinks/kafka/topic_names.h"
#include "drivers/client/kafka/kafka_settings.h"
#include "drivers/client/s3/s3_settings.h"
#include "frontier/schema/file_name.h"

// Its header has atomics of C.
char *sink_redact(const char *sink);
}

namespace
{

std::string taken(char *text)
{
    std::string copy = text;
    free(text);
    return copy;
}

class BucketAddress : public testing::Test
{
  protected:
    void SetUp() override
    {
        clearenv();
        setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
        setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
        setenv("AWS_CONFIG_FILE", "/dev/null", 1);
        setenv("AWS_ACCESS_KEY_ID", "key", 1);
        setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    }

    static std::string url_of(const char *text)
    {
        error failure = {};
        remote_uri uri = {};
        s3_settings settings = {};
        bool valid = remote_uri_parse(&uri, text, &failure) && s3_settings_read(&settings, &uri, &failure);
        std::string url = valid ? std::string(settings.bucket_url) + " " + settings.prefix : failure.text;
        s3_settings_free(&settings);
        remote_uri_free(&uri);
        return url;
    }
};

TEST_F(BucketAddress, AtAwsTheBucketIsInTheHostWhereACertificateCoversThat)
{
    EXPECT_EQ(url_of("s3://lake"), "https://lake.s3.us-east-1.amazonaws.com ");
    EXPECT_EQ(url_of("S3://lake/a/b/?region=eu-west-1"), "https://lake.s3.eu-west-1.amazonaws.com a/b/");
    EXPECT_EQ(url_of("s3://my.lake/a"), "https://s3.us-east-1.amazonaws.com/my.lake a/");
    setenv("AWS_REGION", "cn-north-1", 1);
    EXPECT_EQ(url_of("s3://lake?addressing=path"), "https://s3.cn-north-1.amazonaws.com.cn/lake ");
}

TEST_F(BucketAddress, TheUriOutranksTheVariables)
{
    setenv("AWS_ENDPOINT_URL", "http://general/", 1);
    EXPECT_EQ(url_of("s3://lake"), "http://general/lake ");
    setenv("AWS_ENDPOINT_URL_S3", "http://special:9000", 1);
    EXPECT_EQ(url_of("s3://lake?addressing=virtual"), "http://lake.special:9000 ");
    EXPECT_EQ(url_of("s3://lake?endpoint=http%3A%2F%2F[::1]:1"), "http://[::1]:1/lake ");
    EXPECT_NE(url_of("s3://lake?profile=other").find("under [other]"), std::string::npos);
}

TEST(SinkUri, IsShownWithoutItsSecrets)
{
    EXPECT_EQ(taken(sink_redact("kafka://a:1?sasl.password=x%26y&sasl.username=u&ssl.key.pem=a=b&"
                                "sasl.oauthbearer.client.secret=s")),
              "kafka://a:1?sasl.password=REDACTED&sasl.username=u&ssl.key.pem=REDACTED&"
              "sasl.oauthbearer.client.secret=REDACTED");
    EXPECT_EQ(taken(sink_redact("/lake?password=folder")), "/lake?password=folder");
}

/* Rows find their topic by a file's name, and resolved messages by the table's. */
TEST(KafkaTopic, IsTheSameWhetherOrNotAFileNameHasCutIt)
{
    struct checkpoint state = {};
    state.partition_format = PARTITION_FLAT;
    std::vector<std::string> names;
    for (const std::string piece : {"a", "%20", "\xc3\xbc"})
        for (std::string topic = piece; topic.size() < 380; topic += piece) {
            std::string path = taken(data_file_path(&state, 0, topic.c_str(), 1, COMPRESSION_NONE));
            std::string name = taken(kafka_name_of(topic.c_str(), false));
            EXPECT_EQ(taken(kafka_name_of(taken(file_name_topic(path.c_str())).c_str(), false)), name);
            EXPECT_LE(name.size() + KAFKA_PREFIX_MAX, 249U);
            EXPECT_EQ(name.find_first_not_of(KAFKA_TOPIC_CHARACTERS), std::string::npos);
            EXPECT_EQ(std::count(names.begin(), names.end(), name), 0);
            names.push_back(name);
        }
}

} // namespace
