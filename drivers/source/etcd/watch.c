#include "drivers/source/etcd/watch.h"

#include <inttypes.h>

#include "drivers/system/clock.h"

#define RESPONSE_SIZE_MAX (1024 * MIB)
#define PROGRESS_INTERVAL_NS (50 * MILLISECOND)
#define SILENCE_CHECK_NS (5 * SECOND)
/* etcd can take minutes to cut a huge revision into fragments. */
#define SILENCE_MAX_NS (600 * SECOND)

/* A watch from a compacted revision is refused, but on an old server one from the very revision of the
 * compaction silently lacks its deletes. So it starts one early, with a revision that is thrown away. */
bool etcd_watch_open(struct etcd_watch *self, struct etcd_client *client, struct etcd_rows *rows,
                     struct etcd_contents *contents, int64_t position)
{
    self->client = client;
    self->rows = rows;
    self->contents = contents;
    self->audited = contents->revision;
    self->revisions = (struct revisions){.first = position, .position = position};
    if (!etcd_client_choose_watch(client, &self->revisions.are_dense))
        return false;
    ProtobufCBinaryData unbounded = {1, (uint8_t *)""};
    Etcd__WatchCreate create = ETCD__WATCH_CREATE__INIT;
    create.key = self->revisions.are_dense ? unbounded : grpc_bytes(&client->first_key);
    create.range_end = self->revisions.are_dense ? unbounded : grpc_bytes(&client->range_end);
    create.start_revision = position;
    create.fragment = true;
    Etcd__WatchRequest request = ETCD__WATCH_REQUEST__INIT;
    request.create = &create;
    grpc_start(&client->connection.grpc, &self->call, "/etcdserverpb.Watch/Watch", client->connection.token,
               &request.base, true);
    return true;
}

void etcd_watch_close(struct etcd_watch *self)
{
    if (self->client == NULL)
        return;
    grpc_finish(&self->client->connection.grpc, &self->call);
    revisions_free(&self->revisions);
    memset(self, 0, sizeof *self);
}

static bool fail(struct etcd_watch *self, const char *fault)
{
    error_set(self->client->error, ERROR_TRANSIENT, "the watch ended: %.200s", fault);
    return etcd_blame(&self->client->connection);
}

static bool refuse_compacted(struct etcd_watch *self)
{
    return etcd_history_refuse_compacted(self->client, self->revisions.position);
}

static bool check_history(struct etcd_watch *self)
{
    enum etcd_answer answer = etcd_client_has_revision(self->client, self->revisions.position);
    return answer == ETCD_COMPACTED ? refuse_compacted(self) : answer == ETCD_OK;
}

/* A watch that has fallen behind is served from history, a batch at a time, and each batch can meet the same
 * bug as a new watch. If the revision before it is still there afterwards, it has not. */
static bool check_batch(struct etcd_watch *self, const Etcd__WatchResponse *response)
{
    const Etcd__Pair *first = response->events[0]->pair;
    const Etcd__Pair *last = response->events[response->n_events - 1]->pair;
    if (response->header == NULL || first == NULL || last == NULL)
        return fail(self, "a response is malformed");
    bool is_from_history = self->is_behind || response->header->revision > first->mod_revision;
    bool is_at_risk =
        self->revisions.are_dense && self->has_events && !self->is_in_fragments && is_from_history;
    self->has_events = true;
    self->is_in_fragments = response->fragment;
    self->is_behind = response->header->revision > last->mod_revision;
    return !is_at_risk || check_history(self);
}

/* A watch that is behind by just one revision looks like one that is not, so check_batch passes it. A
 * compaction is rare, and deletes that it took show as keys too many. */
bool etcd_watch_audit(struct etcd_watch *self)
{
    const struct etcd_contents *contents = self->contents;
    if (!self->revisions.are_dense || self->audited == contents->revision)
        return true;
    uint64_t keys = contents->keys;
    enum etcd_answer answer = etcd_client_has_revision(self->client, self->audited);
    if (answer == ETCD_COMPACTED)
        answer = etcd_client_count(self->client, contents->revision, &keys);
    if (answer != ETCD_OK)
        return answer == ETCD_COMPACTED; /* the next audit counts at a later revision */
    self->audited = contents->revision;
    return keys == contents->keys || etcd_history_refuse_other(self->client, contents->revision);
}

static bool take_response(struct etcd_watch *self)
{
    const Etcd__WatchResponse *response = self->revisions.response =
        grpc_take(&self->call, &etcd__watch_response__descriptor);
    self->silent_since_ns = 0;
    if (response == NULL)
        return fail(self, "a response is malformed");
    if (response->compact_revision != 0)
        return refuse_compacted(self);
    if (response->canceled)
        return fail(self, response->cancel_reason);
    return response->n_events == 0 || check_batch(self, response);
}

static bool is_owed_something(const struct etcd_watch *self)
{
    return self->revisions.position < self->awaited || self->revisions.open != 0;
}

/* A watch on a prefix learns only by asking that other keys' revisions have passed. A member that is still
 * catching up ignores the question. */
static void ask_for_progress(struct etcd_watch *self, int64_t now_ns)
{
    Etcd__Empty progress = ETCD__EMPTY__INIT;
    Etcd__WatchRequest request = ETCD__WATCH_REQUEST__INIT;
    request.progress = &progress;
    grpc_send(&self->client->connection.grpc, &self->call, &request.base);
    self->next_request_ns = now_ns + PROGRESS_INTERVAL_NS;
}

