#include "tools/relay/dialer.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "dataplane/wire/message.h"
#include "drivers/net/port/tcp.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define CONNECT_PATIENCE_NS (4 * SECOND)
#define ANSWER_PATIENCE_NS (15 * SECOND)

bool dialer_pause(const struct dialer *self, int64_t duration_ns)
{
    return poll(&(struct pollfd){.fd = self->stopping, .events = POLLIN}, 1,
                (int)(duration_ns / MILLISECOND)) <= 0;
}

static bool unreachable(const struct dialer *self, const char *why, struct error *error)
{
    return error_set(
        error, ERROR_TRANSIENT,
        "cannot reach the appliance at %s:%u: %s; check that it runs, its `listen` setting, and the firewall",
        self->host, self->port, why);
}

static bool await(const struct dialer *self, int descriptor, short events, int64_t deadline_ns,
                  struct error *error)
{
    struct pollfd set[] = {{.fd = descriptor, .events = events}, {.fd = self->stopping, .events = POLLIN}};
    int64_t left_ns = deadline_ns - clock_steady_ns();
    int ready =
        poll(set, COUNT_OF(set), deadline_ns == NEVER ? -1 : (int)(GREATER(left_ns, 0) / MILLISECOND));
    return (ready != 0 && set[1].revents == 0) || unreachable(self, "it does not answer", error);
}

static int connect_socket(const struct dialer *self, struct endpoint *peer, struct error *error)
{
    const char *why = host_resolve(self->host, &peer->address);
    if (why != NULL) {
        unreachable(self, why, error);
        return -1;
    }
    int descriptor = tcp_connect(peer);
    int result = descriptor;
    if (descriptor >= 0) {
        bool answered = await(self, descriptor, POLLOUT, clock_steady_ns() + CONNECT_PATIENCE_NS, error);
        result = tcp_connect_result(descriptor);
        if (answered && result == 0)
            return descriptor;
        close(descriptor);
    }
    if (result < 0)
        unreachable(self, strerror(-result), error);
    return -1;
}

static bool shake_hands(const struct dialer *self, struct channel *channel, int64_t deadline_ns,
                        struct error *error)
{
    for (enum tls_progress progress; (progress = tls_handshake(channel)) != TLS_ESTABLISHED;) {
        if (progress == TLS_CUT_OFF)
            return unreachable(self, "it closed the connection", error);
        /* Not fatal, since nothing proves that the refusal is the appliance's. */
        if (progress == TLS_REFUSED)
            return error_set(error, ERROR_TRANSIENT,
                             "%s:%u refused the key: it is wrong, revoked, or for another appliance; check "
                             "that this is the port of `listen`, or make a key with `tidemark key create`",
                             self->host, self->port);
        if (!await(self, channel->descriptor, progress == TLS_WANTS_INPUT ? POLLIN : POLLOUT, deadline_ns,
                   error))
            return false;
    }
    return true;
}

static bool await_answer(const struct dialer *self, struct channel *channel, enum verdict wanted,
                         int64_t deadline_ns, struct answer *answer, struct error *error)
{
    struct greeting greeting = {0};
    enum greeting_state state;
    while ((state = answer_receive(channel, &greeting, answer)) == GREETING_PARTIAL)
        if (!await(self, channel->descriptor, POLLIN, deadline_ns, error))
            return false;
    if (state == GREETING_CUT_OFF)
        return error_set(error, ERROR_TRANSIENT, "the link to the appliance broke");
    if (state == GREETING_WHOLE &&
        (answer->verdict == wanted || (wanted == VERDICT_TAKEN && answer->verdict == VERDICT_NODES)))
        return true;
    if (state == GREETING_WHOLE && answer->verdict == VERDICT_FOREIGN_SOURCE)
        return error_set(
            error, ERROR_FATAL,
            "the key may not claim this source; check the name, or make a key for it with `tidemark key "
            "create NAME --source SOURCE`");
    char place[ENDPOINT_TEXT_SIZE];
    if (state == GREETING_WHOLE && answer->verdict == VERDICT_FENCED)
        return error_set(
            error, ERROR_TRANSIENT,
            "fenced, because a newer relay holds it, from %s; this one stands by until that one is gone",
            endpoint_format(&answer->endpoint, place));
    return error_set(error, ERROR_TRANSIENT,
                     "the appliance speaks another version of the protocol; upgrade the appliance first, and "
                     "then its relays");
}

static bool hang_up(struct spare_link *link)
{
    link->channel->destroy(link->channel);
    link->channel = NULL;
    return false;
}

bool dialer_claim(const struct dialer *self, const char *source, struct spare_link *link, struct error *error)
{
    struct endpoint peer = {.port = self->port};
    int descriptor = connect_socket(self, &peer, error);
    if (descriptor < 0)
        return false;
    link->channel = tls_client(descriptor, &self->identity->key);
    int64_t deadline_ns = clock_steady_ns() + ANSWER_PATIENCE_NS;
    if (!shake_hands(self, link->channel, deadline_ns, error))
        return hang_up(link);
    struct claim claim = {.version = LINK_VERSION,
                          .instance = self->identity->instance,
                          .age_ns = clock_steady_ns() - self->identity->started_ns};
    snprintf(claim.source, sizeof claim.source, "%s", source);
    claim_send(link->channel, &claim); /* if it fails, so does the read */
    struct answer answer;
    if (!await_answer(self, link->channel, VERDICT_ACCEPTED, deadline_ns, &answer, error))
        return hang_up(link);
    link->data = answer.endpoint;
    if (link->data.address == 0)
        link->data.address = peer.address;
    link->datagram_max = answer.datagram_max;
    link->version = answer.version;
    return true;
}

static char *read_nodes(const struct dialer *self, struct channel *channel, size_t length,
                        struct error *error)
{
    int64_t deadline_ns = clock_steady_ns() + ANSWER_PATIENCE_NS;
    char *nodes = memory_zeroed(length + 1, 1);
    for (size_t taken = 0; taken < length;) {
        ssize_t more = channel->read(channel, nodes + taken, length - taken);
        if (more < 0 ? !unreachable(self, "it closed the connection", error)
                     : more == 0 && !await(self, channel->descriptor, POLLIN, deadline_ns, error)) {
            free(nodes);
            return NULL;
        }
        taken += (size_t)more;
    }
    return nodes;
}

bool dialer_await_feed(const struct dialer *self, struct spare_link *link, char **nodes, struct error *error)
{
    struct answer answer;
    *nodes = NULL;
    return (await_answer(self, link->channel, VERDICT_TAKEN, NEVER, &answer, error) &&
            (answer.verdict == VERDICT_TAKEN ||
             (*nodes = read_nodes(self, link->channel, answer.datagram_max, error)) != NULL)) ||
           hang_up(link);
}
