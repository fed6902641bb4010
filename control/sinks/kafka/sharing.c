#include "control/sinks/kafka/sharing.h"

#include <ctype.h>
#include <inttypes.h>

#include "control/sinks/kafka/topic_names.h"
#include "drivers/system/unix_socket.h"

#define DEFAULT_PORT ":9092"

static struct text_list brokers_of(const struct remote_uri *uri)
{
    struct text_list brokers = {0};
    char *list = text_copy(uri->authority);
    for (char *letter = list; *letter != '\0'; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    for (char *rest = list, *broker; (broker = strtok_r(rest, ",", &rest)) != NULL;) {
        bool has_port = strchr(broker, ':') != NULL && broker[strlen(broker) - 1] != ']';
        *VECTOR_PUSH(brokers) = text_format("%s%s", broker, has_port ? "" : DEFAULT_PORT);
    }
    free(list);
    return brokers;
}

static const char *prefix_of(const struct remote_uri *uri)
{
    const char *prefix = remote_uri_setting(uri, "topic_prefix");
    return prefix != NULL ? prefix : "";
}

enum overlap topics_overlap(const char *one, const char *other)
{
    struct error ignored;
    struct remote_uri uris[2];
    remote_uri_parse(&uris[0], one, &ignored);
    remote_uri_parse(&uris[1], other, &ignored);
    struct text_list brokers[2] = {brokers_of(&uris[0]), brokers_of(&uris[1])};
    bool is_same = false;
    VECTOR_EACH (broker, brokers[0])
        is_same |= text_list_has(&brokers[1], *broker);
    is_same &= kafka_name_compare(prefix_of(&uris[0]), prefix_of(&uris[1])) == 0;
    for (size_t index = 0; index < COUNT_OF(uris); index++) {
        text_list_free(&brokers[index]);
        remote_uri_free(&uris[index]);
    }
    return is_same ? OVERLAP_SAME : OVERLAP_NONE;
}

int topics_claim(const char *cluster_id, const char *topic_prefix)
{
    char *topics = text_format("%s %s", cluster_id, topic_prefix);
    for (char *underscore = strrchr(topics, ' '); (underscore = strchr(underscore, '_')) != NULL;)
        *underscore = '.';
    char *name = text_format("tidemark-topics-%016" PRIx64, bytes_hash(topics, strlen(topics), 0));
    int claim = unix_claim_name(name);
    free(name);
    free(topics);
    return claim;
}
