/* Kafka as a destination: a topic for each table, and a message for each line of a spooled file. */
#include <errno.h>
#include <unistd.h>

#include "control/sinks/kafka/brokers.h"
#include "control/sinks/kafka/sharing.h"
#include "control/sinks/kafka/topic_names.h"
#include "control/sinks/sink.h"
#include "dataplane/format/json/reshape.h"
#include "drivers/client/kafka/kafka.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

#define READ_SIZE MIB
#define UNCONFIRMED_BYTES_MAX (32 * MIB) /* so about this much is sent again after a crash */
#define LOOKS_FOR_A_NEW_TOPIC 8
#define LOOK_INTERVAL_NS (250 * MILLISECOND)

struct known_topic {
    struct kafka_topic *topic;
    bool is_passed_over; /* it was absent at the last RESOLVED */
};

struct topics {
    struct destination destination;
    struct kafka_host host;
    struct destination_host *delivery;
    struct kafka_settings settings;
    char *identity;
    int claim; /* of the topics; negative while it has none */
    struct kafka_producer *producer;
    VECTOR(struct known_topic) known; /* those of the record, in kafka_name_compare's order */
    struct buffer lines;
    struct buffer scratch;
    struct buffer key;
};

static struct destination_host *delivery_of(struct kafka_host *host)
{
    return ((struct topics *)((char *)host - offsetof(struct topics, host)))->delivery;
}

static bool keep_waiting(struct kafka_host *host)
{
    return !*delivery_of(host)->must_stop;
}

static void on_progress(struct kafka_host *host)
{
    delivery_of(host)->note_progress(delivery_of(host));
}

static void on_trouble(struct kafka_host *host, const struct error *trouble)
{
    delivery_of(host)->note_trouble(delivery_of(host), trouble);
}

static const char *name_at(const struct topics *self, size_t index)
{
    return self->known.items[index].topic->name + strlen(self->settings.topic_prefix);
}

/* The topic that has this name or collides with it; it is added if there is none. */
static size_t find_or_add(struct topics *self, const char *name)
{
    size_t low = 0;
    for (size_t high = self->known.count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = kafka_name_compare(name, name_at(self, middle));
        if (order == 0)
            return middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    char *whole = text_format("%s%s", self->settings.topic_prefix, name);
    (void)VECTOR_PUSH(self->known);
    struct known_topic *place = &self->known.items[low];
    memmove(place + 1, place, (self->known.count - 1 - low) * sizeof *place);
    *place = (struct known_topic){.topic = kafka_add_topic(self->producer, whole)};
    free(whole);
    return low;
}

/* Of two tables whose names collide, the first keeps its own. */
static struct kafka_topic *topic_for(struct topics *self, const char *table_topic)
{
    size_t count = self->known.count;
    char *name = kafka_name_of(table_topic, false);
    size_t index = find_or_add(self, name);
    if (strcmp(name_at(self, index), name) != 0) {
        free(name);
        name = kafka_name_of(table_topic, true);
        index = find_or_add(self, name);
    }
    if (self->known.count > count)
        text_list_add(&self->delivery->record.topics, name);
    free(name);
    return self->known.items[index].topic;
}

/* A name is stored before a broker hears of it, so that a restart picks the same. */
static bool name_topics(struct destination *destination, const struct spooled_files *files,
                        struct error *error)
{
    struct topics *self = (struct topics *)destination;
    struct destination_host *delivery = self->delivery;
    size_t count = self->known.count;
    struct text_list expected = delivery->take_expected_topics(delivery);
    VECTOR_EACH (topic, expected)
        topic_for(self, *topic);
    text_list_free(&expected);
    VECTOR_EACH (file, *files)
        if (!is_resolved_file(file))
            topic_for(self, file->topic);
    return self->known.count == count || delivery->store_record(delivery, error);
}

static bool send_to_all_partitions(struct topics *self, struct kafka_topic *topic,
                                   struct kafka_message message, struct error *error)
{
    for (int32_t partition = 0; partition < topic->partitions; partition++)
        if (!kafka_send(self->producer, topic, partition, message, error))
            return false;
    return true;
}

/* Sources may share a primary key, and compaction would keep only one of them. No key is null, which a
 * compacted topic refuses. A `delete_where` must not take the place of a truncate, or of another. */
static struct slice key_of(struct topics *self, const struct reshaped *row)
{
    if (row->is_truncate && row->where.length == 0)
        return row->source.length > 0 ? row->source : slice_of("null", strlen("null"));
    if (row->source.length == 0)
        return row->is_truncate ? row->where : row->key;
    if (row->is_truncate) {
        self->key.length = 0;
        buffer_printf(&self->key, "{\"source\":%.*s,", (int)row->source.length,
                      (const char *)row->source.data);
        buffer_append(&self->key, row->where.data + 1, row->where.length - 1);
        return buffer_slice(&self->key);
    }
    self->key.length = 0;
    buffer_append_byte(&self->key, '[');
    buffer_append(&self->key, row->source.data, row->source.length);
    if (row->key.length > strlen("[]"))
        buffer_append_byte(&self->key, ',');
    buffer_append(&self->key, row->key.data + 1, row->key.length - 1);
    return buffer_slice(&self->key);
}

static bool refuse_file(const struct topics *self, const struct spooled_file *file, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "%s/%s is damaged: a line is no row; restore it, or remove it and rescan the feed",
                     self->delivery->spool.root, file->path);
}

