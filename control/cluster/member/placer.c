#include "control/cluster/member/placer.h"

#include "control/api/json_fields.h"
#include "drivers/system/log.h"

#define ORDERS_MAX 32 /* in one transaction, of etcd's 128 conditions */
#define BALANCE_INTERVAL_NS SECOND
#define BALANCE_GAIN 0.9 /* the target must end up below this share of what the source has */
#define REST_NS (60 * SECOND)
#define SHUN_NS (30 * SECOND)
#define SHUN_MAX_NS (960 * SECOND)
#define SINK_CALM_NS (20 * SECOND)
#define SINK_RETRY_NS (120 * SECOND)
/* Relays connect to one node a little before another. */
#define REACH_PATIENCE_NS (3 * SECOND)

/* A node, with the feeds that it has or is about to get. */
struct seat {
    const struct roster_node *node;
    bool is_open;
    double cores;
    double load;
    double room; /* for sources */
    const json_t *reach;
};

/* One round of decisions. */
struct round {
    struct placer *placer;
    const struct roster *roster;
    VECTOR(struct seat) seats;
    VECTOR(struct seat *) places; /* by feed; NULL for a node that is no member */
    int64_t now_ns;
    struct etcd_transaction *transaction;
};

void placer_free(struct placer *self)
{
    json_decref(self->waits);
    json_decref(self->shun_lengths);
}

bool placer_is(const struct roster *roster, const char *node)
{
    VECTOR_EACH (first, roster->nodes)
        if (node_is_up(*first))
            return strcmp((*first)->name, node) == 0;
    return false;
}

static bool is_running(const struct roster_feed *feed)
{
    return feed->fault == NULL && feed->record.state == JOB_RUNNING;
}

static bool can_move(const struct roster_feed *feed)
{
    return feed->fault == NULL && record_can_move(&feed->record);
}

static double sources_of(const struct roster_feed *feed)
{
    return is_running(feed) && !job_record_leads(&feed->record) ? (double)feed->record.spec.sources.count : 0;
}

uint64_t feed_weight(const struct roster_feed *feed)
{
    return sources_of(feed) > 0 ? FEED_WEIGHT + SOURCE_WEIGHT * feed->record.spec.sources.count + feed->load
                                : 0;
}

static void place(struct round *self, size_t index, struct seat *seat)
{
    const struct roster_feed *feed = self->roster->feeds.items[index];
    struct seat *left = self->places.items[index];
    if (left != NULL) {
        left->load -= (double)feed_weight(feed);
        left->room += sources_of(feed);
    }
    seat->load += (double)feed_weight(feed);
    seat->room -= sources_of(feed);
    self->places.items[index] = seat;
}

static struct seat *seat_of(const struct round *self, const char *name)
{
    VECTOR_EACH (seat, self->seats)
        if (name != NULL && strcmp(seat->node->name, name) == 0)
            return seat;
    return NULL;
}

static void round_begin(struct round *self)
{
    VECTOR_EACH (node, self->roster->nodes)
        *VECTOR_PUSH(self->seats) = (struct seat){.node = *node,
                                                  .is_open = node_is_open(*node),
                                                  .cores = GREATER(field_number((*node)->report, "cores"), 1),
                                                  .room = field_number((*node)->report, "sources_max"),
                                                  .reach = json_object_get((*node)->report, "reach")};
    VECTOR_EACH (feed, self->roster->feeds) {
        struct seat *next = seat_of(self, (*feed)->owner.next);
        struct seat *owner = seat_of(self, (*feed)->owner.node);
        (void)VECTOR_PUSH(self->places);
        if (next != NULL || owner != NULL)
            place(self, self->places.count - 1, next != NULL ? next : owner);
    }
}

static void round_end(struct round *self)
{
    VECTOR_FREE(self->seats);
    VECTOR_FREE(self->places);
}

