#include "drivers/client/kafka/kafka.h"

#include <librdkafka/rdkafka.h>

#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

#define WAIT_STEP_MS 100
#define METADATA_TIMEOUT_MS 5000
#define TROUBLE_INTERVAL_NS (3 * SECOND)
#define POLL_EVERY 1024 /* messages */
#define FENCE_PATIENCE_NS (10 * SECOND)
/* So that even a slow link ends one before transaction.timeout.ms. */
#define TRANSACTION_BYTES_MAX (16 * MIB)
#define KEY_SHOWN_MAX 200
#define LOG_LEVEL_DEBUG 7
/* Before 2.6.1 it repeats its own nonce in a SCRAM login, and Kafka 4 calls that "invalid credentials". */
#define LIBRARY_THAT_MENDS_SCRAM 0x02060100

struct kafka_producer {
    const struct kafka_settings *settings;
    struct kafka_host *host;
    rd_kafka_t *handle;
    char *cluster_id;
    VECTOR(struct kafka_topic *) topics; /* sorted by name, at a refresh */
    uint64_t sent;
    uint64_t acknowledged;
    bool is_in_transaction;
    uint64_t transaction_bytes;
    struct error failure;
    char *complaint; /* the library's last, about a connection; may be NULL */
};

/* What no retry can mend. The library often gives a cause only in its words, so those are what is matched. */
static const char *remedy_for(const char *text)
{
    static const struct {
        rd_kafka_resp_err_t code;
        const char *remedy;
    } remedies[] = {
        {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
         "raise the topic's max.message.bytes, or lower the sink's batch.size"},
        {RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE, "lower the sink's batch.size"},
        {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "let this user describe and write the topic"},
        {RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED, "give this user IDEMPOTENT_WRITE on the cluster"},
        {RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION, "remove the topic that has . where this has _, or the reverse"},
        {RD_KAFKA_RESP_ERR_INVALID_RECORD, "see the broker's log"},
        {RD_KAFKA_RESP_ERR_POLICY_VIOLATION, "see the broker's log"},
        {RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE, "choose another compression.type"},
        {RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, "use the message format of Kafka 0.11 or later"},
        {RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, "use Kafka 0.11 or later"},
        {RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
         "set the sink's transaction.timeout.ms to at most the brokers' transaction.max.timeout.ms"},
    };
    for (size_t index = 0; index < COUNT_OF(remedies); index++)
        if (strstr(text, rd_kafka_err2str(remedies[index].code)) != NULL)
            return remedies[index].remedy;
    return NULL;
}

static bool explain(const struct kafka_producer *self, const char *topic, const char *cause,
                    const char *remedy, struct error *error)
{
    remedy = remedy != NULL ? remedy : remedy_for(cause);
    /* A broker that expects TLS or a login only hangs up. */
    const char *guess = self->cluster_id == NULL ? "check the brokers, the network and security.protocol"
                                                 : "check the brokers and the network";
    char *scrubbed = kafka_settings_scrub(self->settings, cause);
    error_set(error, remedy != NULL ? ERROR_FATAL : ERROR_TRANSIENT, "cannot write to %s%s%s%s: %s; %s",
              topic != NULL ? "the topic " : "", topic != NULL ? topic : "", topic != NULL ? " of " : "",
              self->settings->name, scrubbed, remedy != NULL ? remedy : guess);
    free(scrubbed);
    return false;
}

/* One failure brings on others, of which the one that needs a person is kept. */
static void fail(struct kafka_producer *self, const char *topic, const char *cause, const char *remedy)
{
    if (self->failure.kind == ERROR_NONE ||
        (self->failure.kind == ERROR_TRANSIENT && (remedy != NULL || remedy_for(cause) != NULL)))
        explain(self, topic, cause, remedy, &self->failure);
}

/* Being fenced is transient. It may be a replaced writer's doing, or a timeout's, and only the head can tell.
 */
static void fail_for(struct kafka_producer *self, rd_kafka_resp_err_t code, const char *cause)
{
    const char *id = self->settings->transactional_id;
    if (code == RD_KAFKA_RESP_ERR__FENCED && self->failure.kind <= ERROR_TRANSIENT) {
        error_set(&self->failure, ERROR_TRANSIENT,
                  "%s has fenced the producer %s: another has used that transactional id, or a transaction "
                  "outlasted transaction.timeout.ms",
                  self->settings->name, id);
    } else if (code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED) {
        char *remedy = text_format("give this user WRITE and DESCRIBE on the TransactionalId %s, or keep the "
                                   "feed on its node with release=spooled",
                                   id);
        fail(self, NULL, cause, remedy);
        free(remedy);
    } else {
        fail(self, NULL, cause, NULL);
    }
}