/* Sends the whole lines, and keeps the rest. None ends before `fresh`. */
static bool send_lines(struct topics *self, struct kafka_topic *topic, const struct spooled_file *file,
                       size_t fresh, struct error *error)
{
    const uint8_t *start = self->lines.data;
    const uint8_t *limit = start + self->lines.length;
    for (const uint8_t *from = start + fresh, *end;
         (end = memchr(from, '\n', (size_t)(limit - from))) != NULL; start = from = end + 1) {
        struct reshaped row;
        if (!reshape_row(self->delivery->record.envelope, slice_of(start, (size_t)(end - start)),
                         &self->scratch, &row))
            return refuse_file(self, file, error);
        struct kafka_message message = {key_of(self, &row), row.value};
        if (row.is_truncate
                ? !send_to_all_partitions(self, topic, message, error)
                : !kafka_send(self->producer, topic, kafka_partition_of(topic, message.key), message, error))
            return false;
    }
    buffer_drop_front(&self->lines, (size_t)(start - self->lines.data));
    return true;
}

/* Brokers take a moment to make a topic. Returns whether to look at them again. */
static bool may_look_again(const struct topics *self, unsigned looks)
{
    if (looks >= LOOKS_FOR_A_NEW_TOPIC || *self->delivery->must_stop)
        return false;
    clock_sleep_ns(looks > 0 ? LOOK_INTERVAL_NS : 0);
    return true;
}

static bool send_rows(struct topics *self, const struct spooled_file *file, struct error *error)
{
    struct kafka_topic *topic = topic_for(self, file->topic);
    for (unsigned looks = 0; topic->partitions == 0; looks++)
        if (!(may_look_again(self, looks) ? kafka_refresh(self->producer, error)
                                          : kafka_explain_topic(self->producer, topic, error)))
            return false;
    self->lines.length = 0;
    for (uint64_t offset = 0; offset < file->bytes; offset += READ_SIZE) {
        size_t fresh = self->lines.length;
        if (!spool_folder_read(self->delivery->spool, file, offset, READ_SIZE, &self->lines, error) ||
            !send_lines(self, topic, file, fresh, error))
            return false;
    }
    return self->lines.length == 0 || refuse_file(self, file, error);
}

static bool is_any_topic_awaited(const struct topics *self)
{
    VECTOR_EACH (known, self->known)
        if (known->topic->partitions == 0 && !known->is_passed_over)
            return true;
    return false;
}

