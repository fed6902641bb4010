#include "drivers/client/kafka/kafka_settings.h"

#include <librdkafka/rdkafka.h>

#include "drivers/client/properties.h"
#include "frontier/base/bytes.h"

#define VALUE_SIZE 512

struct pair {
    const char *name;
    const char *value;
};

/* A message that is given up would leave a gap before later ones, so none ever is; and any other gap stops
 * the producer. Each value is written as the library gives it back. */
static const struct pair fixed[] = {
    {"enable.idempotence", "true"},
    {"enable.gapless.guarantee", "true"},
    {"request.required.acks", "-1"},
    {"message.timeout.ms", "0"},
    {"message.send.max.retries", "2147483647"},
    {"queuing.strategy", "fifo"},
    {"delivery.report.only.error", "false"},
    {"partitioner", "murmur2"},
    {"test.mock.num.brokers", "0"},
    {"transactional.id", NULL},
};

static const struct pair defaults[] = {
    {"client.id", "tidemark"},
    {"queue.buffering.max.kbytes", "65536"},
    {"socket.keepalive.enable", "true"},
    {"socket.nagle.disable", "true"},
    {"reconnect.backoff.max.ms", "2000"},
};

char *kafka_settings_scrub(const struct kafka_settings *settings, const char *text)
{
    struct buffer scrubbed = {0};
    while (*text != '\0') {
        size_t hidden = 0;
        VECTOR_EACH (secret, settings->secrets)
            if (strncmp(text, *secret, strlen(*secret)) == 0)
                hidden = GREATER(hidden, strlen(*secret));
        if (hidden > 0)
            buffer_append_text(&scrubbed, REDACTED);
        else
            buffer_append_byte(&scrubbed, (uint8_t)*text < ' ' ? ' ' : (uint8_t)*text);
        text += GREATER(hidden, 1);
    }
    return buffer_text(&scrubbed);
}

/* By reading back, since a setting may have several names and a value several spellings. */
static bool keeps_fixed_values(const rd_kafka_conf_t *conf)
{
    for (const struct pair *pair = fixed; pair < fixed + COUNT_OF(fixed); pair++) {
        char value[VALUE_SIZE] = "";
        size_t size = sizeof value;
        rd_kafka_conf_get(conf, pair->name, value, &size);
        if (strcmp(value, pair->value != NULL ? pair->value : "") != 0)
            return false;
    }
    return true;
}

static bool pass_on(struct kafka_settings *settings, struct pair pair, const char *label, struct error *error)
{
    char problem[VALUE_SIZE];
    bool is_secret = remote_setting_is_secret(pair.name);
    if (is_secret && strcmp(pair.value, REDACTED) == 0)
        return error_set(error, ERROR_USAGE,
                         "the Kafka setting %s is " REDACTED ", as `feed show` hides it; give its real value",
                         label);
    if (is_secret && pair.value[0] != '\0')
        text_list_add(&settings->secrets, pair.value);
    rd_kafka_conf_res_t result =
        rd_kafka_conf_set(settings->conf, pair.name, pair.value, problem, sizeof problem);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return error_set(
            error, ERROR_USAGE,
            "librdkafka has no setting %s; `kcat -X list` shows those that it has, and an & in a "
            "value is written %%26",
            label);
    if (result != RD_KAFKA_CONF_OK) {
        char *reason = kafka_settings_scrub(settings, problem);
        error_set(error, ERROR_USAGE, "librdkafka refuses the setting %s: %s", label, reason);
        free(reason);
        return false;
    }
    return keeps_fixed_values(settings->conf) ||
           error_set(error, ERROR_USAGE,
                     "the Kafka setting %s is fixed, so that no row is lost or out of order; leave it out",
                     label);
}

static bool pass_on_file(struct kafka_settings *settings, const char *path, struct error *error)
{
    struct properties properties = {0};
    bool valid = properties_read(&properties, path, error);
    VECTOR_EACH (property, properties) {
        char *label = text_format("on line %u of %s", property->line, path);
        valid = valid && pass_on(settings, (struct pair){property->name, property->value}, label, error);
        free(label);
    }
    properties_free(&properties);
    return valid;
}

static void set_all(rd_kafka_conf_t *conf, const struct pair *pairs, size_t count)
{
    for (const struct pair *pair = pairs; pair < pairs + count; pair++)
        INVARIANT(pair->value == NULL ||
                  rd_kafka_conf_set(conf, pair->name, pair->value, NULL, 0) == RD_KAFKA_CONF_OK);
}

bool kafka_settings_read(struct kafka_settings *settings, const struct remote_uri *uri,
                         enum compression compression, struct error *error)
{
    const char *prefix = remote_uri_setting(uri, "topic_prefix");
    const char *file = remote_uri_setting(uri, "settings_file");
    *settings = (struct kafka_settings){.name = text_copy(uri->name),
                                        .topic_prefix = text_copy(prefix != NULL ? prefix : ""),
                                        .conf = rd_kafka_conf_new()};
    if (prefix != NULL &&
        (strlen(prefix) > KAFKA_PREFIX_MAX || prefix[strspn(prefix, KAFKA_TOPIC_CHARACTERS)] != '\0'))
        return error_set(
            error, ERROR_USAGE,
            "topic_prefix has at most %d letters, digits, dots, dashes and underscores; choose another",
            KAFKA_PREFIX_MAX);
    set_all(settings->conf, fixed, COUNT_OF(fixed));
    set_all(settings->conf, defaults, COUNT_OF(defaults));
    if (compression != COMPRESSION_NONE)
        set_all(settings->conf,
                &(struct pair){"compression.codec", compression == COMPRESSION_GZIP ? "gzip" : "zstd"}, 1);
    bool valid = file == NULL || pass_on_file(settings, file, error);
    VECTOR_EACH (setting, uri->settings)
        if (valid && setting->value != prefix && setting->value != file)
            valid = pass_on(settings, (struct pair){setting->name, setting->value}, setting->label, error);
    /* Last, so that a file that other clients share cannot send the rows elsewhere. */
    set_all(settings->conf, &(struct pair){"bootstrap.servers", uri->authority}, 1);
    return valid;
}

void kafka_settings_use_transactions(struct kafka_settings *settings, const char *name)
{
    settings->transactional_id = text_format("%s%s", settings->topic_prefix, name);
    set_all(settings->conf, &(struct pair){"transactional.id", settings->transactional_id}, 1);
}

void kafka_settings_free(struct kafka_settings *settings)
{
    if (settings->conf != NULL)
        rd_kafka_conf_destroy(settings->conf);
    free(settings->name);
    free(settings->topic_prefix);
    free(settings->transactional_id);
    text_list_free(&settings->secrets);
    *settings = (struct kafka_settings){0};
}