/* Takes over the library's error, which may be NULL. */
static void fail_transaction(struct kafka_producer *self, rd_kafka_error_t *fault)
{
    if (fault != NULL)
        fail_for(self, rd_kafka_error_code(fault), rd_kafka_error_string(fault));
    rd_kafka_error_destroy(fault);
}

/* Its messages are only reported as purged. Any call on a transaction that has failed gives the cause. */
static void ask_transaction(struct kafka_producer *self)
{
    rd_kafka_error_t *fault = self->is_in_transaction ? rd_kafka_begin_transaction(self->handle) : NULL;
    if (fault != NULL && rd_kafka_error_code(fault) == RD_KAFKA_RESP_ERR__STATE) {
        rd_kafka_error_destroy(fault);
    } else if (fault != NULL) {
        self->failure.kind = ERROR_NONE;
        fail_transaction(self, fault);
    }
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context)
{
    (void)handle;
    struct kafka_producer *self = context;
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
        self->acknowledged++;
    else
        fail(self, rd_kafka_topic_name(message->rkt), rd_kafka_err2str(message->err), NULL);
}

static void fail_login(struct kafka_producer *self, const char *reason)
{
    char mechanism[64] = "";
    rd_kafka_conf_get(self->settings->conf, "sasl.mechanisms", mechanism, &(size_t){sizeof mechanism});
    bool may_be_library = rd_kafka_version() < LIBRARY_THAT_MENDS_SCRAM &&
                          strncmp(mechanism, "SCRAM", strlen("SCRAM")) == 0 &&
                          strstr(reason, "Unsupported SASL mechanism") == NULL;
    char *remedy = may_be_library
                       ? text_format("librdkafka %s cannot log in to Kafka 4 with SCRAM, even with the right "
                                     "password, so run with librdkafka 2.6.1 or later, or for an older Kafka "
                                     "check the sink's sasl settings",
                                     rd_kafka_version_str())
                       : text_copy("check the sink's sasl settings");
    fail(self, NULL, reason, remedy);
    free(remedy);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *context)
{
    struct kafka_producer *self = context;
    char cause[512];
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        fail_for(self, rd_kafka_fatal_error(handle, cause, sizeof cause), cause);
    } else if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && strstr(reason, "Local: ") == NULL) {
        fail_login(self, reason);
    } else if (code == RD_KAFKA_RESP_ERR__SSL && strstr(reason, "certificate verify failed") != NULL) {
        fail(self, NULL, reason, "name the authority of its certificate with ssl.ca.location");
    } else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        free(self->complaint);
        self->complaint = text_copy(reason);
    }
}

/* From the library's threads. Its errors also come through on_error, so only `debug` and what it says of
 * the settings is logged. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    const struct kafka_producer *self = rd_kafka_opaque(handle);
    if (level < LOG_LEVEL_DEBUG &&
        (strcmp(facility, "CONFWARN") != 0 || strstr(text, "experimental") != NULL))
        return;
    char *scrubbed = kafka_settings_scrub(self->settings, text);
    log_info("librdkafka: %s", scrubbed);
    free(scrubbed);
}

static bool is_sound(const struct kafka_producer *self, struct error *error)
{
    return self->failure.kind == ERROR_NONE || error_set(error, self->failure.kind, "%s", self->failure.text);
}

static bool explain_silence(const struct kafka_producer *self, const char *symptom, struct error *error)
{
    return explain(self, NULL, self->complaint != NULL ? self->complaint : symptom, NULL, error);
}

/* Until no more than so many messages are unacknowledged. */
static bool await(struct kafka_producer *self, uint64_t most, struct error *error)
{
    int64_t trouble_ns = clock_steady_ns() + TROUBLE_INTERVAL_NS;
    while (self->sent - self->acknowledged > most && self->failure.kind == ERROR_NONE) {
        uint64_t before = self->acknowledged;
        if (!self->host->keep_waiting(self->host))
            return explain_silence(self, "it was stopped", error);
        if (most == 0)
            rd_kafka_flush(self->handle, WAIT_STEP_MS);
        else
            rd_kafka_poll(self->handle, WAIT_STEP_MS);
        if (self->acknowledged > before) {
            free(self->complaint);
            self->complaint = NULL;
            self->host->on_progress(self->host);
        } else if (clock_steady_ns() < trouble_ns) {
            continue;
        } else {
            explain_silence(self, "no broker acknowledges its messages", error);
            self->host->on_trouble(self->host, error);
        }
        trouble_ns = clock_steady_ns() + TROUBLE_INTERVAL_NS;
    }
    /* The reports of the messages that were purged may come before the cause. */
    if (self->failure.kind == ERROR_TRANSIENT)
        rd_kafka_flush(self->handle, WAIT_STEP_MS);
    if (self->failure.kind == ERROR_TRANSIENT)
        ask_transaction(self);
    return is_sound(self, error);
}

