#include "drivers/source/etcd/client.h"

#include "drivers/system/clock.h"

#define CALL_PATIENCE_NS (10 * SECOND)
#define PAGE_PATIENCE_NS (120 * SECOND)
#define ANSWER_SIZE_MAX MIB
#define LOGINS_PER_CALL 3
#define RANGE_PATH "/etcdserverpb.KV/Range"

struct question {
    const char *path;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *answer_type;
    size_t size_max; /* 0 for a small answer that comes quickly */
};

bool etcd_client_blame(struct etcd_client *self)
{
    return error_set(self->error, self->error->kind, "etcd at %s: %s", self->connection.authority,
                     self->error->text);
}

static bool says(const struct grpc_call *call, const char *words)
{
    return call->ended && call->status != GRPC_OK && strstr(call->status_text, words) != NULL;
}

static enum etcd_answer explain_refusal(struct etcd_client *self, const struct grpc_call *call)
{
    if (says(call, "has been compacted"))
        return ETCD_COMPACTED;
    if (says(call, "future revision"))
        return ETCD_FUTURE_REVISION;
    if (says(call, "permission denied"))
        return ETCD_DENIED;
    if (says(call, "authentication failed"))
        error_set(self->error, ERROR_FATAL,
                  "it refuses the user or the password; give the right ones in the URL, or by "
                  "?password_file=FILE");
    else if (says(call, "user name is empty"))
        error_set(self->error, ERROR_FATAL, "it wants a user; give etcd://USER@HOST:PORT?password_file=FILE");
    else
        error_set(self->error, ERROR_TRANSIENT, "%s", call->status_text);
    return ETCD_FAILED;
}

/* The call is left for the caller to look at, and to finish. */
static enum etcd_answer ask_once(struct etcd_client *self, struct question question, struct grpc_call *call,
                                 void **answer)
{
    struct grpc *connection = &self->connection;
    int64_t patience_ns = question.size_max != 0 ? PAGE_PATIENCE_NS : CALL_PATIENCE_NS;
    grpc_start(connection, call, question.path, self->token, question.request, false);
    for (;;) {
        if (!grpc_exchange(connection))
            return ETCD_FAILED;
        if (grpc_next_length(call) > (question.size_max != 0 ? question.size_max : ANSWER_SIZE_MAX))
            return ETCD_TOO_LARGE;
        if (call->ended)
            break;
        if (!grpc_has_message(call))
            grpc_ask_for_more(connection, call);
        if (!etcd_socket_wait(&connection->socket, grpc_events(connection), call->heard_ns + patience_ns))
            return ETCD_FAILED;
    }
    if (call->status != GRPC_OK)
        return explain_refusal(self, call);
    if (grpc_has_message(call) && (*answer = grpc_take(call, question.answer_type)) != NULL)
        return ETCD_OK;
    error_set(self->error, ERROR_TRANSIENT, "its answer is malformed");
    return ETCD_FAILED;
}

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
    return etcd_client_blame(self);
}

static bool log_in(struct etcd_client *self)
{
    secret_free(self->token);
    self->token = NULL;
    if (self->address.user == NULL)
        return true;
    Etcd__AuthenticateRequest request = ETCD__AUTHENTICATE_REQUEST__INIT;
    request.name = self->address.user;
    request.password = self->address.password;
    struct question question = {"/etcdserverpb.Auth/Authenticate", &request.base,
                                &etcd__authenticate_response__descriptor, 0};
    struct grpc_call call;
    void *answer = NULL;
    ask_once(self, question, &call, &answer);
    if (answer != NULL)
        self->token = text_copy(((Etcd__AuthenticateResponse *)answer)->token);
    else if (says(&call, "authentication is not enabled"))
        self->error->kind = ERROR_NONE;
    else if (self->error->kind == ERROR_NONE)
        error_set(self->error, ERROR_TRANSIENT, "it gives no token: %s", call.status_text);
    grpc_message_free(answer);
    grpc_finish(&self->connection, &call);
    return self->error->kind == ERROR_NONE;
}

/* A token expires, goes stale when any user or role changes, and is first needed when authentication is
 * turned on. */
static enum etcd_answer ask(struct etcd_client *self, struct question question, void **answer)
{
    for (unsigned logins = 0;; logins++) {
        struct grpc_call call;
        enum etcd_answer outcome = ask_once(self, question, &call, answer);
        bool needs_token = call.status == GRPC_UNAUTHENTICATED || says(&call, "invalid auth token") ||
                           says(&call, "auth store is old") || says(&call, "user name is empty");
        grpc_finish(&self->connection, &call);
        if (!needs_token || self->address.user == NULL || logins == LOGINS_PER_CALL)
            return outcome;
        self->error->kind = ERROR_NONE;
        if (!log_in(self))
            return ETCD_FAILED;
    }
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
    enum etcd_answer outcome = ask(
        self, (struct question){RANGE_PATH, &request.base, &etcd__range_response__descriptor, 0}, &answer);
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
        ask(self, (struct question){RANGE_PATH, &request->base, &etcd__range_response__descriptor, size_max},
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
    enum etcd_answer answer = ask(self,
                                  (struct question){"/etcdserverpb.Maintenance/Status", &request.base,
                                                    &etcd__status_response__descriptor, 0},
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
    struct buffer *end = &self->range_end;
    buffer_assign(&self->first_key, buffer_slice(&self->address.prefix));
    buffer_assign(end, buffer_slice(&self->address.prefix));
    while (end->length > 0 && ++end->data[end->length - 1] == 0)
        end->length--;
    if (end->length == 0)
        buffer_append_byte(end, 0);
    if (self->first_key.length == 0)
        buffer_append_byte(&self->first_key, 0);
}

bool etcd_client_init(struct etcd_client *self, const char *url, struct source_host *host,
                      struct error *error)
{
    *self = (struct etcd_client){.host = host, .error = error};
    if (!etcd_address_parse(&self->address, url, error))
        return false;
    make_range(self);
    return etcd_address_complete(&self->address, error);
}

static bool try_member(struct etcd_client *self, const struct etcd_member *member, struct etcd_moment *now)
{
    grpc_close(&self->connection);
    self->error->kind = ERROR_NONE;
    if (!grpc_open(&self->connection, &self->address, member, self->host, self->error) || !log_in(self))
        return etcd_client_blame(self);
    return etcd_client_now(self, now);
}

bool etcd_client_connect(struct etcd_client *self, struct etcd_moment *now)
{
    struct buffer faults = {0};
    bool may_mend = false;
    VECTOR_EACH (member, self->address.members) {
        /* A refusal of the user is the whole cluster's, unlike one member's bad certificate. */
        if (try_member(self, member, now) ||
            (self->error->kind == ERROR_FATAL && self->connection.was_greeted)) {
            buffer_free(&faults);
            return self->error->kind == ERROR_NONE;
        }
        may_mend |= self->error->kind == ERROR_TRANSIENT;
        buffer_printf(&faults, "%s%s", faults.length > 0 ? "\n" : "", self->error->text);
        if (!self->host->keep_waiting(self->host))
            break;
    }
    error_set(self->error, may_mend ? ERROR_TRANSIENT : ERROR_FATAL, "%s%s", buffer_text(&faults),
              may_mend
                  ? "\nno member of etcd can be read; see that a majority runs, and that the URL names one"
                  : "");
    buffer_free(&faults);
    return false;
}

void etcd_client_close(struct etcd_client *self)
{
    grpc_close(&self->connection);
    secret_free(self->token);
    buffer_free(&self->first_key);
    buffer_free(&self->range_end);
    etcd_address_free(&self->address);
}
