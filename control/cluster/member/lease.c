#include "control/cluster/member/lease.h"

#include "control/api/json_fields.h"
#include "drivers/system/log.h"

#define RENEWALS_PER_LEASE 6
/* Beyond two of its leases, as an election in etcd starts each lease anew. */
#define RIVAL_PATIENCE_NS (5 * SECOND)

static bool has_number(const struct roster_node *node, const char *field, uint64_t number)
{
    return (uint64_t)json_integer_value(json_object_get(node->report, field)) == number;
}

static bool is_rival(const struct lease *self, const struct roster_node *node)
{
    return node_is_up(node) && !has_number(node, "instance", self->profile->instance) &&
           (self->was_held || !has_number(node, "folder", self->profile->folder));
}

/* The key may be a dead process's, also one that a restore of etcd has brought back. It is taken for a living
 * one's only once it has outlasted its lease while etcd went on renewing this one. */
static bool check_name(struct lease *self, const struct roster_node *node, int64_t now_ns,
                       struct error *error)
{
    if (!is_rival(self, node)) {
        self->rival_since_ns = 0;
        return true;
    }
    if (self->rival_since_ns == 0)
        self->rival_since_ns = now_ns;
    int64_t patience_ns =
        2 * (int64_t)field_number(node->report, "lease_seconds") * SECOND + RIVAL_PATIENCE_NS;
    return self->renewed_ns - self->rival_since_ns < patience_ns ||
           error_set(error, ERROR_FATAL,
                     "another process, at %s, is the node %s; stop that one, or give this one another `node` "
                     "and an empty state folder",
                     field_text(node->report, "peer"), node->name);
}

static bool check_room(const struct lease *self, const struct roster *roster, struct error *error)
{
    VECTOR_EACH (node, roster->nodes)
        if (node_is_up(*node) && strcmp(field_text((*node)->report, "peer"), self->profile->peer) == 0)
            return error_set(error, ERROR_FATAL,
                             "the node %s has the address %s too; set `listen` under [relays] to one that "
                             "the other nodes can reach",
                             (*node)->name, self->profile->peer);
    return roster->nodes.count < NODES_MAX ||
           error_set(error, ERROR_FATAL,
                     "a cluster has at most %d nodes; take one out with `tidemark node remove`", NODES_MAX);
}

bool lease_follow(struct lease *self, const struct roster *roster, int64_t now_ns, struct error *error)
{
    const struct roster_node *node = roster_node(roster, self->profile->name);
    bool is_held = self->id != 0 && node_is_up(node) && node->lease == self->id &&
                   has_number(node, "instance", self->profile->instance);
    if (is_held && !self->is_held) {
        self->held_since_ns = now_ns;
        log_info("node %s is %s the cluster", self->profile->name, self->was_held ? "back in" : "in");
    }
    self->is_held = is_held;
    self->was_held |= is_held;
    return check_name(self, node, now_ns, error) &&
           (node != NULL || self->was_held || check_room(self, roster, error));
}

bool lease_plan(struct lease *self, int64_t now_ns, struct etcd_errand *errand)
{
    if (self->id != 0 && now_ns < self->renew_at_ns)
        return false;
    self->asked_ns = now_ns;
    self->renew_at_ns = now_ns + self->profile->lease_ns / RENEWALS_PER_LEASE;
    *errand = (struct etcd_errand){.kind = self->id == 0 ? ERRAND_GRANT : ERRAND_RENEW,
                                   .seconds = self->profile->lease_ns / SECOND,
                                   .lease = self->id};
    return true;
}

void lease_note_interruption(struct lease *self)
{
    self->rival_since_ns = 0;
}

void lease_take_answer(struct lease *self, enum errand_kind asked, const struct etcd_news *news,
                       int64_t now_ns)
{
    if (asked == ERRAND_GRANT && news->kind == NEWS_DONE)
        self->id = news->lease;
    if (asked == ERRAND_RENEW && news->kind == NEWS_DONE)
        self->renewed_ns = self->asked_ns;
    if (asked == ERRAND_RENEW && news->kind == NEWS_REFUSED)
        log_warning("node %s has lost its lease, so other nodes may have taken its feeds",
                    self->profile->name);
    if (asked == ERRAND_REVOKE || (asked == ERRAND_RENEW && news->kind == NEWS_REFUSED)) {
        self->id = 0;
        self->is_held = false;
        lease_note_interruption(self);
    }
    /* A write fails like this too if its lease has expired. */
    if (news->kind == NEWS_UNKNOWN)
        self->renew_at_ns = now_ns;
}

void lease_plan_keys(const struct lease *self, const struct roster *roster, json_t *report,
                     struct etcd_transaction *transaction)
{
    const struct node_profile *profile = self->profile;
    const struct roster_node *node = roster_node(roster, profile->name);
    if (self->id == 0 || is_rival(self, node))
        return;
    const struct roster_node absent = {0};
    if (node == NULL)
        node = &absent;
    if (node->address == NULL || strcmp(node->address, profile->address) != 0)
        roster_put_node(transaction, profile->name, node->revision, profile->address, node->is_drained);
    if (node->lease != self->id || !json_equal(node->report, report))
        roster_put(transaction, roster_key(LEASES_FOLDER, profile->name), node->report_revision,
                   json_incref(report), self->id);
}
