#include "drivers/source/etcd/client.h"

#include "drivers/system/clock.h"

#define CALL_PATIENCE_NS (10 * SECOND)

/* For an answer that the caller has no use for. */
static bool reject(struct etcd_client *self, enum etcd_answer answer)
{
    if (answer == ETCD_DENIED)
        error_set(self->error, ERROR_FATAL,
                  "this user may not read %s; run `etcdctl role grant-permission ROLE read --prefix PREFIX` "
                  "for one of its roles, or give a prefix that it may read",
                  self->address.prefix.length > 0 ? "all keys with the URL's prefix" : "every key");
    else if (answer != ETCD_FAILED)
        error_set(self->error, ERROR_TRANSIENT, "its answer does not fit the question");
    return etcd_blame(&self->connection);
}

struct tally {
    Etcd__Header header;
    uint64_t keys;
};

static enum etcd_answer count_keys(struct etcd_client *self, ProtobufCBinaryData key, ProtobufCBinaryData end,
                                   int64_t revision, struct tally *tally)
{
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = key;
    request.range_end = end;
    request.revision = revision;
    request.count_only = true;
    void *answer = NULL;
    enum etcd_answer outcome = etcd_ask(
        &self->connection,
        (struct etcd_question){ETCD_RANGE_PATH, &request.base, &etcd__range_response__descriptor, 0, true},
        &answer);
    const Etcd__RangeResponse *response = answer;
    if (tally != NULL && response != NULL && response->header != NULL)
        *tally = (struct tally){*response->header, (uint64_t)response->count};
    grpc_message_free(answer);
    return outcome;
}

bool etcd_client_now(struct etcd_client *self, struct etcd_moment *now)
{
    struct tally tally = {0};
    int64_t time = clock_wall_ns();
    enum etcd_answer answer =
        count_keys(self, grpc_bytes(&self->first_key), (ProtobufCBinaryData){0}, 0, &tally);
    *now = (struct etcd_moment){time, tally.header.revision, tally.header.cluster_id};
    return (answer == ETCD_OK && now->revision > 0) || reject(self, answer);
}

enum etcd_answer etcd_client_has_revision(struct etcd_client *self, int64_t revision)
{
    enum etcd_answer answer =
        count_keys(self, grpc_bytes(&self->first_key), (ProtobufCBinaryData){0}, revision, NULL);
    bool is_expected = answer == ETCD_OK || answer == ETCD_COMPACTED;
    return is_expected || reject(self, answer) ? answer : ETCD_FAILED;
}

enum etcd_answer etcd_client_count(struct etcd_client *self, int64_t revision, uint64_t *keys)
{
    struct tally tally = {0};
    enum etcd_answer answer =
        count_keys(self, grpc_bytes(&self->first_key), grpc_bytes(&self->range_end), revision, &tally);
    *keys = tally.keys;
    bool is_expected = answer == ETCD_OK || answer == ETCD_COMPACTED;
    return is_expected || reject(self, answer) ? answer : ETCD_FAILED;
}

enum etcd_answer etcd_client_page(struct etcd_client *self, const Etcd__RangeRequest *request,
                                  size_t size_max, Etcd__RangeResponse **page)
{
    void *response = NULL;
    enum etcd_answer answer =
        etcd_ask(&self->connection,
                 (struct etcd_question){ETCD_RANGE_PATH, &request->base, &etcd__range_response__descriptor,
                                        size_max, false},
                 &response);
    *page = response;
    bool is_expected = answer == ETCD_OK || answer == ETCD_COMPACTED || answer == ETCD_TOO_LARGE;
    return is_expected || reject(self, answer) ? answer : ETCD_FAILED;
}

/* etcd checks the permission first, so asking for a revision that does not exist tests it at no cost. */
static enum etcd_answer may_read(struct etcd_client *self, ProtobufCBinaryData key, ProtobufCBinaryData end)
{
    enum etcd_answer answer = count_keys(self, key, end, INT64_MAX, NULL);
    return answer == ETCD_FUTURE_REVISION ? ETCD_OK : answer;
}