/* The topic of a table that is empty or dropped need not exist. */
static bool count_partitions(struct topics *self, struct error *error)
{
    for (unsigned looks = 0; (looks == 0 || is_any_topic_awaited(self)) && may_look_again(self, looks);
         looks++)
        if (!kafka_refresh(self->producer, error))
            return false;
    VECTOR_EACH (known, self->known) {
        bool is_missing = known->topic->partitions == 0;
        if (is_missing && (!kafka_topic_is_absent(known->topic) || *self->delivery->must_stop))
            return kafka_explain_topic(self->producer, known->topic, error);
        if (is_missing && !known->is_passed_over) {
            kafka_explain_topic(self->producer, known->topic, error);
            log_warning("%sa topic gets no resolved messages: %s", self->delivery->label, error->text);
        }
        known->is_passed_over = is_missing;
    }
    return true;
}

/* `lines` has the RESOLVED file. */
static bool send_resolved(struct topics *self, struct error *error)
{
    if (!count_partitions(self, error))
        return false;
    struct kafka_message message = {
        slice_of("", 0),
        reshape_resolved(self->delivery->record.envelope, buffer_slice(&self->lines), &self->scratch)};
    VECTOR_EACH (known, self->known)
        if (!send_to_all_partitions(self, known->topic, message, error))
            return false;
    return true;
}

static bool send_resolved_file(struct topics *self, const struct spooled_file *file, struct error *error)
{
    self->lines.length = 0;
    return self->delivery->fence_name != NULL ||
           (spool_folder_read(self->delivery->spool, file, 0, READ_SIZE, &self->lines, error) &&
            send_resolved(self, error));
}

static bool resolve(struct destination *destination, int64_t wall, struct error *error)
{
    struct topics *self = (struct topics *)destination;
    char time[TIMESTAMP_TEXT_SIZE];
    self->lines.length = 0;
    buffer_printf(&self->lines, "{\"resolved\":\"%s\"}\n", timestamp_format(timestamp_at(wall, 0), time));
    return send_resolved(self, error) && kafka_flush(self->producer, error);
}

/* Rows are confirmed before the RESOLVED that follows them is sent, so none is repeated after it. */
static bool send_to_topics(struct destination *destination, const struct spooled_files *files,
                           struct error *error)
{
    struct topics *self = (struct topics *)destination;
    const struct spooled_file *unconfirmed = files->items;
    const struct spooled_file *last = &files->items[files->count - 1];
    uint64_t bytes = 0;
    bool is_sent = name_topics(destination, files, error);
    for (const struct spooled_file *file = files->items; is_sent && file <= last; file++) {
        is_sent =
            is_resolved_file(file) ? send_resolved_file(self, file, error) : send_rows(self, file, error);
        bytes += file->bytes;
        if (is_sent && (file == last || is_resolved_file(file) || is_resolved_file(file + 1) ||
                        bytes >= UNCONFIRMED_BYTES_MAX)) {
            is_sent =
                kafka_flush(self->producer, error) &&
                self->delivery->confirm(self->delivery, unconfirmed, (size_t)(file + 1 - unconfirmed), error);
            unconfirmed = file + 1;
            bytes = 0;
        }
    }
    buffer_free(&self->lines);
    buffer_free(&self->scratch);
    buffer_free(&self->key);
    return is_sent;
}

/* A feed that has run goes on, as its sources would otherwise keep their logs. */
static bool claim_topics(struct topics *self, const char *cluster, struct error *error)
{
    if (self->claim >= 0 || cluster[0] == '\0' ||
        (self->claim = topics_claim(cluster, self->settings.topic_prefix)) != -EADDRINUSE)
        return true;
    struct error sharing;
    error_set(&sharing, ERROR_FATAL,
              "another feed on this machine sends to %s with topic_prefix=\"%s\", and its resolved messages "
              "say nothing of this one's rows; give each feed its own topic_prefix",
              self->settings.name, self->settings.topic_prefix);
    if (self->delivery->is_new && self->delivery->record.delivered[0] == '\0')
        return error_set(error, sharing.kind, "%s", sharing.text);
    /* In a cluster it may well be this feed's last writer. */
    if (self->delivery->fence_name == NULL)
        log_warning("%s%s", self->delivery->label, sharing.text);
    return true;
}