static bool look_into_silence(struct etcd_watch *self)
{
    int64_t now_ns = clock_steady_ns();
    if (!self->revisions.are_dense && now_ns >= self->next_request_ns)
        ask_for_progress(self, now_ns);
    if (self->silent_since_ns == 0) {
        self->silent_since_ns = now_ns;
        self->next_check_ns = now_ns + SILENCE_CHECK_NS;
    }
    if (now_ns - self->silent_since_ns > SILENCE_MAX_NS)
        return fail(self, "it fell silent");
    if (now_ns < self->next_check_ns)
        return true;
    self->next_check_ns = now_ns + SILENCE_CHECK_NS;
    return check_history(self);
}

/* False if there is no response for now, or there is an error. */
static bool receive(struct etcd_watch *self)
{
    struct grpc *connection = &self->client->connection.grpc;
    if (!grpc_has_message(&self->call)) {
        grpc_ask_for_more(connection, &self->call);
        if (!grpc_exchange(connection))
            return etcd_blame(&self->client->connection);
    }
    if (grpc_next_length(&self->call) > RESPONSE_SIZE_MAX)
        return fail(self, "a response is larger than 1 GiB");
    if (grpc_has_message(&self->call))
        return take_response(self);
    if (self->call.ended)
        return fail(self, self->call.status_text);
    grpc_ask_for_more(connection, &self->call);
    if (is_owed_something(self))
        look_into_silence(self);
    return false;
}

static enum source_event_kind give_change(struct etcd_watch *self, const Etcd__Event *change,
                                          struct source_event *event)
{
    unsigned variant = etcd_variant_of(self->rows, change->pair);
    if (!recent_keys_admit(&self->recent, grpc_slice(change->pair->key), change->is_delete, &variant)) {
        recent_keys_clear(&self->recent);
        self->held = change;
        return EVENT_BARRIER;
    }
    self->held = NULL;
    *event = (struct source_event){.layout = &self->rows->layouts[variant]};
    *(change->is_delete ? &event->old_row : &event->new_row) =
        etcd_rows_tuple(self->rows, change->pair, variant);
    return EVENT_CHANGE;
}

static bool is_in_prefix(const struct etcd_watch *self, struct slice key)
{
    struct slice prefix = buffer_slice(&self->client->address.prefix);
    return slice_equal(slice_of(key.data, LESSER(key.length, prefix.length)), prefix);
}

static bool note_change(struct etcd_watch *self, const Etcd__Event *change)
{
    return self->revisions.open <= self->contents->revision || etcd_contents_apply(self->contents, change) ||
           etcd_history_refuse_other(self->client, self->revisions.open);
}

/* A revision that is whole in this response is applied ahead, since its witness has to come first. */
static bool find_witness(struct etcd_watch *self)
{
    const struct revisions *revisions = &self->revisions;
    bool is_whole = false;
    size_t end = revisions_look_ahead(revisions, &is_whole);
    bool is_early = !is_whole && revisions->open > self->contents->revision;
    const Etcd__Event *first = NULL;
    for (size_t index = revisions->next_event; index < end && first == NULL; index++) {
        const Etcd__Event *change = revisions->response->events[index];
        if (!is_in_prefix(self, grpc_slice(change->pair->key)))
            continue;
        if (is_early)
            first = change;
        else if (!note_change(self, change))
            return false;
    }
    if (!is_early)
        self->contents->revision = GREATER(self->contents->revision, revisions->open);
    self->witness = is_early ? etcd_contents_early_witness(self->contents, revisions->open, first)
                             : etcd_contents_witness(self->contents);
    return true;
}

/* Other keys' changes are not even counted, so stamps do not depend on which keys the watch sees. */
enum source_event_kind etcd_watch_next(struct etcd_watch *self, struct source_event *event)
{
    if (self->held != NULL)
        return give_change(self, self->held, event);
    for (const Etcd__Event *change = NULL;;) {
        switch (revisions_next(&self->revisions, &change, self->client->error)) {
        case REVISION_NONE:
            if (!receive(self))
                return self->client->error->kind == ERROR_NONE ? EVENT_NONE : EVENT_ERROR;
            break;
        case REVISION_BEGIN:
            return find_witness(self) ? EVENT_BEGIN : EVENT_ERROR;
        case REVISION_EVENT:
            if (is_in_prefix(self, grpc_slice(change->pair->key)))
                return note_change(self, change) ? give_change(self, change, event) : EVENT_ERROR;
            break;
        case REVISION_END:
            self->contents->revision = GREATER(self->contents->revision, self->revisions.position);
            event->position = (uint64_t)self->revisions.position;
            return EVENT_COMMIT;
        case REVISION_FAULT:
            etcd_blame(&self->client->connection);
            return EVENT_ERROR;
        }
    }
}

void etcd_watch_await(struct etcd_watch *self, int64_t revision)
{
    self->awaited = revision;
    self->next_request_ns = 0;
}

int64_t etcd_watch_prepare_sleep(const struct etcd_watch *self, struct wait_set *set)
{
    const struct grpc *connection = &self->client->connection.grpc;
    wait_set_add(set, connection->socket.descriptor, grpc_events(connection));
    return grpc_has_message(&self->call) ? 0 : is_owed_something(self) ? PROGRESS_INTERVAL_NS : NEVER;
}