/* Older ones let a progress notification overtake events, or drop the deletes of a compacted revision. */
static bool has_sound_watches(const char *version)
{
    unsigned long parts[3];
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        char *end = NULL;
        parts[index] = strtoul(version, &end, 10);
        version = end + (*end == '.');
    }
    if (parts[0] != 3)
        return parts[0] > 3;
    return parts[1] > 5 || (parts[1] == 5 && parts[2] >= 18) || (parts[1] == 4 && parts[2] >= 36);
}

static enum etcd_answer check_version(struct etcd_client *self)
{
    Etcd__Empty request = ETCD__EMPTY__INIT;
    void *response = NULL;
    enum etcd_answer answer =
        etcd_ask(&self->connection,
                 (struct etcd_question){"/etcdserverpb.Maintenance/Status", &request.base,
                                        &etcd__status_response__descriptor, 0, true},
                 &response);
    const char *version = response != NULL ? ((Etcd__StatusResponse *)response)->version : "";
    if (answer == ETCD_OK && !has_sound_watches(version)) {
        error_set(
            self->error, ERROR_FATAL,
            "this user may read only some keys, and on version %.*s a watch of only those can lose changes; "
            "run `etcdctl role grant-permission ROLE read --prefix ''` for one of its roles, or upgrade "
            "to 3.4.36, 3.5.18 or later",
            (int)strspn(version, "0123456789."), version);
        answer = ETCD_FAILED;
    }
    grpc_message_free(response);
    /* Of the versions that answer a request for progress, only mended ones keep their status to root. */
    return answer == ETCD_DENIED ? ETCD_OK : answer;
}

bool etcd_client_choose_watch(struct etcd_client *self, bool *sees_all_keys)
{
    ProtobufCBinaryData unbounded = {1, (uint8_t *)""};
    enum etcd_answer answer = may_read(self, unbounded, unbounded);
    *sees_all_keys = answer == ETCD_OK;
    if (answer == ETCD_DENIED &&
        (answer = may_read(self, grpc_bytes(&self->first_key), grpc_bytes(&self->range_end))) == ETCD_OK)
        answer = check_version(self);
    return answer == ETCD_OK || reject(self, answer);
}

/* A NUL alone stands for no bound, at either end. */
static void make_range(struct etcd_client *self)
{
    buffer_assign(&self->first_key, buffer_slice(&self->address.prefix));
    self->range_end = etcd_range_end(buffer_slice(&self->address.prefix));
    if (self->first_key.length == 0)
        buffer_append_byte(&self->first_key, 0);
}

static bool keeps_waiting(void *context)
{
    struct source_host *host = context;
    return host->keep_waiting(host);
}

bool etcd_client_init(struct etcd_client *self, const char *url, struct source_host *host,
                      struct error *error)
{
    *self = (struct etcd_client){.connection = {.address = &self->address,
                                                .waiter = {keeps_waiting, host, CALL_PATIENCE_NS},
                                                .error = error},
                                 .host = host,
                                 .error = error};
    if (!etcd_address_parse(&self->address, url, error))
        return false;
    make_range(self);
    return etcd_address_complete(&self->address, error);
}

struct first_look {
    struct etcd_client *client;
    struct etcd_moment *now;
};

static bool take_first_look(void *context)
{
    const struct first_look *look = context;
    return etcd_client_now(look->client, look->now);
}

bool etcd_client_connect(struct etcd_client *self, struct etcd_moment *now)
{
    return etcd_connect(&self->connection, take_first_look, &(struct first_look){self, now});
}

void etcd_client_close(struct etcd_client *self)
{
    etcd_disconnect(&self->connection);
    buffer_free(&self->first_key);
    buffer_free(&self->range_end);
    etcd_address_free(&self->address);
}
