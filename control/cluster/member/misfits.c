#include "control/cluster/member/misfits.h"

#include "control/api/json_fields.h"
#include "control/cluster/member/placer.h"

#define MOVE_PATIENCE_NS (15 * SECOND)
/* Then it may be given the feed again, since a file or a role can be mended without a restart. */
#define MEMORY_NS (600 * SECOND)

void misfits_free(struct misfits *self)
{
    json_decref(self->feeds);
}

static int64_t age_of(const json_t *entry, int64_t now_ns)
{
    return now_ns - json_integer_value(json_object_get(entry, "since"));
}

/* A feed that has stopped had a fault of its own, or will be tried anew. */
static void forget(struct misfits *self, const struct roster *roster, const struct registry *registry,
                   int64_t now_ns)
{
    const char *name = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe (self->feeds, next, name, entry) {
        const struct roster_feed *feed = roster_feed(roster, name);
        const struct job *job = registry_find(registry, name);
        if (feed == NULL || feed->record.state != JOB_RUNNING || age_of(entry, now_ns) >= MEMORY_NS ||
            (job != NULL && job->feed != NULL))
            json_object_del(self->feeds, name);
    }
}

void misfits_follow(struct misfits *self, const struct roster *roster, const struct registry *registry,
                    int64_t now_ns)
{
    if (self->feeds == NULL)
        self->feeds = json_object();
    forget(self, roster, registry, now_ns);
    VECTOR_EACH (job, registry->jobs) {
        const char *name = (*job)->record.spec.name;
        const struct roster_feed *feed = (*job)->declined != NULL ? roster_feed(roster, name) : NULL;
        if ((*job)->declined == NULL || (*job)->is_stopping)
            continue;
        json_t *entry = json_object_get(self->feeds, name);
        if (entry == NULL || field_number(entry, "term") != (double)(*job)->record.term) {
            entry = json_pack("{so sI so}", "error", json_text((*job)->declined), "since", (json_int_t)now_ns,
                              "term", json_count((*job)->record.term));
            json_object_set_new(self->feeds, name, entry);
        }
        if (feed == NULL || age_of(entry, now_ns) >= MOVE_PATIENCE_NS || !feed_has_elsewhere(roster, feed))
            job_insist(*job);
    }
}

json_t *misfits_names(const struct misfits *self)
{
    json_t *names = json_object();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (self->feeds, name, entry)
        json_object_set_new(names, name, json_true());
    return names;
}