/* A call that has timed out goes on in the library, and the next takes it up. */
static bool await_coordinator(struct kafka_producer *self, rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                              struct error *error)
{
    int64_t deadline_ns = clock_steady_ns() + FENCE_PATIENCE_NS;
    rd_kafka_error_t *fault;
    while ((fault = call(self->handle, WAIT_STEP_MS)) != NULL && rd_kafka_error_is_retriable(fault)) {
        rd_kafka_poll(self->handle, 0);
        bool is_overdue = clock_steady_ns() >= deadline_ns;
        if (is_overdue && self->complaint == NULL && self->failure.kind == ERROR_NONE)
            error_set(
                &self->failure, ERROR_TRANSIENT,
                "%s has no coordinator that answers for the transactional id %s (%s); see that as many "
                "brokers run as transaction.state.log.replication.factor and transaction.state.log.min.isr "
                "ask for, or keep the feed on its node with release=spooled",
                self->settings->name, self->settings->transactional_id,
                rd_kafka_err2str(rd_kafka_error_code(fault)));
        rd_kafka_error_destroy(fault);
        if (!is_sound(self, error))
            return false;
        if (is_overdue || !self->host->keep_waiting(self->host))
            return explain_silence(self, "it was stopped", error);
    }
    fail_transaction(self, fault);
    return is_sound(self, error);
}

bool kafka_fence(struct kafka_producer *self, struct error *error)
{
    free(self->complaint);
    self->complaint = NULL;
    return await_coordinator(self, rd_kafka_init_transactions, error);
}

bool kafka_flush(struct kafka_producer *self, struct error *error)
{
    if (!await(self, 0, error) ||
        (self->is_in_transaction && !await_coordinator(self, rd_kafka_commit_transaction, error)))
        return false;
    self->is_in_transaction = false;
    self->transaction_bytes = 0;
    return true;
}

static bool join_transaction(struct kafka_producer *self, struct kafka_message message, struct error *error)
{
    if (self->transaction_bytes >= TRANSACTION_BYTES_MAX && !kafka_flush(self, error))
        return false;
    self->transaction_bytes += message.key.length + message.value.length;
    if (self->is_in_transaction)
        return true;
    fail_transaction(self, rd_kafka_begin_transaction(self->handle));
    return self->is_in_transaction = is_sound(self, error);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct kafka_topic *const *)a)->name, (*(struct kafka_topic *const *)b)->name);
}

static void take_metadata(struct kafka_producer *self, const rd_kafka_metadata_topic_t *described)
{
    struct kafka_topic *wanted = &(struct kafka_topic){.name = described->topic};
    struct kafka_topic **found =
        self->topics.count > 0
            ? bsearch(&wanted, self->topics.items, self->topics.count, VECTOR_ITEM(self->topics), by_name)
            : NULL;
    if (found == NULL)
        return;
    struct kafka_topic *topic = *found;
    topic->problem = described->err;
    topic->partitions = described->err == RD_KAFKA_RESP_ERR_NO_ERROR ? described->partition_cnt : 0;
    while (topic->is_opened.count < (size_t)topic->partitions)
        *VECTOR_PUSH(topic->is_opened) = false;
}

bool kafka_refresh(struct kafka_producer *self, struct error *error)
{
    const rd_kafka_metadata_t *metadata = NULL;
    if (!kafka_flush(self, error))
        return false;
    rd_kafka_resp_err_t result = rd_kafka_metadata(self->handle, 0, NULL, &metadata, METADATA_TIMEOUT_MS);
    while (rd_kafka_poll(self->handle, 0) > 0)
        continue;
    if (result != RD_KAFKA_RESP_ERR_NO_ERROR)
        return is_sound(self, error) && explain_silence(self, rd_kafka_err2str(result), error);
    VECTOR_SORT(self->topics, by_name);
    for (int index = 0; index < metadata->topic_cnt; index++)
        take_metadata(self, &metadata->topics[index]);
    rd_kafka_metadata_destroy(metadata);
    return is_sound(self, error);
}

