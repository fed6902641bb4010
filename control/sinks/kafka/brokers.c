#include "control/sinks/kafka/brokers.h"

#include "drivers/client/kafka/kafka.h"

struct visitor {
    struct kafka_host host;
    const atomic_bool *must_stop;
};

static bool keep_waiting(struct kafka_host *host)
{
    return !*((struct visitor *)host)->must_stop;
}

bool brokers_reach(const char *sink, const char *fence_name, const atomic_bool *must_stop,
                   struct error *error)
{
    struct remote_uri uri = {0};
    struct kafka_settings settings = {0};
    bool is_sound =
        remote_uri_parse(&uri, sink, error) && kafka_settings_read(&settings, &uri, COMPRESSION_NONE, error);
    if (is_sound && fence_name != NULL)
        kafka_settings_use_transactions(&settings, fence_name);
    /* The host's other calls are about messages. */
    struct visitor visitor = {{.keep_waiting = keep_waiting}, must_stop};
    struct kafka_producer *producer = is_sound ? kafka_connect(&settings, &visitor.host, error) : NULL;
    bool has_answered = producer != NULL && (fence_name == NULL || kafka_fence(producer, error));
    kafka_destroy(producer);
    kafka_settings_free(&settings);
    remote_uri_free(&uri);
    return has_answered;
}
