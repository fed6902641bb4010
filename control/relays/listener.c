#include "control/relays/listener.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "drivers/net/port/tcp.h"
#include "drivers/system/log.h"

#define CALLERS_MAX 256
#define CALLER_PATIENCE_NS (10 * SECOND)
#define EVENTS_PER_TURN 16 /* a handshake costs a fraction of a millisecond, and feeds wait meanwhile */
#define LOG_INTERVAL_NS (10 * SECOND)

struct caller {
    struct relay_listener *listener;
    struct channel *channel;
    struct endpoint peer;
    int64_t deadline_ns;
    enum refusal failure;        /* what a failed handshake would mean */
    struct refused_caller known; /* its key and source, as far as it has got */
    uint8_t identity[TLS_IDENTITY_SIZE];
    bool is_authentic;
    bool is_peer;
    struct greeting greeting;
};

static void watch(const struct relay_listener *self, int operation, int descriptor, uint32_t events)
{
    epoll_ctl(self->events, operation, descriptor,
              &(struct epoll_event){.events = events, .data.fd = descriptor});
}

static void forget_caller(struct relay_listener *self, size_t index)
{
    struct caller *caller = self->callers.items[index];
    if (caller->channel != NULL)
        caller->channel->destroy(caller->channel);
    free(caller);
    VECTOR_REMOVE(self->callers, index);
}

static void refuse(struct relay_listener *self, size_t index, enum refusal refusal, int64_t now_ns)
{
    const struct caller *caller = self->callers.items[index];
    struct refused_caller refused = caller->known;
    refused.reason = refusal;
    refused.last_ns = now_ns;
    /* Each try comes from another port. */
    endpoint_format(&caller->peer, refused.host);
    refused.host[strcspn(refused.host, ":")] = '\0';
    refusals_add(&self->refusals, refused);
    if (now_ns >= self->quiet_until_ns[refusal]) {
        self->quiet_until_ns[refusal] = now_ns + LOG_INTERVAL_NS;
        char place[ENDPOINT_TEXT_SIZE];
        log_warning("refused a link from %s: %s", endpoint_format(&caller->peer, place),
                    refusal_name(refusal));
    }
    forget_caller(self, index);
}

static bool find_key(void *context, struct tls_key *offered)
{
    struct caller *caller = context;
    const struct peer_door *door = &caller->listener->door;
    caller->is_peer =
        door->admit != NULL && memcmp(door->key.identity, offered->identity, TLS_IDENTITY_SIZE) == 0;
    if (caller->is_peer) {
        *offered = door->key;
        return true;
    }
    const struct relay_key *key = key_store_find(&caller->listener->keys, offered->identity);
    caller->failure = key == NULL    ? REFUSED_UNKNOWN_KEY
                      : key->revoked ? REFUSED_REVOKED_KEY
                                     : REFUSED_WRONG_KEY;
    caller->known.key = key != NULL ? key->name : NULL;
    if (key == NULL || key->revoked)
        return false;
    *offered = key->tls;
    memcpy(caller->identity, key->tls.identity, TLS_IDENTITY_SIZE);
    return true;
}

static void accept_callers(struct relay_listener *self, int64_t now_ns)
{
    for (unsigned count = 0; count < EVENTS_PER_TURN; count++) {
        struct endpoint peer;
        int descriptor = tcp_accept(self->socket, &peer);
        if (descriptor == -EMFILE || descriptor == -ENFILE) {
            log_warning("cannot accept a relay's link: %s; raise `ulimit -n`", strerror(-descriptor));
            self->is_deaf = true;
            watch(self, EPOLL_CTL_MOD, self->socket, 0);
        }
        if (descriptor < 0)
            return;
        /* The oldest goes, so that idle connections cannot keep a relay out. */
        if (self->callers.count == CALLERS_MAX)
            refuse(self, 0, REFUSED_CROWDED_OUT, now_ns);
        struct caller *caller = *VECTOR_PUSH(self->callers) = NEW(struct caller);
        *caller = (struct caller){.listener = self,
                                  .channel = tls_server(descriptor, find_key, caller),
                                  .peer = peer,
                                  .deadline_ns = now_ns + CALLER_PATIENCE_NS,
                                  .failure = REFUSED_BAD_HANDSHAKE};
        watch(self, EPOLL_CTL_ADD, descriptor, EPOLLIN);
    }
}

