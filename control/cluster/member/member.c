#include "control/cluster/member/member.h"

#include "drivers/system/log.h"

#define QUIET_TURN_NS (250 * MILLISECOND)
#define BUSY_TURN_NS (5 * MILLISECOND)
#define REFUSAL_PAUSE_NS (20 * MILLISECOND)
#define PLACING_INTERVAL_NS (500 * MILLISECOND)
/* Going over to another member of etcd takes less. */
#define TROUBLE_PATIENCE_NS (2 * SECOND)
#define TROUBLE_MEMORY_NS SECOND
/* After an outage the nodes come back one by one, and the first must not take the others for dead. */
#define RETURN_PATIENCE_NS (1500 * MILLISECOND)
#define LEAVE_PATIENCE_NS (3 * SECOND)
#define REVOKE_PATIENCE_NS SECOND

void member_init(struct member *self, struct member_settings settings)
{
    *self = (struct member){.settings = settings,
                            .roster.seal = settings.seal,
                            .lease.profile = settings.profile,
                            .custody = {.node = settings.profile->name,
                                        .roster = &self->roster,
                                        .registry = settings.registry,
                                        .is_importing = !settings.has_joined},
                            .reporter.profile = settings.profile,
                            .keys_are_pooled = settings.keys == NULL};
    custody_start(&self->custody);
}

static void forget_wishes(struct member *self)
{
    VECTOR_EACH (wish, self->wishes)
        free(wish->node);
    VECTOR_FREE(self->wishes);
}

void member_free(struct member *self)
{
    self->settings.registry->elsewhere.count = 0;
    forget_wishes(self);
    placer_free(&self->placer);
    reporter_free(&self->reporter);
    custody_free(&self->custody);
    roster_free(&self->roster);
    free(self->trouble);
}

bool member_is_ready(const struct member *self)
{
    return self->is_current && self->lease.is_held && !self->has_left && self->error.kind == ERROR_NONE;
}

const char *member_trouble(const struct member *self, int64_t now_ns)
{
    return now_ns - self->trouble_since_ns >= TROUBLE_PATIENCE_NS ? self->trouble : NULL;
}

bool member_has_joined(const struct member *self)
{
    return !self->custody.is_importing;
}

void member_note_keys_changed(struct member *self)
{
    self->keys_are_pooled = false;
    self->has_news = true;
}

void member_wish(struct member *self, const char *node, enum wish_kind kind)
{
    *VECTOR_PUSH(self->wishes) = (struct wish){text_copy(node), kind};
    self->has_news = true;
}

void member_leave(struct member *self, int64_t now_ns)
{
    if (self->leave_by_ns == 0)
        self->leave_by_ns = now_ns + LEAVE_PATIENCE_NS;
}

static void note_trouble(struct member *self, const struct etcd_news *news, int64_t now_ns)
{
    if (self->trouble == NULL)
        self->trouble_since_ns = now_ns;
    free(self->trouble);
    self->trouble = text_copy(news->cause);
    self->last_trouble_ns = now_ns;
    self->is_current = false;
    lease_note_interruption(&self->lease);
    forget_wishes(self);
    /* A node that has joined may have feeds that need no etcd. */
    if (news->needs_operator && !self->has_roster && !self->settings.has_joined)
        error_set(&self->error, ERROR_FATAL, "%s", news->cause);
}

static void watch_trouble(struct member *self, int64_t now_ns)
{
    if (self->trouble != NULL && self->is_current && now_ns - self->last_trouble_ns >= TROUBLE_MEMORY_NS) {
        if (self->has_warned)
            log_info("etcd answers again");
        free(self->trouble);
        self->trouble = NULL;
        self->has_warned = false;
    }
    if (member_trouble(self, now_ns) != NULL && !self->has_warned) {
        self->has_warned = true;
        log_warning("etcd is away, so no feed can be made, changed or moved: %s", self->trouble);
    }
}

static void take_news(struct member *self, const struct etcd_news *news, int64_t now_ns)
{
    self->has_news = true;
    if (news->kind == NEWS_AWAY) {
        note_trouble(self, news, now_ns);
    } else if (news->kind == NEWS_SNAPSHOT || news->kind == NEWS_CHANGES) {
        self->settings.registry->elsewhere.count = 0;
        (news->kind == NEWS_SNAPSHOT ? roster_replace : roster_apply)(&self->roster, &news->pairs);
        self->roster_changes++;
        self->current_since_ns = self->is_current ? self->current_since_ns : now_ns;
        self->has_roster = self->is_current = true;
    } else {
        INVARIANT(self->is_asking);
        self->is_asking = false;
        self->has_left |= self->asked == ERRAND_REVOKE;
        self->next_errand_ns = news->kind == NEWS_DONE ? 0 : now_ns + REFUSAL_PAUSE_NS;
        self->placed_changes = news->kind == NEWS_DONE ? self->placed_changes : 0;
        lease_take_answer(&self->lease, self->asked, news, now_ns);
    }
}

static void follow_roster(struct member *self, int64_t now_ns)
{
    struct roster *roster = &self->roster;
    if (!roster_check_charter(roster, &self->error) ||
        (self->is_current && !lease_follow(&self->lease, roster, now_ns, &self->error)) ||
        !custody_follow(&self->custody, member_is_ready(self), now_ns, &self->error))
        return;
    if (!self->is_current && member_trouble(self, now_ns) != NULL)
        custody_resume_leaving(&self->custody);
    misfits_follow(&self->reporter.misfits, roster, self->settings.registry, now_ns);
    if (roster->have_keys_changed && self->settings.keys != NULL && self->lease.was_held) {
        key_pool_take(roster, self->settings.keys, self->settings.holders);
        roster->have_keys_changed = self->keys_are_pooled = false;
    }
    if (member_is_ready(self) && self->custody.is_importing && custody_is_settled(&self->custody, false))
        self->custody.is_importing = false;
}

