#include "drivers/etcd/connection.h"

#include "frontier/base/timestamp.h"

#define PAGE_PATIENCE_NS (120 * SECOND)
#define ANSWER_SIZE_MAX MIB
#define LOGINS_PER_CALL 3

bool etcd_blame(struct etcd_connection *self)
{
    return error_set(self->error, self->error->kind, "etcd at %s: %s", self->grpc.authority,
                     self->error->text);
}

static bool says(const struct grpc_call *call, const char *words)
{
    return call->ended && call->status != GRPC_OK && strstr(call->status_text, words) != NULL;
}

static enum etcd_answer explain_refusal(struct etcd_connection *self, const struct grpc_call *call)
{
    if (says(call, "has been compacted"))
        return ETCD_COMPACTED;
    if (says(call, "future revision"))
        return ETCD_FUTURE_REVISION;
    if (says(call, "permission denied"))
        return ETCD_DENIED;
    if (says(call, "authentication failed"))
        error_set(
            self->error, ERROR_FATAL,
            "it refuses the user or the password; give the right ones, the password as password_file=FILE");
    else if (says(call, "user name is empty"))
        error_set(self->error, ERROR_FATAL, "it wants a user; give user=NAME and password_file=FILE");
    else
        error_set(self->error, ERROR_TRANSIENT, "%s", call->status_text);
    return ETCD_FAILED;
}

/* The call is left for the caller to look at, and to finish. */
static enum etcd_answer ask_once(struct etcd_connection *self, struct etcd_question question,
                                 struct grpc_call *call, void **answer)
{
    struct grpc *connection = &self->grpc;
    int64_t patience_ns = question.is_quick ? self->waiter.patience_ns : PAGE_PATIENCE_NS;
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

static bool log_in(struct etcd_connection *self)
{
    secret_free(self->token);
    self->token = NULL;
    if (self->address->user == NULL)
        return true;
    Etcd__AuthenticateRequest request = ETCD__AUTHENTICATE_REQUEST__INIT;
    request.name = self->address->user;
    request.password = self->address->password;
    struct etcd_question question = {"/etcdserverpb.Auth/Authenticate", &request.base,
                                     &etcd__authenticate_response__descriptor, 0, true};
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
    grpc_finish(&self->grpc, &call);
    return self->error->kind == ERROR_NONE;
}

/* A token expires, goes stale when any user or role changes, and is first needed when authentication is
 * turned on. */
enum etcd_answer etcd_ask(struct etcd_connection *self, struct etcd_question question, void **answer)
{
    for (unsigned logins = 0;; logins++) {
        struct grpc_call call;
        enum etcd_answer outcome = ask_once(self, question, &call, answer);
        bool needs_token = call.status == GRPC_UNAUTHENTICATED || says(&call, "invalid auth token") ||
                           says(&call, "auth store is old") || says(&call, "user name is empty");
        grpc_finish(&self->grpc, &call);
        if (!needs_token || self->address->user == NULL || logins == LOGINS_PER_CALL)
            return outcome;
        self->error->kind = ERROR_NONE;
        if (!log_in(self))
            return ETCD_FAILED;
    }
}

static bool try_member(struct etcd_connection *self, size_t index, etcd_greeting *greet, void *context)
{
    grpc_close(&self->grpc);
    self->error->kind = ERROR_NONE;
    if (!grpc_open(&self->grpc, self->address, &self->address->members.items[index], self->waiter,
                   self->error) ||
        !log_in(self))
        return etcd_blame(self);
    return greet(context);
}

bool etcd_connect(struct etcd_connection *self, etcd_greeting *greet, void *context)
{
    struct buffer faults = {0};
    bool may_mend = false;
    size_t count = self->address->members.count;
    for (size_t tries = 0; tries < count; tries++) {
        /* A refusal of the user is the whole cluster's, unlike one member's bad certificate. */
        if (try_member(self, self->next_member++ % count, greet, context) ||
            (self->error->kind == ERROR_FATAL && self->grpc.was_greeted)) {
            buffer_free(&faults);
            return self->error->kind == ERROR_NONE;
        }
        may_mend |= self->error->kind == ERROR_TRANSIENT;
        buffer_printf(&faults, "%s%s", faults.length > 0 ? "\n" : "", self->error->text);
        if (!self->waiter.keeps_waiting(self->waiter.context))
            break;
    }
    error_set(
        self->error, may_mend ? ERROR_TRANSIENT : ERROR_FATAL, "%s%s", buffer_text(&faults),
        may_mend ? "\nno member of etcd can be read; see that a majority runs, and that one of those is named"
                 : "");
    buffer_free(&faults);
    return false;
}

void etcd_disconnect(struct etcd_connection *self)
{
    grpc_close(&self->grpc);
    secret_free(self->token);
    self->token = NULL;
}

struct buffer etcd_range_end(struct slice prefix)
{
    struct buffer end = {0};
    buffer_assign(&end, prefix);
    while (end.length > 0 && ++end.data[end.length - 1] == 0)
        end.length--;
    if (end.length == 0)
        buffer_append_byte(&end, 0);
    return end;
}