static void tell_nodes(const struct relay_listener *self, struct holder *holder)
{
    if (self->nodes != NULL && holder->spare != NULL && holder->version >= LINK_VERSION_OF_CLUSTERS &&
        !node_list_send(&holder->spare->channel, self->nodes))
        holder_drop_spare(holder);
}

void relay_listener_set_nodes(struct relay_listener *self, const char *nodes)
{
    if (self->nodes != NULL && strcmp(self->nodes, nodes) == 0)
        return;
    free(self->nodes);
    self->nodes = text_copy(nodes);
    VECTOR_EACH (holder, self->holders)
        tell_nodes(self, *holder);
}

/* Returns REFUSALS if the claim stands. */
static enum refusal judge(struct relay_listener *self, struct caller *caller, const struct claim *claim,
                          int64_t now_ns)
{
    const struct relay_key *key = key_store_find(&self->keys, caller->identity);
    memcpy(caller->known.source, claim->source, sizeof claim->source);
    if (key->revoked)
        return REFUSED_REVOKED_KEY;
    uint8_t version = LESSER(claim->version, LINK_VERSION);
    if (!text_list_has(&key->sources, claim->source)) {
        answer_send(caller->channel, (struct answer){.verdict = VERDICT_FOREIGN_SOURCE, .version = version});
        return REFUSED_FOREIGN_SOURCE;
    }
    struct holder *holder = holders_judge(&self->holders, claim, key, &caller->peer, now_ns);
    if (holder->instance != claim->instance) {
        answer_send(caller->channel,
                    (struct answer){.verdict = VERDICT_FENCED, .endpoint = holder->peer, .version = version});
        return REFUSED_FENCED;
    }
    answer_send(caller->channel,
                (struct answer){VERDICT_ACCEPTED, self->settings.data, self->settings.datagram_max, version});
    holder->version = version;
    holder_add_spare(holder, caller->channel);
    caller->channel = NULL;
    tell_nodes(self, holder);
    return REFUSALS;
}

static void serve_caller(struct relay_listener *self, size_t index, int64_t now_ns)
{
    struct caller *caller = self->callers.items[index];
    if (!caller->is_authentic) {
        enum tls_progress progress = tls_handshake(caller->channel);
        watch(self, EPOLL_CTL_MOD, caller->channel->descriptor,
              progress == TLS_WANTS_OUTPUT ? EPOLLOUT : EPOLLIN);
        if (progress == TLS_REFUSED || progress == TLS_CUT_OFF)
            refuse(self, index, progress == TLS_REFUSED ? caller->failure : REFUSED_BAD_HANDSHAKE, now_ns);
        if (progress != TLS_ESTABLISHED)
            return;
        caller->is_authentic = true;
    }
    if (caller->is_peer) {
        watch(self, EPOLL_CTL_DEL, caller->channel->descriptor, 0);
        self->door.admit(self->door.context, caller->channel);
        caller->channel = NULL;
        forget_caller(self, index);
        return;
    }
    struct claim claim;
    enum greeting_state state = claim_receive(caller->channel, &caller->greeting, &claim);
    if (state == GREETING_PARTIAL)
        return;
    if (state == GREETING_FOREIGN)
        answer_send(caller->channel,
                    (struct answer){.verdict = VERDICT_OTHER_VERSION, .version = LINK_VERSION});
    enum refusal refusal = state == GREETING_WHOLE ? judge(self, caller, &claim, now_ns) : REFUSED_BAD_CLAIM;
    if (refusal != REFUSALS)
        refuse(self, index, refusal, now_ns);
    else
        forget_caller(self, index);
}