static void plan_wish(struct member *self, struct etcd_transaction *transaction)
{
    struct wish wish = self->wishes.items[0];
    VECTOR_REMOVE(self->wishes, 0);
    const struct roster_node *node = roster_node(&self->roster, wish.node);
    if (node != NULL && node->address != NULL && wish.kind != WISH_REMOVED) {
        roster_put_node(transaction, wish.node, node->revision, node->address, wish.kind == WISH_DRAINED);
    } else if (node != NULL && wish.kind == WISH_REMOVED) {
        etcd_transaction_expect(transaction, roster_key(LEASES_FOLDER, wish.node), 0);
        etcd_transaction_delete(transaction, roster_key(NODES_FOLDER, wish.node));
    }
    free(wish.node);
}

static void plan_placing(struct member *self, int64_t now_ns, struct etcd_transaction *transaction)
{
    if (!placer_is(&self->roster, self->settings.profile->name) ||
        (now_ns < self->next_placing_ns && self->placed_changes == self->roster_changes))
        return;
    self->next_placing_ns = now_ns + PLACING_INTERVAL_NS;
    self->placed_changes = self->roster_changes;
    placer_plan(&self->placer, &self->roster, now_ns - self->lease.held_since_ns >= RETURN_PATIENCE_NS,
                now_ns, transaction);
}

/* Each kind of write has a transaction of its own, so that one's conditions do not fail another's. */
static void plan_writes(struct member *self, int64_t now_ns, struct etcd_transaction *transaction)
{
    const struct roster *roster = &self->roster;
    const size_t *writes = &transaction->writes.count;
    if (roster->charter_revision == 0) {
        char *charter = text_format("{\"version\":%d}", CHARTER_VERSION);
        roster_put_sealed(roster, transaction, text_copy(CHARTER_KEY), 0, charter);
        free(charter);
        return;
    }
    reporter_update(&self->reporter, roster, self->settings.registry, now_ns);
    lease_plan_keys(&self->lease, roster, self->reporter.report, transaction);
    if (!self->lease.is_held)
        return;
    self->custody.may_raise_terms = now_ns - self->current_since_ns >= RETURN_PATIENCE_NS;
    /* Keys go first, as a feed is of no use to a node that refuses its relays. */
    if (*writes == 0 && !self->keys_are_pooled)
        self->keys_are_pooled = !key_pool_plan(roster, self->settings.keys, transaction);
    if (*writes == 0)
        custody_plan(&self->custody, transaction);
    if (*writes == 0 && self->wishes.count > 0)
        plan_wish(self, transaction);
    if (*writes == 0)
        plan_placing(self, now_ns, transaction);
}

static bool may_give_up_lease(const struct member *self, int64_t now_ns)
{
    return self->leave_by_ns != 0 && self->lease.id != 0 &&
           (now_ns >= self->leave_by_ns || !self->lease.is_held || custody_is_settled(&self->custody, true));
}

static void send_errand(struct member *self, int64_t now_ns)
{
    struct etcd_errand errand = {.kind = ERRAND_COMMIT};
    if (may_give_up_lease(self, now_ns))
        errand = (struct etcd_errand){.kind = ERRAND_REVOKE, .lease = self->lease.id};
    else if (!lease_plan(&self->lease, now_ns, &errand))
        plan_writes(self, now_ns, &errand.transaction);
    if (errand.kind == ERRAND_COMMIT && errand.transaction.writes.count == 0)
        return;
    self->is_asking = true;
    self->asked = errand.kind;
    struct etcd_errand *sent = NEW(struct etcd_errand);
    *sent = errand;
    self->settings.etcd->send(self->settings.etcd, sent);
}

unsigned member_poll(struct member *self, int64_t now_ns)
{
    unsigned work = 0;
    struct etcd_port *etcd = self->settings.etcd;
    for (struct etcd_news *news; (news = etcd->receive(etcd)) != NULL; work++) {
        take_news(self, news, now_ns);
        etcd_news_destroy(news);
    }
    bool is_out = self->error.kind != ERROR_NONE;
    if (self->leave_by_ns != 0)
        self->has_left |=
            !self->is_current || self->lease.id == 0 || now_ns >= self->leave_by_ns + REVOKE_PATIENCE_NS;
    if (self->has_left || member_sleep_ns(self, now_ns) > 0)
        return work;
    self->has_news = false;
    self->next_turn_ns = now_ns + QUIET_TURN_NS;
    watch_trouble(self, now_ns);
    if (self->has_roster && !is_out)
        follow_roster(self, now_ns);
    if (self->is_current && !self->is_asking && now_ns >= self->next_errand_ns &&
        (self->error.kind == ERROR_NONE || may_give_up_lease(self, now_ns)))
        send_errand(self, now_ns);
    return work;
}

int64_t member_sleep_ns(const struct member *self, int64_t now_ns)
{
    bool is_busy = self->is_current &&
                   (self->leave_by_ns != 0 || self->next_errand_ns > self->next_turn_ns - QUIET_TURN_NS ||
                    self->settings.registry->is_stopping || custody_has_work(&self->custody));
    if (self->has_left)
        return NEVER;
    return self->has_news ? 0 : self->next_turn_ns - (is_busy ? QUIET_TURN_NS - BUSY_TURN_NS : 0) - now_ns;
}
