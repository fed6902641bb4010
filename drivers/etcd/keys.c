#include "drivers/etcd/keys.h"

#define PAGE_KEYS 64
#define PAGE_SIZE_MAX (256 * MIB)
#define TARGET_MOD_REVISION 2

static struct buffer whole_key(const struct etcd_connection *self, const char *key)
{
    struct buffer whole = {0};
    buffer_assign(&whole, buffer_slice(&self->address->prefix));
    buffer_append_text(&whole, key);
    return whole;
}

static bool call(struct etcd_connection *self, struct etcd_question question, void **answer)
{
    self->error->kind = ERROR_NONE;
    enum etcd_answer outcome = etcd_ask(self, question, answer);
    const struct buffer *prefix = &self->address->prefix;
    if (outcome == ETCD_DENIED)
        error_set(self->error, ERROR_FATAL,
                  "this user may not use the prefix; run `etcdctl role grant-permission ROLE readwrite "
                  "--prefix %.*s` for one of its roles",
                  (int)prefix->length, (const char *)prefix->data);
    else if (outcome != ETCD_OK && outcome != ETCD_FAILED)
        error_set(self->error, ERROR_TRANSIENT, "its answer does not fit the question");
    else if (outcome == ETCD_FAILED && strstr(self->error->text, "space exceeded") != NULL)
        error_set(self->error, ERROR_TRANSIENT,
                  "its database is full; compact and defragment it, run `etcdctl alarm disarm`, and start it "
                  "with --auto-compaction-retention=1h");
    return outcome == ETCD_OK || etcd_blame(self);
}

static bool refuse_malformed(struct etcd_connection *self)
{
    error_set(self->error, ERROR_TRANSIENT, "its answer is malformed");
    return etcd_blame(self);
}

static bool add_pair(struct etcd_connection *self, struct etcd_pairs *pairs, const Etcd__Pair *found,
                     bool is_deleted)
{
    size_t skipped = self->address->prefix.length;
    if (found == NULL || found->key.len < skipped)
        return refuse_malformed(self);
    struct etcd_pair *pair = VECTOR_PUSH(*pairs);
    *pair = (struct etcd_pair){
        .key = text_format("%.*s", (int)(found->key.len - skipped), found->key.data + skipped),
        .revision = found->mod_revision,
        .lease = found->lease,
        .is_deleted = is_deleted};
    buffer_assign(&pair->value, grpc_slice(found->value));
    return true;
}

/* Leaves `first` empty after the last. */
static bool read_page(struct etcd_connection *self, Etcd__RangeRequest *request, struct buffer *first,
                      struct etcd_pairs *pairs)
{
    void *answer = NULL;
    request->key = grpc_bytes(first);
    if (!call(self,
              (struct etcd_question){ETCD_RANGE_PATH, &request->base, &etcd__range_response__descriptor,
                                     PAGE_SIZE_MAX, true},
              &answer))
        return false;
    const Etcd__RangeResponse *page = answer;
    bool is_sound = page->header != NULL;
    if (!is_sound)
        refuse_malformed(self);
    for (size_t index = 0; is_sound && index < page->n_pairs; index++)
        is_sound = add_pair(self, pairs, page->pairs[index], false);
    first->length = 0;
    if (is_sound && request->revision == 0)
        request->revision = page->header->revision;
    if (is_sound && page->more && page->n_pairs > 0) {
        buffer_assign(first, grpc_slice(page->pairs[page->n_pairs - 1]->key));
        buffer_append_byte(first, 0);
    }
    grpc_message_free(answer);
    return is_sound;
}

bool etcd_read(struct etcd_connection *self, const char *key, enum etcd_reach reach, struct etcd_pairs *pairs,
               int64_t *revision)
{
    struct buffer first = whole_key(self, key);
    struct buffer end = reach != ETCD_ONE_KEY ? etcd_range_end(buffer_slice(&first)) : (struct buffer){0};
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.range_end = grpc_bytes(&end);
    request.keys_only = reach == ETCD_PREFIX_NAMES;
    request.limit = PAGE_KEYS;
    bool is_read = true;
    while (is_read && first.length > 0)
        is_read = read_page(self, &request, &first, pairs);
    *revision = request.revision;
    buffer_free(&first);
    buffer_free(&end);
    return is_read;
}

static bool greet(void *context)
{
    struct etcd_pairs pairs = {0};
    bool is_read = etcd_read(context, "greeting", ETCD_ONE_KEY, &pairs, &(int64_t){0});
    etcd_pairs_free(&pairs);
    return is_read;
}

bool etcd_connect_for_keys(struct etcd_connection *self)
{
    return etcd_connect(self, greet, self);
}

/* A condition or a write, as it is sent. */
struct clause {
    struct buffer key;
    Etcd__Comparison comparison;
    Etcd__Operation operation;
    Etcd__PutRequest put;
    Etcd__DeleteRequest removal;
};

static void fill_clause(struct clause *self, struct buffer key, const struct etcd_pair *pair)
{
    *self = (struct clause){key, ETCD__COMPARISON__INIT, ETCD__OPERATION__INIT, ETCD__PUT_REQUEST__INIT,
                            ETCD__DELETE_REQUEST__INIT};
    self->comparison.key = self->put.key = self->removal.key = grpc_bytes(&key);
    self->comparison.target = TARGET_MOD_REVISION;
    self->comparison.operand_case = ETCD__COMPARISON__OPERAND_MOD_REVISION;
    self->comparison.mod_revision = pair->revision;
    self->put.value = grpc_bytes(&pair->value);
    self->put.lease = pair->lease;
    self->operation.put = pair->is_deleted ? NULL : &self->put;
    self->operation.removal = pair->is_deleted ? &self->removal : NULL;
}

