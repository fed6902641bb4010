#include "control/relays/holders.h"

#include <sys/socket.h>

#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

/* A living relay that has lost its links is back sooner than this. */
#define ABSENCE_MAX_NS (5 * SECOND)
#define FENCED_MAX 64
#define LATELY_SECONDS 5

static ssize_t held_read(struct channel *channel, void *data, size_t capacity)
{
    const struct held_link *self = (struct held_link *)channel;
    if (self->holder == NULL)
        return -1;
    ssize_t length = self->inner->read(self->inner, data, capacity);
    if (length > 0)
        self->holder->silent_seconds = 0;
    return length;
}

static ssize_t held_write(struct channel *channel, const void *data, size_t length)
{
    const struct held_link *self = (struct held_link *)channel;
    return self->holder != NULL ? self->inner->write(self->inner, data, length) : -1;
}

static void held_export_secret(struct channel *channel, uint32_t session, uint8_t secret[SESSION_SECRET_SIZE])
{
    struct channel *inner = ((struct held_link *)channel)->inner;
    inner->export_secret(inner, session, secret);
}

static void held_destroy(struct channel *channel)
{
    struct held_link *self = (struct held_link *)channel;
    struct holder *holder = self->holder;
    for (size_t index = holder != NULL ? holder->links.count : 0; index-- > 0;)
        if (holder->links.items[index] == self)
            VECTOR_REMOVE(holder->links, index);
    self->inner->destroy(self->inner);
    free(self);
}

void holder_drop_spare(struct holder *self)
{
    if (self->spare != NULL)
        held_destroy(&self->spare->channel);
    self->spare = NULL;
}

void holder_check_spare(struct holder *self)
{
    uint8_t byte = 0;
    if (self->spare != NULL && held_read(&self->spare->channel, &byte, 1) != 0)
        holder_drop_spare(self);
}

struct channel *holder_take_spare(struct holder *self)
{
    if (self == NULL || self->spare == NULL)
        return NULL;
    struct channel *channel = &self->spare->channel;
    self->spare = NULL;
    return channel;
}

void holder_add_spare(struct holder *self, struct channel *channel)
{
    holder_drop_spare(self);
    self->spare = NEW(struct held_link);
    *self->spare = (struct held_link){
        {held_read, held_write, held_destroy, channel->descriptor, held_export_secret}, channel, self};
    *VECTOR_PUSH(self->links) = self->spare;
}

/* The shutdown wakes the feed that has the link, which then fences its session. */
static void break_links(struct holder *self)
{
    holder_drop_spare(self);
    VECTOR_EACH (link, self->links) {
        (*link)->holder = NULL;
        shutdown((*link)->channel.descriptor, SHUT_RDWR);
    }
    VECTOR_FREE(self->links);
}

static void remove_holder(struct holders *self, size_t index)
{
    struct holder *holder = self->items[index];
    break_links(holder);
    VECTOR_FREE(holder->fenced);
    free(holder->source);
    free(holder);
    VECTOR_REMOVE(*self, index);
}

void holders_free(struct holders *self)
{
    while (self->count > 0)
        remove_holder(self, self->count - 1);
    VECTOR_FREE(*self);
}

/* Where its holder is, or would be. */
static size_t place_of(const struct holders *self, const char *source)
{
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(self->items[middle]->source, source) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct holder *holders_find(const struct holders *self, const char *source)
{
    size_t place = place_of(self, source);
    return place < self->count && strcmp(self->items[place]->source, source) == 0 ? self->items[place] : NULL;
}

static struct holder *add_holder(struct holders *self, const char *source)
{
    size_t place = place_of(self, source);
    (void)VECTOR_PUSH(*self);
    memmove(&self->items[place + 1], &self->items[place], (self->count - 1 - place) * VECTOR_ITEM(*self));
    struct holder *holder = self->items[place] = NEW(struct holder);
    holder->source = text_copy(source);
    return holder;
}

void holders_note_living(struct holders *self, int64_t now_ns)
{
    for (size_t index = self->count; index-- > 0;) {
        struct holder *holder = self->items[index];
        if (holder->links.count > 0) {
            holder->last_seen_ns = now_ns;
            holder->silent_seconds++;
        } else if (now_ns - holder->last_seen_ns > ABSENCE_MAX_NS) {
            log_warning("source %s: its relay is gone", holder->source);
            remove_holder(self, index);
        }
    }
}

void holders_dismiss(struct holders *self, const char *source)
{
    struct holder *holder = holders_find(self, source);
    if (holder != NULL && holder->silent_seconds >= LATELY_SECONDS)
        break_links(holder);
}

void holders_revoke(struct holders *self, const struct relay_key *key)
{
    for (size_t index = self->count; index-- > 0;)
        if (memcmp(self->items[index]->key_identity, key->tls.identity, TLS_IDENTITY_SIZE) == 0)
            remove_holder(self, index);
}

/* A start is known only to within a claim's delay, so who lost once is remembered. */
static bool is_fenced(const struct holder *self, uint64_t instance)
{
    VECTOR_EACH (fenced, self->fenced)
        if (*fenced == instance)
            return true;
    return false;
}

static void fence(struct holder *self, uint64_t instance)
{
    if (self->fenced.count == FENCED_MAX)
        VECTOR_REMOVE(self->fenced, 0);
    *VECTOR_PUSH(self->fenced) = instance;
}

struct holder *holders_judge(struct holders *self, const struct claim *claim, const struct relay_key *key,
                             const struct endpoint *peer, int64_t now_ns)
{
    struct holder *holder = holders_find(self, claim->source);
    int64_t started_ns = now_ns - claim->age_ns;
    if (holder == NULL) {
        holder = add_holder(self, claim->source);
    } else if (holder->instance == claim->instance &&
               memcmp(holder->key_identity, key->tls.identity, TLS_IDENTITY_SIZE) == 0) {
        holder->last_seen_ns = now_ns;
        return holder;
    } else if (is_fenced(holder, claim->instance)) {
        return holder;
    } else if (started_ns < holder->started_ns) {
        fence(holder, claim->instance);
        return holder;
    } else {
        if (holder->links.count > 0)
            log_warning("source %s: a newer relay claims it, so the older is fenced", holder->source);
        fence(holder, holder->instance);
        break_links(holder);
    }
    holder->instance = claim->instance;
    holder->started_ns = started_ns;
    holder->last_seen_ns = now_ns;
    holder->peer = *peer;
    holder->key_name = key->name;
    memcpy(holder->key_identity, key->tls.identity, TLS_IDENTITY_SIZE);
    char place[ENDPOINT_TEXT_SIZE];
    log_info("source %s: its relay connected from %s with key %s", holder->source,
             endpoint_format(peer, place), key->name);
    return holder;
}
