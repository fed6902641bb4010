#include "dataplane/wire/path.h"

#define LOSSES_BEFORE_SHRINKING 6
#define LOSSES_BEFORE_GIVING_UP 60
#define REGROW_AFTER_NS (600 * SECOND)
#define FIRST_ANSWER_PATIENCE_NS (5 * SECOND)
#define ANSWER_PATIENCE_NS (15 * SECOND)
#define UNANSWERED_MIN 6 /* a relay that was itself held up has not tried enough */

/* Ethernet, most tunnels, nearly all tunnels, and what every IPv4 host must take. */
static const size_t fallback_mtus[] = {1500, 1400, 1280, 576};

void path_init(struct path *self, size_t datagram_max)
{
    *self = (struct path){.datagram_max = datagram_max, .datagram_size = datagram_max};
}

void path_on_sent(struct path *self, int64_t now_ns)
{
    if (self->unanswered++ == 0)
        self->first_unanswered_ns = now_ns;
    self->last_unanswered_ns = now_ns;
}

void path_on_answer(struct path *self)
{
    self->ever_answered = true;
    self->unanswered = 0;
}

void path_on_progress(struct path *self, int64_t now_ns)
{
    self->head_losses = 0;
    if (now_ns - self->shrunk_ns > REGROW_AFTER_NS)
        self->datagram_size = self->datagram_max;
}

void path_on_head_lost(struct path *self, size_t datagram_size, int64_t sent_ns, int64_t now_ns)
{
    /* All the copies that one outage swallowed count once. */
    if (self->head_losses > 0 && sent_ns < self->head_lost_ns)
        return;
    self->head_lost_ns = now_ns;
    if (++self->head_losses < LOSSES_BEFORE_SHRINKING)
        return;
    for (size_t index = 0; index < COUNT_OF(fallback_mtus); index++) {
        size_t smaller = fallback_mtus[index] - IP_UDP_HEADERS_SIZE;
        if (smaller < LESSER(datagram_size, self->datagram_size)) {
            self->datagram_size = smaller;
            self->shrunk_ns = now_ns;
            self->head_losses = 0;
            return;
        }
    }
}

bool path_check(const struct path *self, const struct endpoint *peer, struct error *error)
{
    char place[ENDPOINT_TEXT_SIZE];
    int64_t patience_ns = self->ever_answered ? ANSWER_PATIENCE_NS : FIRST_ANSWER_PATIENCE_NS;
    if (self->unanswered >= UNANSWERED_MIN &&
        self->last_unanswered_ns - self->first_unanswered_ns >= patience_ns)
        return error_set(error, ERROR_TRANSIENT,
                         "UDP packets from the relay to %s got no answer for %d s; check the route, and let "
                         "UDP to that port and its replies through every firewall on the way",
                         endpoint_format(peer, place), (int)(patience_ns / SECOND));
    if (self->head_losses >= LOSSES_BEFORE_GIVING_UP)
        return error_set(
            error, ERROR_TRANSIENT,
            "the path from the relay to %s passes only the smallest UDP packets; raise its MTU to "
            "at least %zu",
            endpoint_format(peer, place), fallback_mtus[COUNT_OF(fallback_mtus) - 1]);
    return true;
}
