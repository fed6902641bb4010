/* An idempotent producer, for one thread. It retries by itself for as long as it takes, so each partition
 * gets a gapless start of what was sent to it. After any error it can only be destroyed.
 *
 * With a transactional id it sends in transactions, which it begins and ends by itself. They are only there
 * for the fence: brokers take nothing more from a producer once a later one has called kafka_fence. */
#pragma once

#include "drivers/client/kafka/kafka_settings.h"
#include "frontier/base/bytes.h"

/* The producer's caller, while it waits for the brokers. */
struct kafka_host {
    bool (*keep_waiting)(struct kafka_host *self);
    void (*on_progress)(struct kafka_host *self);
    /* Now and then, while nothing is acknowledged. */
    void (*on_trouble)(struct kafka_host *self, const struct error *trouble);
};

struct kafka_topic {
    char *name;
    int32_t partitions; /* as of the last kafka_refresh; 0 if it cannot be written, and then: */
    int problem;        /* the library's code */
    struct rd_kafka_topic_s *handle;
    VECTOR(bool) is_opened; /* for each partition: it has acknowledged a message of this producer */
};

struct kafka_message {
    struct slice key;
    struct slice value; /* its data is NULL for a tombstone */
};

/* Borrows the settings and the host. */
struct kafka_producer *kafka_connect(const struct kafka_settings *settings, struct kafka_host *host,
                                     struct error *error);
/* Abandons what is not acknowledged. */
void kafka_destroy(struct kafka_producer *self);
const char *kafka_cluster_id(const struct kafka_producer *self);
/* With a transactional id, before the first message. It aborts an earlier producer's open transaction. */
bool kafka_fence(struct kafka_producer *self, struct error *error);

/* The producer owns it. Each name is added once. */
struct kafka_topic *kafka_add_topic(struct kafka_producer *self, const char *name);
/* Flushes, and then counts every topic's partitions. Brokers that make topics on demand make them now. */
bool kafka_refresh(struct kafka_producer *self, struct error *error);
/* For a topic without partitions. Returns false. */
bool kafka_explain_topic(const struct kafka_producer *self, const struct kafka_topic *topic,
                         struct error *error);
/* It has none because it is not there or not allowed, rather than for want of a leader. */
bool kafka_topic_is_absent(const struct kafka_topic *topic);

/* As the Java client picks it. */
int32_t kafka_partition_of(const struct kafka_topic *topic, struct slice key);
/* Copies the message. Waits while the producer's queue is full. */
bool kafka_send(struct kafka_producer *self, struct kafka_topic *topic, int32_t partition,
                struct kafka_message message, struct error *error);
/* Waits until all that was sent is acknowledged, and committed. */
bool kafka_flush(struct kafka_producer *self, struct error *error);