/* Until when the placer waits for this reason, or 0. With `until_ns` other than 0 it sets that first. */
static int64_t wait_for(const struct round *self, const char *reason, const char *feed, int64_t until_ns)
{
    if (self->placer == NULL || (until_ns == 0 && json_object_size(self->placer->waits) == 0))
        return 0;
    char *key = text_format("%s %s", reason, feed);
    if (until_ns != 0)
        json_object_set_new(self->placer->waits, key, json_integer(until_ns));
    until_ns = json_integer_value(json_object_get(self->placer->waits, key));
    free(key);
    return until_ns;
}

/* A node that fails one part of a feed would fail the others too. */
static const char *whole_name(const struct roster_feed *feed)
{
    return feed->record.spec.part_of != NULL ? feed->record.spec.part_of : feed->name;
}

/* How well a node suits a feed. Earlier fields count first. */
struct fit {
    struct seat *seat;
    bool is_misfit; /* the feed could not start there */
    double reach;
    bool is_shunned; /* it could not reach the sink or a relay a moment ago */
    size_t siblings;
    double share; /* of each core, with the feed */
};

static struct fit fit_of(const struct round *self, size_t index, struct seat *seat)
{
    const struct roster_feed *feed = self->roster->feeds.items[index];
    const char *whole = feed->record.spec.part_of;
    struct fit fit = {.seat = seat,
                      .is_misfit = field_is_true(json_object_get(seat->node->report, "misfits"), feed->name),
                      .reach = field_number(seat->reach, feed->name),
                      .is_shunned = wait_for(self, seat->node->name, whole_name(feed), 0) > self->now_ns,
                      .share =
                          (seat->load + (self->places.items[index] != seat ? (double)feed_weight(feed) : 0)) /
                          seat->cores};
    for (size_t other = 0; whole != NULL && is_running(feed) && other < self->places.count; other++) {
        const struct roster_feed *sibling = self->roster->feeds.items[other];
        fit.siblings += other != index && self->places.items[other] == seat && is_running(sibling) &&
                        sibling->record.spec.part_of != NULL &&
                        strcmp(sibling->record.spec.part_of, whole) == 0;
    }
    return fit;
}

static bool is_better(struct fit one, struct fit other)
{
    if (one.is_misfit != other.is_misfit)
        return other.is_misfit;
    if (one.reach != other.reach)
        return one.reach > other.reach;
    if (one.is_shunned != other.is_shunned)
        return other.is_shunned;
    return one.siblings != other.siblings ? one.siblings < other.siblings : one.share < other.share;
}

/* Its seat is NULL if there is none. A last resort may be drained, or have failed to start the feed. */
static struct fit best_elsewhere(const struct round *self, size_t index, bool is_last_resort)
{
    struct fit best = {0};
    VECTOR_EACH (seat, self->seats) {
        bool is_fit = seat->is_open || (is_last_resort && node_is_up(seat->node) &&
                                        !field_is_true(seat->node->report, "stopping"));
        if (seat == self->places.items[index] || !is_fit ||
            seat->room < sources_of(self->roster->feeds.items[index]))
            continue;
        struct fit fit = fit_of(self, index, seat);
        if ((is_last_resort || !fit.is_misfit) && (best.seat == NULL || is_better(fit, best)))
            best = fit;
    }
    return best;
}

bool feed_has_elsewhere(const struct roster *roster, const struct roster_feed *feed)
{
    struct round round = {.roster = roster};
    round_begin(&round);
    bool has_any = false;
    for (size_t index = 0; index < round.places.count; index++)
        has_any |= roster->feeds.items[index] == feed && can_move(feed) &&
                   (feed->owner.next != NULL || best_elsewhere(&round, index, false).seat != NULL);
    round_end(&round);
    return has_any;
}