static void serve_descriptor(struct relay_listener *self, int descriptor, int64_t now_ns)
{
    if (descriptor == self->socket) {
        accept_callers(self, now_ns);
        return;
    }
    for (size_t index = 0; index < self->callers.count; index++)
        if (self->callers.items[index]->channel->descriptor == descriptor) {
            serve_caller(self, index, now_ns);
            return;
        }
    VECTOR_EACH (holder, self->holders)
        if ((*holder)->spare != NULL && (*holder)->spare->channel.descriptor == descriptor)
            holder_check_spare(*holder);
}

static void keep_house(struct relay_listener *self, int64_t now_ns)
{
    self->next_housekeeping_ns = now_ns + SECOND;
    while (self->callers.count > 0 && now_ns >= self->callers.items[0]->deadline_ns)
        refuse(self, 0, REFUSED_TIMED_OUT, now_ns);
    holders_note_living(&self->holders, now_ns);
    if (self->is_deaf)
        watch(self, EPOLL_CTL_MOD, self->socket, EPOLLIN);
    self->is_deaf = false;
}

unsigned relay_listener_poll(struct relay_listener *self, int64_t now_ns)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(self->events, events, EVENTS_PER_TURN, 0);
    for (int index = 0; index < count; index++)
        serve_descriptor(self, events[index].data.fd, now_ns);
    if (now_ns >= self->next_housekeeping_ns)
        keep_house(self, now_ns);
    return (unsigned)GREATER(count, 0);
}

int64_t relay_listener_prepare_sleep(const struct relay_listener *self, int64_t now_ns, struct wait_set *set)
{
    wait_set_add(set, self->events, POLLIN);
    return self->next_housekeeping_ns - now_ns;
}

static struct link *take(struct link_supply *supply, const char *source)
{
    struct relay_listener *self = (struct relay_listener *)supply;
    struct holder *holder = holders_find(&self->holders, source);
    struct channel *channel = holder_take_spare(holder);
    if (channel == NULL)
        return NULL;
    if (!answer_send(channel, (struct answer){.verdict = VERDICT_TAKEN, .version = holder->version})) {
        channel->destroy(channel);
        return NULL;
    }
    watch(self, EPOLL_CTL_DEL, channel->descriptor, 0);
    return link_join(link_create(channel, holder->version), supply->watch);
}

static unsigned version_of(struct link_supply *supply, const char *source)
{
    const struct holder *holder = holders_find(&((struct relay_listener *)supply)->holders, source);
    return holder != NULL ? holder->version : 0;
}

static void dismiss(struct link_supply *supply, const char *source)
{
    holders_dismiss(&((struct relay_listener *)supply)->holders, source);
}

struct relay_listener *relay_listener_open(struct listener_settings settings, struct error *error)
{
    struct relay_listener *self = NEW(struct relay_listener);
    *self = (struct relay_listener){.supply = {.take = take,
                                               .version_of = version_of,
                                               .dismiss = dismiss,
                                               .describe = relay_listener_describe},
                                    .settings = settings,
                                    .events = epoll_create1(EPOLL_CLOEXEC)};
    self->socket = self->events >= 0 ? tcp_listen(&settings.local) : -errno;
    if (self->socket >= 0) {
        watch(self, EPOLL_CTL_ADD, self->socket, EPOLLIN);
        return self;
    }
    char place[ENDPOINT_TEXT_SIZE];
    error_set(
        error, ERROR_FATAL,
        "cannot listen for relays on TCP %s: %s; stop what uses it, or set `listen` to an address of this "
        "host and a free port",
        endpoint_format(&settings.local, place), strerror(-self->socket));
    relay_listener_close(self);
    return NULL;
}

void relay_listener_close(struct relay_listener *self)
{
    if (self == NULL)
        return;
    while (self->callers.count > 0)
        forget_caller(self, self->callers.count - 1);
    VECTOR_FREE(self->callers);
    holders_free(&self->holders);
    key_store_free(&self->keys);
    free(self->nodes);
    if (self->socket >= 0)
        close(self->socket);
    if (self->events >= 0)
        close(self->events);
    free(self);
}