/* The first check keeps a replaced writer from fencing its successor, unless it is frozen just then. The
 * second keeps it from sending anything in that case, and the successor only has to connect again. */
static bool fence(struct topics *self, struct error *error)
{
    struct store_guard *guard = self->delivery->guard;
    return guard->check(guard, error) && kafka_fence(self->producer, error) && guard->check(guard, error);
}

/* The brokers' addresses may change, so a cluster is known by its id. */
static bool connect_to_cluster(struct destination *destination, const struct spooled_files *files,
                               struct error *error)
{
    (void)files;
    struct topics *self = (struct topics *)destination;
    struct delivery_record *record = &self->delivery->record;
    if ((self->producer = kafka_connect(&self->settings, &self->host, error)) == NULL)
        return false;
    const char *cluster = kafka_cluster_id(self->producer);
    if (record->place[0] == '\0') {
        free(record->place);
        record->place = text_copy(cluster);
    } else if (cluster[0] != '\0' && strcmp(cluster, record->place) != 0) {
        return error_set(
            error, ERROR_FATAL,
            "%s is the cluster %s, and the feed in %s delivers to %s; give that one's brokers, or "
            "start a new feed",
            self->settings.name, cluster, self->delivery->spool.root, record->place);
    }
    VECTOR_EACH (name, record->topics)
        find_or_add(self, *name);
    return claim_topics(self, cluster, error) && (self->delivery->fence_name == NULL || fence(self, error));
}

static void disconnect(struct destination *destination)
{
    struct topics *self = (struct topics *)destination;
    kafka_destroy(self->producer);
    self->producer = NULL;
    VECTOR_FREE(self->known);
}

static void destroy(struct destination *destination)
{
    struct topics *self = (struct topics *)destination;
    if (self->claim >= 0)
        close(self->claim);
    kafka_settings_free(&self->settings);
    buffer_free(&self->lines);
    buffer_free(&self->scratch);
    free(self->identity);
    free(self);
}

static struct destination *open_topics(struct destination_host *delivery,
                                       const struct destination_settings *settings, struct error *error)
{
    struct topics *self = NEW(struct topics);
    self->delivery = delivery;
    self->claim = -1;
    self->host = (struct kafka_host){keep_waiting, on_progress, on_trouble};
    if (!kafka_settings_read(&self->settings, settings->uri, settings->compression, error)) {
        destroy(&self->destination);
        return NULL;
    }
    if (delivery->fence_name != NULL)
        kafka_settings_use_transactions(&self->settings, delivery->fence_name);
    self->identity = text_format("Kafka with topic_prefix=\"%s\"", self->settings.topic_prefix);
    self->destination =
        (struct destination){self->identity, connect_to_cluster, send_to_topics, disconnect, destroy, NULL};
    return &self->destination;
}

static bool check_uri(const struct remote_uri *uri, struct error *error)
{
    return (uri->authority[0] != '\0' && strpbrk(uri->authority, "@&= ") == NULL && uri->path[0] == '\0') ||
           error_set(error, ERROR_USAGE,
                     "a Kafka sink is kafka://HOST:PORT[,HOST:PORT...][?NAME=VALUE&...]; a user, a "
                     "password and topic_prefix are settings");
}

static const struct sink_fencing fencing = {brokers_reach, name_topics, resolve};

const struct sink_kind kafka_sink = {
    .scheme = "kafka",
    .name = "Kafka",
    .article = "a",
    .form = "kafka://BROKERS",
    .place = "Kafka",
    .the_place = "Kafka",
    .owner = "a topic's",
    .has_spool = true,
    .sends_messages = true,
    .exclusive_part = "topic_prefix",
    .check_uri = check_uri,
    .overlap = topics_overlap,
    .open = open_topics,
    .fencing = &fencing,
};