bool etcd_commit(struct etcd_connection *self, const struct etcd_transaction *transaction, int64_t *revision)
{
    struct clause *clauses =
        memory_zeroed(transaction->conditions.count + transaction->writes.count, sizeof *clauses);
    VECTOR(Etcd__Comparison *) comparisons = {0};
    VECTOR(Etcd__Operation *) operations = {0};
    size_t count = 0;
    VECTOR_EACH (condition, transaction->conditions) {
        fill_clause(&clauses[count], whole_key(self, condition->key), condition);
        *VECTOR_PUSH(comparisons) = &clauses[count++].comparison;
    }
    VECTOR_EACH (write, transaction->writes) {
        fill_clause(&clauses[count], whole_key(self, write->key), write);
        *VECTOR_PUSH(operations) = &clauses[count++].operation;
    }
    Etcd__TxnRequest request = ETCD__TXN_REQUEST__INIT;
    request.comparisons = comparisons.items;
    request.n_comparisons = comparisons.count;
    request.operations = operations.items;
    request.n_operations = operations.count;
    void *answer = NULL;
    bool is_answered = call(self,
                            (struct etcd_question){"/etcdserverpb.KV/Txn", &request.base,
                                                   &etcd__txn_response__descriptor, 0, true},
                            &answer);
    const Etcd__TxnResponse *response = answer;
    *revision =
        is_answered && response->succeeded && response->header != NULL ? response->header->revision : 0;
    grpc_message_free(answer);
    while (count > 0)
        buffer_free(&clauses[--count].key);
    free(clauses);
    VECTOR_FREE(comparisons);
    VECTOR_FREE(operations);
    return is_answered;
}

static bool call_for_lease(struct etcd_connection *self, const char *path, const ProtobufCMessage *request,
                           Etcd__LeaseResponse *lease)
{
    void *answer = NULL;
    if (!call(self, (struct etcd_question){path, request, &etcd__lease_response__descriptor, 0, true},
              &answer))
        return false;
    lease->id = ((Etcd__LeaseResponse *)answer)->id;
    lease->seconds = ((Etcd__LeaseResponse *)answer)->seconds;
    grpc_message_free(answer);
    return true;
}

bool etcd_grant(struct etcd_connection *self, int64_t seconds, int64_t *lease)
{
    Etcd__GrantRequest request = ETCD__GRANT_REQUEST__INIT;
    request.seconds = seconds;
    Etcd__LeaseResponse granted = ETCD__LEASE_RESPONSE__INIT;
    bool is_granted = call_for_lease(self, "/etcdserverpb.Lease/LeaseGrant", &request.base, &granted);
    *lease = granted.id;
    return is_granted;
}

bool etcd_renew(struct etcd_connection *self, int64_t lease, bool *is_alive)
{
    Etcd__LeaseRequest request = ETCD__LEASE_REQUEST__INIT;
    request.id = lease;
    Etcd__LeaseResponse renewed = ETCD__LEASE_RESPONSE__INIT;
    bool is_answered = call_for_lease(self, "/etcdserverpb.Lease/LeaseKeepAlive", &request.base, &renewed);
    *is_alive = renewed.seconds > 0;
    return is_answered;
}

bool etcd_revoke(struct etcd_connection *self, int64_t lease)
{
    Etcd__LeaseRequest request = ETCD__LEASE_REQUEST__INIT;
    request.id = lease;
    return call_for_lease(self, "/etcdserverpb.Lease/LeaseRevoke", &request.base, &(Etcd__LeaseResponse){0});
}

void etcd_watch_start(struct etcd_connection *self, struct grpc_call *watch, const char *prefix,
                      int64_t revision)
{
    struct buffer first = whole_key(self, prefix);
    struct buffer end = etcd_range_end(buffer_slice(&first));
    Etcd__WatchCreate create = ETCD__WATCH_CREATE__INIT;
    create.key = grpc_bytes(&first);
    create.range_end = grpc_bytes(&end);
    create.start_revision = revision + 1;
    Etcd__WatchRequest request = ETCD__WATCH_REQUEST__INIT;
    request.create = &create;
    grpc_start(&self->grpc, watch, "/etcdserverpb.Watch/Watch", self->token, &request.base, true);
    buffer_free(&first);
    buffer_free(&end);
}

static bool end_watch(struct etcd_connection *self, const char *cause)
{
    error_set(self->error, ERROR_TRANSIENT, "the watch ended: %.200s", cause);
    return etcd_blame(self);
}

bool etcd_watch_take(struct etcd_connection *self, struct grpc_call *watch, struct etcd_pairs *changes,
                     int64_t *revision)
{
    self->error->kind = ERROR_NONE;
    bool is_sound = grpc_exchange(&self->grpc) || etcd_blame(self);
    while (is_sound && grpc_has_message(watch)) {
        Etcd__WatchResponse *response = grpc_take(watch, &etcd__watch_response__descriptor);
        if (response == NULL)
            return refuse_malformed(self);
        if (response->canceled || response->compact_revision != 0)
            is_sound = end_watch(self, response->compact_revision != 0 ? "its revision was compacted"
                                                                       : response->cancel_reason);
        for (size_t index = 0; is_sound && index < response->n_events; index++) {
            const Etcd__Event *event = response->events[index];
            is_sound = add_pair(self, changes, event->pair, event->is_delete);
            *revision = is_sound ? event->pair->mod_revision : *revision;
        }
        grpc_message_free(response);
    }
    grpc_ask_for_more(&self->grpc, watch);
    return is_sound && (!watch->ended || end_watch(self, watch->status_text));
}
