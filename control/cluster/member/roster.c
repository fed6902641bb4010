#include "control/cluster/member/roster.h"

#include "control/api/json_fields.h"
#include "control/api/requests.h"

/* Nodes and feeds both start with their names. Gives where this one is, or would be. */
static size_t place_of(void *const *items, size_t count, const char *name, bool *is_there)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(*(char **)items[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *is_there = low < count && strcmp(*(char **)items[low], name) == 0;
    return low;
}

struct roster_node *roster_node(const struct roster *self, const char *name)
{
    bool is_there = false;
    size_t place = place_of((void **)self->nodes.items, self->nodes.count, name, &is_there);
    return is_there ? self->nodes.items[place] : NULL;
}

struct roster_feed *roster_feed(const struct roster *self, const char *name)
{
    bool is_there = false;
    size_t place = place_of((void **)self->feeds.items, self->feeds.count, name, &is_there);
    return is_there ? self->feeds.items[place] : NULL;
}

/* The last item is a new one, and goes to its place. */
static void sort_in(void **items, size_t count)
{
    void *item = items[count - 1];
    size_t place = place_of(items, count - 1, *(char **)item, &(bool){false});
    memmove(&items[place + 1], &items[place], (count - 1 - place) * sizeof *items);
    items[place] = item;
}

static struct roster_node *node_named(struct roster *self, const char *name)
{
    struct roster_node *node = roster_node(self, name);
    if (node == NULL) {
        node = *VECTOR_PUSH(self->nodes) = NEW(struct roster_node);
        node->name = text_copy(name);
        sort_in((void **)self->nodes.items, self->nodes.count);
    }
    return node;
}

static struct roster_feed *feed_named(struct roster *self, const char *name)
{
    struct roster_feed *feed = roster_feed(self, name);
    if (feed == NULL) {
        feed = *VECTOR_PUSH(self->feeds) = NEW(struct roster_feed);
        *feed = (struct roster_feed){
            .name = text_copy(name), .fault = text_copy("etcd lacks its record"), .owner.node = ""};
        sort_in((void **)self->feeds.items, self->feeds.count);
    }
    return feed;
}

static json_t *parse(const struct buffer *text)
{
    return text->length > 0 ? json_loadb((const char *)text->data, text->length, 0, NULL) : NULL;
}

static json_t *unseal(const struct roster *self, const struct etcd_pair *pair)
{
    struct buffer plain = {0};
    json_t *value =
        seal_open(self->seal, pair->key, buffer_slice(&pair->value), &plain) ? parse(&plain) : NULL;
    buffer_free(&plain);
    return value;
}

static int64_t revision_of(const struct etcd_pair *pair)
{
    return pair->is_deleted ? 0 : pair->revision;
}

static void take_charter(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    (void)name;
    json_t *charter = unseal(self, pair);
    self->charter_revision = revision_of(pair);
    self->charter_version = json_integer_value(json_object_get(charter, "version"));
    json_decref(charter);
}

static void take_node(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    struct roster_node *node = node_named(self, name);
    json_t *value = parse(&pair->value);
    free(node->address);
    node->revision = revision_of(pair);
    node->address = pair->is_deleted ? NULL : text_copy(field_text(value, "address"));
    node->is_drained = field_is_true(value, "drained");
    json_decref(value);
}

static void take_report(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    struct roster_node *node = node_named(self, name);
    json_decref(node->report);
    node->report = parse(&pair->value);
    node->report_revision = revision_of(pair);
    node->lease = pair->lease;
    const char *feed_name = NULL;
    json_t *load = NULL;
    json_object_foreach (json_object_get(node->report, "loads"), feed_name, load) {
        struct roster_feed *feed = roster_feed(self, feed_name);
        if (feed != NULL && strcmp(feed->owner.node, name) == 0)
            feed->load = (uint64_t)GREATER(json_integer_value(load), 0);
    }
}

static void take_feed(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    struct roster_feed *feed = feed_named(self, name);
    job_record_free(&feed->record);
    feed->record = (struct job_record){0};
    feed->revision = revision_of(pair);
    struct error error;
    error_set(&error, ERROR_FATAL, "%s",
              pair->is_deleted ? "etcd lacks its record" : "its record in etcd is damaged");
    bool is_read = seal_open(self->seal, pair->key, buffer_slice(&pair->value), &feed->text) &&
                   job_record_parse(&feed->record, buffer_slice(&feed->text), "its record in etcd", &error);
    free(feed->fault);
    feed->fault = is_read ? NULL : text_copy(error.text);
}

static void take_owner(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    struct roster_feed *feed = feed_named(self, name);
    json_decref(feed->owner_json);
    json_t *owner = feed->owner_json = parse(&pair->value);
    feed->owner_revision = revision_of(pair);
    feed->owner =
        (struct ownership){field_text(owner, "node"), json_string_value(json_object_get(owner, "next")),
                           (uint64_t)json_integer_value(json_object_get(owner, "term"))};
}

static void take_key(struct roster *self, const char *name, const struct etcd_pair *pair)
{
    if (self->keys == NULL)
        self->keys = json_object();
    self->have_keys_changed = true;
    if (pair->is_deleted)
        json_object_del(self->keys, name);
    else
        json_object_set_new(
            self->keys, name,
            json_pack("{sI so?}", "revision", (json_int_t)pair->revision, "entry", unseal(self, pair)));
}

/* A later release may have keys that this one passes over. */
static void take_pair(struct roster *self, const struct etcd_pair *pair)
{
    static const struct {
        const char *start;
        void (*take)(struct roster *self, const char *name, const struct etcd_pair *pair);
    } kinds[] = {
        {CHARTER_KEY, take_charter},
        {ROSTER_PREFIX NODES_FOLDER, take_node},
        {ROSTER_PREFIX LEASES_FOLDER, take_report},
        {ROSTER_PREFIX FEEDS_FOLDER, take_feed},
        {ROSTER_PREFIX OWNERS_FOLDER, take_owner},
        {ROSTER_PREFIX KEYS_FOLDER, take_key},
    };
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if (strncmp(pair->key, kinds[index].start, strlen(kinds[index].start)) == 0)
            kinds[index].take(self, pair->key + strlen(kinds[index].start), pair);
}

static void remove_entries(struct roster *self, bool removes_all)
{
    for (size_t index = self->nodes.count; index-- > 0;) {
        struct roster_node *node = self->nodes.items[index];
        if (!removes_all && (node->revision != 0 || node->report_revision != 0))
            continue;
        json_decref(node->report);
        free(node->address);
        free(node->name);
        free(node);
        VECTOR_REMOVE(self->nodes, index);
    }
    for (size_t index = self->feeds.count; index-- > 0;) {
        struct roster_feed *feed = self->feeds.items[index];
        if (!removes_all && (feed->revision != 0 || feed->owner_revision != 0))
            continue;
        job_record_free(&feed->record);
        buffer_free(&feed->text);
        json_decref(feed->owner_json);
        free(feed->fault);
        free(feed->name);
        free(feed);
        VECTOR_REMOVE(self->feeds, index);
    }
}

void roster_apply(struct roster *self, const struct etcd_pairs *changes)
{
    VECTOR_EACH (pair, *changes)
        take_pair(self, pair);
    remove_entries(self, false);
}

void roster_free(struct roster *self)
{
    remove_entries(self, true);
    VECTOR_FREE(self->nodes);
    VECTOR_FREE(self->feeds);
    json_decref(self->keys);
}

void roster_replace(struct roster *self, const struct etcd_pairs *all)
{
    struct roster old = *self;
    *self = (struct roster){.seal = old.seal, .have_keys_changed = true};
    roster_apply(self, all);
    VECTOR_EACH (feed, self->feeds) {
        const struct roster_node *owner = roster_node(self, (*feed)->owner.node);
        const struct roster_feed *before = roster_feed(&old, (*feed)->name);
        const json_t *load =
            json_object_get(json_object_get(owner != NULL ? owner->report : NULL, "loads"), (*feed)->name);
        (*feed)->load = load != NULL     ? (uint64_t)GREATER(json_integer_value(load), 0)
                        : before != NULL ? before->load
                                         : 0;
    }
    roster_free(&old);
}

bool roster_check_charter(const struct roster *self, struct error *error)
{
    if (self->charter_revision == 0 || self->charter_version == CHARTER_VERSION)
        return true;
    return error_set(error, ERROR_FATAL, "%s",
                     self->charter_version == 0
                         ? "etcd has a cluster with another secret under this prefix; copy the `secret_file` "
                           "of its nodes, or choose another `prefix`"
                         : "the cluster is of a newer release than this node; upgrade it");
}

bool node_is_open(const struct roster_node *node)
{
    return node_is_up(node) && !node->is_drained && !field_is_true(node->report, "stopping");
}

bool record_can_move(const struct job_record *record)
{
    const struct sink_kind *kind = record->spec.sink_kind;
    if (!kind->has_spool)
        return record->state > JOB_FAILED && !slots_are_releasing(&record->slots);
    bool has_begun = false;
    VECTOR_EACH (slot, record->slots)
        has_begun |= slot->is_used;
    return sink_is_remote(kind) && (record->is_kept || !has_begun);
}

char *roster_key(const char *folder, const char *name)
{
    return text_format(ROSTER_PREFIX "%s%s", folder, name);
}

void roster_put(struct etcd_transaction *transaction, char *key, int64_t seen, json_t *value, int64_t lease)
{
    struct buffer text = {0};
    append_json_line(&text, value);
    etcd_transaction_expect(transaction, text_copy(key), seen);
    etcd_transaction_put(transaction, key, text, lease);
}

void roster_put_sealed(const struct roster *self, struct etcd_transaction *transaction, char *key,
                       int64_t seen, const char *text)
{
    etcd_transaction_expect(transaction, text_copy(key), seen);
    etcd_transaction_put(transaction, key, seal_close(self->seal, key, slice_of(text, strlen(text))), 0);
}

void roster_put_node(struct etcd_transaction *transaction, const char *name, int64_t seen,
                     const char *address, bool is_drained)
{
    roster_put(transaction, roster_key(NODES_FOLDER, name), seen,
               json_pack("{so sb}", "address", json_text(address), "drained", is_drained), 0);
}

void roster_put_owner(struct etcd_transaction *transaction, const char *feed, int64_t seen,
                      struct ownership owner)
{
    roster_put(
        transaction, roster_key(OWNERS_FOLDER, feed), seen,
        json_pack("{ss ss* so}", "node", owner.node, "next", owner.next, "term", json_count(owner.term)), 0);
}