struct kafka_producer *kafka_connect(const struct kafka_settings *settings, struct kafka_host *host,
                                     struct error *error)
{
    struct kafka_producer *self = NEW(struct kafka_producer);
    self->settings = settings;
    self->host = host;
    rd_kafka_conf_t *conf = rd_kafka_conf_dup(settings->conf);
    rd_kafka_conf_set_opaque(conf, self);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_log_cb(conf, on_log);
    char problem[512];
    self->handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, sizeof problem);
    if (self->handle == NULL) {
        rd_kafka_conf_destroy(conf);
        explain(self, NULL, problem, "mend the sink's settings", error);
    } else if (kafka_refresh(self, error)) {
        char *id = rd_kafka_clusterid(self->handle, METADATA_TIMEOUT_MS);
        self->cluster_id = text_copy(id != NULL ? id : "");
        rd_kafka_mem_free(self->handle, id);
        return self;
    }
    kafka_destroy(self);
    return NULL;
}

void kafka_destroy(struct kafka_producer *self)
{
    if (self == NULL)
        return;
    if (self->handle != NULL) {
        rd_kafka_purge(self->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_flush(self->handle, WAIT_STEP_MS);
    }
    VECTOR_EACH (topic, self->topics) {
        rd_kafka_topic_destroy((*topic)->handle);
        VECTOR_FREE((*topic)->is_opened);
        free((*topic)->name);
        free(*topic);
    }
    VECTOR_FREE(self->topics);
    if (self->handle != NULL)
        rd_kafka_destroy(self->handle);
    free(self->cluster_id);
    free(self->complaint);
    free(self);
}

const char *kafka_cluster_id(const struct kafka_producer *self)
{
    return self->cluster_id;
}

struct kafka_topic *kafka_add_topic(struct kafka_producer *self, const char *name)
{
    struct kafka_topic *topic = NEW(struct kafka_topic);
    topic->name = text_copy(name);
    topic->problem = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    topic->handle = rd_kafka_topic_new(self->handle, name, NULL);
    INVARIANT(topic->handle != NULL);
    return *VECTOR_PUSH(self->topics) = topic;
}

bool kafka_topic_is_absent(const struct kafka_topic *topic)
{
    return topic->problem == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           remedy_for(rd_kafka_err2str(topic->problem)) != NULL;
}

bool kafka_explain_topic(const struct kafka_producer *self, const struct kafka_topic *topic,
                         struct error *error)
{
    if (topic->problem == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return error_set(error, ERROR_TRANSIENT, "%s has no topic %s; create it", self->settings->name,
                         topic->name);
    return explain(self, topic->name, rd_kafka_err2str(topic->problem), NULL, error);
}

int32_t kafka_partition_of(const struct kafka_topic *topic, struct slice key)
{
    return rd_kafka_msg_partitioner_murmur2(topic->handle, key.data, key.length, topic->partitions, NULL,
                                            NULL);
}

static bool refuse_message(const struct kafka_producer *self, const struct kafka_topic *topic,
                           struct kafka_message message, const char *remedy, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "the row with the key %.*s takes %zu bytes, too many for the topic %s of %s; %s",
                     (int)LESSER(message.key.length, KEY_SHOWN_MAX), message.key.data,
                     message.key.length + message.value.length, topic->name, self->settings->name, remedy);
}

static bool enqueue(struct kafka_producer *self, const struct kafka_topic *topic, int32_t partition,
                    struct kafka_message message, struct error *error)
{
    while (rd_kafka_produce(topic->handle, partition, RD_KAFKA_MSG_F_COPY, (void *)message.value.data,
                            message.value.length, message.key.data, message.key.length, NULL) != 0) {
        rd_kafka_resp_err_t result = rd_kafka_last_error();
        uint64_t queued = self->sent - self->acknowledged;
        if (result == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
            return refuse_message(self, topic, message,
                                  "raise the sink's message.max.bytes, and the topic's max.message.bytes",
                                  error);
        if (result == RD_KAFKA_RESP_ERR__QUEUE_FULL && queued == 0)
            return refuse_message(self, topic, message, "raise the sink's queue.buffering.max.kbytes", error);
        if (result != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            fail(self, topic->name, rd_kafka_err2str(result), NULL);
        if (!await(self, queued - (queued > 0), error))
            return false;
    }
    self->sent++;
    return true;
}

bool kafka_send(struct kafka_producer *self, struct kafka_topic *topic, int32_t partition,
                struct kafka_message message, struct error *error)
{
    if ((self->settings->transactional_id != NULL && !join_transaction(self, message, error)) ||
        !enqueue(self, topic, partition, message, error))
        return false;
    /* A broker takes any sequence number from a producer that it does not know yet, so a second request
     * could overtake a first that has to be retried. */
    if (!topic->is_opened.items[partition])
        return topic->is_opened.items[partition] = await(self, 0, error);
    if (self->sent % POLL_EVERY == 0)
        rd_kafka_poll(self->handle, 0);
    return self->failure.kind == ERROR_NONE || kafka_flush(self, error);
}
