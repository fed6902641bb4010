/* A producer's settings: those of a sink's URI and of its settings_file, passed to librdkafka. */
#pragma once

#include "drivers/client/uri.h"
#include "frontier/schema/output.h"

#define KAFKA_TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define KAFKA_PREFIX_MAX 100

struct kafka_settings {
    char *name; /* kafka://BROKERS */
    char *topic_prefix;
    char *transactional_id; /* NULL for a producer without transactions */
    struct rd_kafka_conf_s *conf;
    struct text_list secrets;
};

/* Refuses a setting that could lose or reorder a row. Free the settings either way. */
bool kafka_settings_read(struct kafka_settings *settings, const struct remote_uri *uri,
                         enum compression compression, struct error *error);
/* The id starts with the topics' prefix, so that one pattern of an ACL can cover both. */
void kafka_settings_use_transactions(struct kafka_settings *settings, const char *name);
void kafka_settings_free(struct kafka_settings *settings);
/* A copy of the library's words, on one line and without the secrets. */
char *kafka_settings_scrub(const struct kafka_settings *settings, const char *text);
