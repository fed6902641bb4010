#include "tests/simulation/cluster/fake_etcd.h"

#include <inttypes.h>

static void add_copy(struct etcd_pairs *pairs, const struct etcd_pair *pair)
{
    struct etcd_pair *copy = VECTOR_PUSH(*pairs);
    *copy = (struct etcd_pair){text_copy(pair->key), {0}, pair->revision, pair->lease, pair->is_deleted};
    buffer_assign(&copy->value, buffer_slice(&pair->value));
}

static void assign_contents(struct etcd_contents *self, const struct etcd_contents *other)
{
    etcd_pairs_free(&self->pairs);
    VECTOR_FREE(self->leases);
    self->revision = other->revision;
    VECTOR_EACH (pair, other->pairs)
        add_copy(&self->pairs, pair);
    VECTOR_EACH (lease, other->leases)
        *VECTOR_PUSH(self->leases) = *lease;
}

static void forget_past(struct fake_etcd *self)
{
    etcd_pairs_free(&self->history);
    VECTOR_EACH (late, self->late)
        etcd_errand_destroy(late->errand);
    VECTOR_FREE(self->late);
}

void fake_etcd_free(struct fake_etcd *self)
{
    assign_contents(&self->contents, &(struct etcd_contents){0});
    assign_contents(&self->snapshot, &(struct etcd_contents){0});
    forget_past(self);
}

static struct etcd_pair *find_pair(const struct fake_etcd *self, const char *key)
{
    VECTOR_EACH (pair, self->contents.pairs)
        if (strcmp(pair->key, key) == 0)
            return pair;
    return NULL;
}

static struct fake_lease *find_lease(const struct fake_etcd *self, int64_t id)
{
    VECTOR_EACH (lease, self->contents.leases)
        if (lease->id == id)
            return lease;
    return NULL;
}

/* Returns the new revision, or 0 if nothing has changed. */
static int64_t apply(struct fake_etcd *self, const struct etcd_pairs *writes, const char *sender)
{
    struct etcd_pairs *pairs = &self->contents.pairs;
    size_t first = self->history.count;
    VECTOR_EACH (write, *writes) {
        struct etcd_pair change = *write;
        struct etcd_pair *old = find_pair(self, write->key);
        change.revision = self->contents.revision + 1;
        if (old == NULL && write->is_deleted)
            continue;
        if (old != NULL) {
            free(old->key);
            buffer_free(&old->value);
            VECTOR_REMOVE(*pairs, (size_t)(old - pairs->items));
        }
        if (!write->is_deleted)
            add_copy(pairs, &change);
        add_copy(&self->history, &change);
        NARRATE("etcd: %s %s %s at %" PRId64, sender != NULL ? sender : "a lease's end",
                write->is_deleted ? "deletes" : "puts", write->key, change.revision);
    }
    if (self->history.count == first)
        return 0;
    self->written_ns = world.now_ns;
    trace((uint64_t)++self->contents.revision);
    self->on_changes(self->context,
                     &(struct etcd_pairs){self->history.items + first, self->history.count - first}, sender);
    return self->contents.revision;
}

static struct etcd_outcome commit(struct fake_etcd *self, const struct etcd_transaction *transaction,
                                  const char *sender)
{
    VECTOR_EACH (condition, transaction->conditions) {
        const struct etcd_pair *pair = find_pair(self, condition->key);
        if ((pair != NULL ? pair->revision : 0) != condition->revision)
            return (struct etcd_outcome){.kind = NEWS_REFUSED};
    }
    VECTOR_EACH (write, transaction->writes)
        if (write->lease != 0 && find_lease(self, write->lease) == NULL)
            return (struct etcd_outcome){.kind = NEWS_UNKNOWN};
    return (struct etcd_outcome){.kind = NEWS_DONE, .revision = apply(self, &transaction->writes, sender)};
}