/* A feed is better off on a drained node than on none. */
static void rescue(struct round *self, size_t index)
{
    const struct roster_feed *feed = self->roster->feeds.items[index];
    const struct roster_node *owner = roster_node(self->roster, feed->owner.node);
    if (feed->fault != NULL || (owner != NULL && !can_move(feed)))
        return;
    struct seat *seat = seat_of(self, feed->owner.next);
    if (seat == NULL || !seat->is_open)
        seat = best_elsewhere(self, index, false).seat;
    if (seat == NULL && (seat = best_elsewhere(self, index, true).seat) == NULL)
        return;
    log_info("feed %s goes to node %s, as node %s is %s", feed->name, seat->node->name, feed->owner.node,
             owner != NULL ? "down" : "removed");
    etcd_transaction_expect(self->transaction, roster_key(LEASES_FOLDER, feed->owner.node), 0);
    etcd_transaction_expect(self->transaction, roster_key(FEEDS_FOLDER, feed->name), feed->revision);
    roster_put_owner(self->transaction, feed->name, feed->owner_revision,
                     (struct ownership){.node = seat->node->name,
                                        .term = GREATER(feed->owner.term, feed->record.term) + 1});
    place(self, index, seat);
}

/* With no seat, it calls a move off. */
static void order_move(struct round *self, size_t index, struct seat *seat, const char *reason)
{
    const struct roster_feed *feed = self->roster->feeds.items[index];
    struct ownership owner = feed->owner;
    owner.next = seat != NULL ? seat->node->name : NULL;
    roster_put_owner(self->transaction, feed->name, feed->owner_revision, owner);
    if (seat == NULL)
        return;
    log_info("feed %s goes from node %s to node %s, %s", feed->name, owner.node, owner.next, reason);
    place(self, index, seat);
}

static bool has_lacked_relays(const struct round *self, const struct roster_feed *feed)
{
    int64_t until_ns = wait_for(self, "/reach", feed->name, 0);
    if (until_ns == 0)
        wait_for(self, "/reach", feed->name, self->now_ns + REACH_PATIENCE_NS);
    return until_ns != 0 && self->now_ns >= until_ns;
}

/* If the last such move has not helped, the sink itself is down or slow, and more moves only add to its work.
 */
static bool should_flee_sink(const struct round *self, const struct roster_feed *feed)
{
    bool has_calmed = wait_for(self, "/calm", feed->name, 0) <= self->now_ns;
    bool should = has_calmed || wait_for(self, "/retry", feed->name, 0) <= self->now_ns;
    wait_for(self, "/calm", feed->name, self->now_ns + SINK_CALM_NS);
    if (should)
        wait_for(self, "/retry", feed->name, self->now_ns + SINK_RETRY_NS);
    return should;
}

/* Only the feed can show that a node is well again. So if it fails there soon after its return, it stays away
 * twice as long. */
static void shun(const struct round *self, const char *node, const char *feed)
{
    char *key = text_format("%s %s", node, feed);
    int64_t length_ns = json_integer_value(json_object_get(self->placer->shun_lengths, key));
    if (wait_for(self, node, feed, 0) <= self->now_ns)
        length_ns = wait_for(self, "/probation", key, 0) > self->now_ns ? LESSER(2 * length_ns, SHUN_MAX_NS)
                                                                        : SHUN_NS;
    json_object_set_new(self->placer->shun_lengths, key, json_integer(length_ns));
    wait_for(self, node, feed, self->now_ns + length_ns);
    wait_for(self, "/probation", key, self->now_ns + length_ns + SHUN_NS);
    free(key);
}

/* Why it must leave its node for the other, or NULL. */
static const char *reason_to_move(const struct round *self, const struct roster_feed *feed, struct fit own,
                                  struct fit other)
{
    if (!own.seat->is_open)
        return own.seat->node->is_drained ? "as the first is drained" : "as the first is stopping";
    if (own.is_misfit)
        return "as it could not start on the first";
    if (other.reach < own.reach)
        return NULL;
    bool is_cut_off = field_is_true(json_object_get(own.seat->node->report, "cut_off"), feed->name) &&
                      should_flee_sink(self, feed);
    if (is_cut_off || (other.reach > own.reach && has_lacked_relays(self, feed))) {
        shun(self, own.seat->node->name, whole_name(feed));
        return is_cut_off ? "as the first cannot reach its sink" : "where more of its relays are connected";
    }
    return other.siblings < own.siblings && !other.is_shunned ? "to spread its feed" : NULL;
}

