#include "control/cluster/service/peer_call.h"

#include <arpa/inet.h>
#include <errno.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "drivers/net/port/tcp.h"

#define REACH_PATIENCE_NS (1500 * MILLISECOND)
#define READ_SIZE (64 * KIB)

static void fail(struct peer_call *self, const char *fault)
{
    self->outcome = self->sent == self->output.length && self->is_secure ? PEER_SILENT : PEER_UNREACHED;
    self->fault = fault;
}

static int connect_to(const char *peer)
{
    struct endpoint endpoint = {0};
    struct in_addr address = {0};
    char *host = host_and_port_parse(peer, &endpoint.port);
    bool is_sound = host != NULL && inet_pton(AF_INET, host, &address) == 1;
    free(host);
    endpoint.address = ntohl(address.s_addr);
    return is_sound ? tcp_connect(&endpoint) : -EINVAL;
}

struct peer_call peer_call_start(const char *peer, const struct tls_key *key, const json_t *request,
                                 int64_t now_ns, int64_t patience_ns)
{
    struct peer_call self = {.events = POLLOUT,
                             .reach_by_ns = now_ns + LESSER(patience_ns, REACH_PATIENCE_NS),
                             .answer_by_ns = now_ns + patience_ns};
    int descriptor = connect_to(peer);
    if (descriptor < 0) {
        fail(&self, strerror(-descriptor));
        return self;
    }
    self.channel = tls_client(descriptor, key);
    json_t *sent = json_copy((json_t *)request);
    json_object_update_new(sent, json_pack("{si sb}", "version", CONTROL_VERSION, FORWARDED_FIELD, true));
    append_json_line(&self.output, sent);
    return self;
}

void peer_call_free(struct peer_call *self)
{
    if (self->channel != NULL)
        self->channel->destroy(self->channel);
    json_decref(self->answer);
    buffer_free(&self->output);
    buffer_free(&self->input);
    *self = (struct peer_call){0};
}

static void open_channel(struct peer_call *self)
{
    int descriptor = self->channel->descriptor;
    if (!self->is_connected && poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, 0) <= 0)
        return;
    int result = self->is_connected ? 0 : tcp_connect_result(descriptor);
    self->is_connected = true;
    enum tls_progress progress = result == 0 ? tls_handshake(self->channel) : TLS_CUT_OFF;
    self->is_secure = progress == TLS_ESTABLISHED;
    self->events = progress == TLS_WANTS_INPUT ? POLLIN : POLLOUT;
    if (progress == TLS_REFUSED || progress == TLS_CUT_OFF)
        fail(self, result != 0 ? strerror(-result) : "it refuses the cluster's key");
}

static void exchange(struct peer_call *self)
{
    struct channel *channel = self->channel;
    struct buffer *input = &self->input;
    ssize_t moved = 1;
    while (self->sent < self->output.length &&
           (moved = channel->write(channel, self->output.data + self->sent,
                                   self->output.length - self->sent)) > 0)
        self->sent += (size_t)moved;
    self->events = self->sent < self->output.length ? POLLOUT : POLLIN;
    while (moved > 0 && (moved = channel->read(channel, buffer_reserve(input, READ_SIZE), READ_SIZE)) > 0)
        input->length += (size_t)moved;
    bool is_whole = input->length > 0 && input->data[input->length - 1] == '\n';
    if (is_whole && (self->answer = json_loadb((const char *)input->data, input->length, 0, NULL)) != NULL)
        self->outcome = PEER_ANSWERED;
    else if (is_whole || moved < 0)
        fail(self, "it closed the connection");
}

enum peer_outcome peer_call_poll(struct peer_call *self, int64_t now_ns)
{
    if (self->outcome == PEER_PENDING && !self->is_secure)
        open_channel(self);
    if (self->outcome == PEER_PENDING && self->is_secure)
        exchange(self);
    if (self->outcome == PEER_PENDING && now_ns >= (self->is_secure ? self->answer_by_ns : self->reach_by_ns))
        fail(self, "it does not answer");
    return self->outcome;
}

void peer_call_prepare_sleep(const struct peer_call *self, struct wait_set *set)
{
    if (self->outcome == PEER_PENDING && self->channel != NULL)
        wait_set_add(set, self->channel->descriptor, self->events);
}

json_t *peer_call_result(const struct peer_call *self, struct error *error)
{
    json_t *result = json_object_get(self->answer, "result");
    if (result == NULL)
        error_set(error, strcmp(field_text(self->answer, "kind"), "usage") == 0 ? ERROR_USAGE : ERROR_FATAL,
                  "%s", field_text(self->answer, "error"));
    return result;
}
