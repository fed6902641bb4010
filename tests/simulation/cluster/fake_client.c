#include "tests/simulation/cluster/fake_client.h"

#define RETRY_DELAY_NS (200 * MILLISECOND)
#define CALLS_PER_LEASE 4

static void enter(struct fake_client *self, enum client_state state, int64_t due_ns)
{
    self->state = state;
    self->due_ns = due_ns;
}

static int64_t arrival(const struct fake_client *self)
{
    return world.now_ns + (strikes(FAULT_ETCD_SLOW) ? draw_scaled(MILLISECOND, self->patience_ns)
                                                    : draw_between(1, self->latency_ns));
}

static void send_errand(struct etcd_port *port, struct etcd_errand *errand)
{
    struct fake_client *self = (struct fake_client *)port;
    REQUIRE(self->errand == NULL && self->state <= CLIENT_WATCHING, "node %s sends two errands at once",
            self->node);
    /* A process that is killed within a turn still runs to the turn's end, but nobody hears of it. */
    if (self->sender->dead) {
        etcd_errand_destroy(errand);
        return;
    }
    self->errand = errand;
    if (self->state == CLIENT_WATCHING)
        enter(self, CLIENT_SENDING, arrival(self));
}

static struct etcd_news *receive_news(struct etcd_port *port)
{
    return (struct etcd_news *)mailbox_take(&((struct fake_client *)port)->news);
}

void fake_client_init(struct fake_client *self, struct fake_etcd *etcd, const char *node,
                      const struct storage *sender, int64_t lease_ns)
{
    *self = (struct fake_client){.port = {send_errand, receive_news},
                                 .etcd = etcd,
                                 .node = node,
                                 .sender = sender,
                                 .patience_ns = lease_ns / CALLS_PER_LEASE,
                                 .latency_ns = draw_scaled(100 * MICROSECOND, 20 * MILLISECOND),
                                 .cut_until_ns = self->cut_until_ns,
                                 .watch_due_ns = NEVER};
    enter(self, CLIENT_AWAY, arrival(self));
}

static void drop_errand(struct fake_client *self, bool arrives_late)
{
    if (arrives_late)
        fake_etcd_run_late(self->etcd, self->errand, self->node);
    else
        etcd_errand_destroy(self->errand);
    self->errand = NULL;
}

static bool is_connected(const struct fake_client *self)
{
    return self->state != CLIENT_AWAY && self->restores == self->etcd->restores;
}

void fake_client_free(struct fake_client *self)
{
    if (self->errand != NULL)
        drop_errand(self, is_connected(self) && world.rates[FAULT_ETCD_REQUEST_LATE] > 0);
    for (struct etcd_news *news; (news = receive_news(&self->port)) != NULL;)
        etcd_news_destroy(news);
}

static void tell(struct fake_client *self, struct etcd_news news)
{
    struct etcd_news *letter = NEW(struct etcd_news);
    *letter = news;
    mailbox_post(&self->news, &letter->letter);
}

static int64_t reachable_ns(const struct fake_client *self)
{
    return GREATER(self->cut_until_ns, self->etcd->no_quorum_until_ns);
}

static void go_away(struct fake_client *self)
{
    if (self->state == CLIENT_AWAITING)
        tell(self, (struct etcd_news){.kind = NEWS_UNKNOWN});
    tell(self, (struct etcd_news){.kind = NEWS_AWAY, .cause = text_copy("etcd does not answer")});
    if (self->errand != NULL) {
        tell(self, (struct etcd_news){.kind = NEWS_UNKNOWN});
        drop_errand(self, false);
    }
    self->watch_due_ns = NEVER;
    enter(self, CLIENT_AWAY, self->state == CLIENT_AWAY ? world.now_ns + RETRY_DELAY_NS : arrival(self));
}

static void connect_again(struct fake_client *self)
{
    if (world.now_ns < reachable_ns(self)) {
        go_away(self);
        return;
    }
    self->restores = self->etcd->restores;
    self->revision = self->etcd->contents.revision;
    tell(self, (struct etcd_news){.kind = NEWS_SNAPSHOT, .pairs = fake_etcd_read(self->etcd)});
    enter(self, self->errand != NULL ? CLIENT_SENDING : CLIENT_WATCHING,
          self->errand != NULL ? arrival(self) : NEVER);
}

static void tell_changes(struct fake_client *self, int64_t through)
{
    if (through <= self->revision)
        return;
    tell(self, (struct etcd_news){.kind = NEWS_CHANGES,
                                  .pairs = fake_etcd_changes(self->etcd, self->revision, through)});
    self->revision = through;
}

void fake_client_note_changes(struct fake_client *self)
{
    if (self->state != CLIENT_AWAY && self->watch_due_ns == NEVER)
        self->watch_due_ns =
            strikes(FAULT_ETCD_SLOW) ? world.now_ns + draw_scaled(MILLISECOND, 2 * SECOND) : arrival(self);
}

static void watch(struct fake_client *self)
{
    int64_t newest = self->etcd->contents.revision;
    self->watch_due_ns = NEVER;
    tell_changes(self, one_in(2) ? newest : LESSER(self->revision + 1, newest));
    if (self->revision < newest)
        fake_client_note_changes(self);
}

static void deliver_errand(struct fake_client *self)
{
    bool is_cut_off = world.now_ns < reachable_ns(self);
    bool is_late = is_cut_off ? one_in(4) : strikes(FAULT_ETCD_REQUEST_LATE);
    bool arrives = !is_cut_off && !is_late && !strikes(FAULT_ETCD_REQUEST_LOST);
    if (arrives)
        self->outcome = fake_etcd_run(self->etcd, self->errand, self->node);
    bool is_answered = arrives && !strikes(FAULT_ETCD_ANSWER_LOST);
    if (!is_answered)
        self->outcome.kind = NEWS_UNKNOWN;
    drop_errand(self, is_late);
    enter(self, CLIENT_AWAITING, is_answered ? arrival(self) : world.now_ns + self->patience_ns);
}

static void take_answer(struct fake_client *self)
{
    if (self->outcome.kind == NEWS_UNKNOWN) {
        go_away(self);
        return;
    }
    tell_changes(self, self->outcome.revision);
    tell(self, (struct etcd_news){.kind = self->outcome.kind, .lease = self->outcome.lease});
    enter(self, CLIENT_WATCHING, NEVER);
}

int64_t fake_client_due(const struct fake_client *self)
{
    int64_t watch_ns = GREATER(self->watch_due_ns, reachable_ns(self));
    return LESSER(self->due_ns, watch_ns);
}

void fake_client_turn(struct fake_client *self)
{
    if (self->state == CLIENT_AWAY)
        connect_again(self);
    else if (!is_connected(self))
        go_away(self);
    else if (world.now_ns < self->due_ns)
        watch(self);
    else if (self->state == CLIENT_SENDING)
        deliver_errand(self);
    else
        take_answer(self);
}