static void end_lease(struct fake_etcd *self, const struct fake_lease *lease)
{
    struct etcd_transaction deletes = {0};
    VECTOR_EACH (pair, self->contents.pairs)
        if (pair->lease == lease->id)
            etcd_transaction_delete(&deletes, text_copy(pair->key));
    VECTOR_REMOVE(self->contents.leases, (size_t)(lease - self->contents.leases.items));
    apply(self, &deletes.writes, NULL);
    etcd_transaction_free(&deletes);
}

struct etcd_outcome fake_etcd_run(struct fake_etcd *self, const struct etcd_errand *errand,
                                  const char *sender)
{
    if (errand->kind == ERRAND_COMMIT)
        return commit(self, &errand->transaction, sender);
    struct fake_lease *lease = find_lease(self, errand->lease);
    if (errand->kind == ERRAND_GRANT)
        *(lease = VECTOR_PUSH(self->contents.leases)) =
            (struct fake_lease){.id = ++self->last_lease, .length_ns = errand->seconds * self->second_ns};
    if (lease == NULL)
        return (struct etcd_outcome){.kind = errand->kind == ERRAND_RENEW ? NEWS_REFUSED : NEWS_DONE};
    struct etcd_outcome outcome = {.kind = NEWS_DONE, .lease = lease->id};
    lease->expires_ns = world.now_ns + lease->length_ns;
    if (errand->kind == ERRAND_REVOKE)
        end_lease(self, lease);
    return outcome;
}

void fake_etcd_run_late(struct fake_etcd *self, struct etcd_errand *errand, const char *sender)
{
    *VECTOR_PUSH(self->late) =
        (struct late_errand){errand, sender, world.now_ns + draw_scaled(100 * MILLISECOND, 4 * SECOND)};
}

struct etcd_pairs fake_etcd_read(const struct fake_etcd *self)
{
    struct etcd_pairs all = {0};
    VECTOR_EACH (pair, self->contents.pairs)
        add_copy(&all, pair);
    return all;
}

struct etcd_pairs fake_etcd_changes(const struct fake_etcd *self, int64_t after, int64_t through)
{
    struct etcd_pairs changes = {0};
    VECTOR_EACH (change, self->history)
        if (change->revision > after && change->revision <= through)
            add_copy(&changes, change);
    return changes;
}

int64_t fake_etcd_due(const struct fake_etcd *self)
{
    int64_t due_ns = NEVER;
    VECTOR_EACH (lease, self->contents.leases)
        due_ns = LESSER(due_ns, lease->expires_ns);
    VECTOR_EACH (late, self->late)
        due_ns = LESSER(due_ns, late->due_ns);
    return GREATER(due_ns, self->no_quorum_until_ns);
}

void fake_etcd_turn(struct fake_etcd *self)
{
    for (size_t index = self->contents.leases.count; index-- > 0;)
        if (self->contents.leases.items[index].expires_ns <= world.now_ns) {
            world.tallies[SEEN_EXPIRED_LEASES]++;
            end_lease(self, &self->contents.leases.items[index]);
        }
    for (size_t index = self->late.count; index-- > 0;) {
        struct late_errand late = self->late.items[index];
        if (late.due_ns > world.now_ns)
            continue;
        NARRATE("etcd: a late request of %s arrives", late.sender);
        VECTOR_REMOVE(self->late, index);
        fake_etcd_run(self, late.errand, late.sender);
        etcd_errand_destroy(late.errand);
    }
}

void fake_etcd_elect(struct fake_etcd *self, int64_t until_ns)
{
    self->no_quorum_until_ns = GREATER(self->no_quorum_until_ns, until_ns);
    VECTOR_EACH (lease, self->contents.leases)
        lease->expires_ns = self->no_quorum_until_ns + lease->length_ns;
}

void fake_etcd_take_snapshot(struct fake_etcd *self)
{
    assign_contents(&self->snapshot, &self->contents);
}

void fake_etcd_restore(struct fake_etcd *self, bool is_emptied)
{
    assign_contents(&self->contents, is_emptied ? &(struct etcd_contents){0} : &self->snapshot);
    forget_past(self);
    self->restores++;
    fake_etcd_elect(self, world.now_ns + draw_scaled(MILLISECOND, SECOND));
}