static void tend(struct round *self, size_t index)
{
    const struct roster_feed *feed = self->roster->feeds.items[index];
    struct seat *seat = self->places.items[index];
    if (feed->owner.next != NULL) {
        if (!can_move(feed) || !node_is_open(roster_node(self->roster, feed->owner.next)))
            order_move(self, index, NULL, NULL);
        return;
    }
    struct fit other = can_move(feed) ? best_elsewhere(self, index, false) : (struct fit){0};
    const char *reason =
        other.seat != NULL ? reason_to_move(self, feed, fit_of(self, index, seat), other) : NULL;
    if (reason != NULL)
        order_move(self, index, other.seat, reason);
}

/* Takes from the busiest node that can give, and then the feed that leaves the two most even. */
static void balance(struct round *self)
{
    struct {
        size_t index;
        struct seat *seat;
        double from, peak;
    } best = {0};
    for (size_t index = 0; index < self->places.count; index++) {
        const struct roster_feed *feed = self->roster->feeds.items[index];
        struct seat *seat = self->places.items[index];
        if (feed->owner.next != NULL && node_is_up(roster_node(self->roster, feed->owner.node)))
            return;
        if (seat == NULL || !seat->is_open || seat->load / seat->cores < best.from ||
            feed_weight(feed) == 0 || !can_move(feed) ||
            wait_for(self, "/rest", feed->name, 0) > self->now_ns)
            continue;
        struct fit own = fit_of(self, index, seat);
        struct fit other = best_elsewhere(self, index, false);
        double peak = GREATER(other.share, own.share - (double)feed_weight(feed) / seat->cores);
        if (other.seat != NULL && other.reach >= own.reach && !other.is_shunned &&
            other.siblings <= own.siblings && other.share < BALANCE_GAIN * own.share &&
            (own.share > best.from || peak < best.peak))
            best = (__typeof__(best)){index, other.seat, own.share, peak};
    }
    if (best.seat == NULL)
        return;
    wait_for(self, "/rest", self->roster->feeds.items[best.index]->name, self->now_ns + REST_NS);
    order_move(self, best.index, best.seat, "to even out the load");
}

static void forget_old_waits(struct placer *self, int64_t now_ns)
{
    if (self->waits == NULL)
        *self = (struct placer){.waits = json_object(), .shun_lengths = json_object()};
    if (json_object_size(self->waits) == 0)
        json_object_clear(self->shun_lengths);
    const char *key = NULL;
    json_t *until = NULL;
    void *next = NULL;
    json_object_foreach_safe (self->waits, next, key, until)
        if (now_ns - json_integer_value(until) > BALANCE_INTERVAL_NS)
            json_object_del(self->waits, key);
}

void placer_plan(struct placer *self, const struct roster *roster, bool may_declare_dead, int64_t now_ns,
                 struct etcd_transaction *transaction)
{
    struct round round = {.placer = self, .roster = roster, .now_ns = now_ns, .transaction = transaction};
    forget_old_waits(self, now_ns);
    round_begin(&round);
    for (size_t index = 0; index < round.places.count && transaction->writes.count < ORDERS_MAX; index++) {
        if (node_is_up(roster_node(roster, roster->feeds.items[index]->owner.node)))
            tend(&round, index);
        else if (may_declare_dead)
            rescue(&round, index);
    }
    if (transaction->writes.count == 0 && now_ns >= self->next_balance_ns) {
        self->next_balance_ns = now_ns + BALANCE_INTERVAL_NS;
        balance(&round);
    }
    round_end(&round);
}
