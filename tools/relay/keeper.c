#include "tools/relay/keeper.h"

#include <sys/eventfd.h>

#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define RETRY_DELAY_MIN_NS (50 * MILLISECOND)
#define RETRY_DELAY_MAX_NS (2 * SECOND)

/* Takes over the list. */
static void note_nodes(struct keeper *self, char *nodes)
{
    pthread_mutex_lock(&self->news->lock);
    self->node = bytes_hash(nodes, strcspn(nodes, ","), 0);
    free(self->news->nodes);
    self->news->nodes = nodes;
    pthread_mutex_unlock(&self->news->lock);
    eventfd_write(self->news->bell, 1);
}

static bool stands_back(const struct keeper *self)
{
    bool is_needless = false;
    pthread_mutex_lock(&self->news->lock);
    for (const struct keeper *other = self->earlier; other != NULL && self->node != 0; other = other->earlier)
        is_needless |= other->is_connected && other->node == self->node;
    pthread_mutex_unlock(&self->news->lock);
    return is_needless;
}

static bool await_feed(struct keeper *self, struct spare_link *link, struct error *error)
{
    for (char *nodes; dialer_await_feed(self->dialer, link, &nodes, error); note_nodes(self, nodes))
        if (nodes == NULL)
            return true;
    return false;
}

/* Offers link after link, until one fails. Returns whether the appliance accepted any. */
static bool offer_links(struct keeper *self, struct error *error)
{
    const char *source = self->offer->source;
    for (struct spare_link link; dialer_claim(self->dialer, source, &link, error);) {
        if (!atomic_exchange(&self->is_connected, true))
            log_info("source %s: connected to %s:%u", source, self->dialer->host, self->dialer->port);
        offer_reap(self->offer);
        if (!await_feed(self, &link, error) || !offer_serve(self->offer, &link, error))
            break;
    }
    offer_reap(self->offer);
    return atomic_exchange(&self->is_connected, false);
}

static void *keep(void *argument)
{
    struct keeper *self = argument;
    struct error error = {0};
    uint64_t last_told = 0;
    for (int64_t delay_ns = 0; error.kind != ERROR_FATAL && dialer_pause(self->dialer, delay_ns);) {
        bool tries = !stands_back(self);
        bool accepted = tries && offer_links(self, &error);
        uint64_t news = bytes_hash(error.text, strlen(error.text), 0);
        if (tries && (accepted || news != last_told) && dialer_pause(self->dialer, 0))
            log_warning("source %s: %s", self->offer->source, error.text);
        last_told = news;
        delay_ns = CLAMPED(accepted ? 0 : 2 * delay_ns, RETRY_DELAY_MIN_NS, RETRY_DELAY_MAX_NS);
        /* The sources of a restarted appliance should not all call in one instant. */
        delay_ns -= (int64_t)(random_id() % (uint64_t)(delay_ns / 4));
    }
    if (error.kind == ERROR_FATAL) {
        self->offer->is_refused = true;
        eventfd_write(self->news->bell, 1);
    }
    return NULL;
}

bool keeper_start(struct keeper *self, struct error *error)
{
    return thread_start(&self->thread, keep, self, error);
}
