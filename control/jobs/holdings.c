/* Gives up what a job holds in sources that it no longer reads. A forgotten slot would fill its database's
 * disk, so the wish is stored, and tried until the source's relay has confirmed it. */
#include "control/jobs/job.h"
#include "drivers/system/log.h"

#define RETRY_DELAY_NS (5 * SECOND)

struct holding *job_holding(const struct job *self, const char *source)
{
    VECTOR_EACH (holding, self->holdings)
        if (strcmp(holding->source, source) == 0)
            return holding;
    return NULL;
}

void job_let_go(struct job *self, bool all)
{
    VECTOR_EACH (holding, self->holdings)
        if (holding->state == HOLDING_HELD && (all || !text_list_has(&self->spec.sources, holding->source)))
            holding->state = holding->is_used ? HOLDING_RELEASING : HOLDING_RELEASED;
}

void job_abandon(struct job *self)
{
    VECTOR_EACH (holding, self->holdings)
        if (holding->state == HOLDING_RELEASING) {
            holding->state = HOLDING_RELEASED;
            holding->drop_sent = false;
            link_destroy(holding->link);
            holding->link = NULL;
        }
}

void job_note_use(struct job *self)
{
    const struct feed *feed = self->feed;
    bool changed = false;
    VECTOR_EACH (task, feed->tasks) {
        if (task->state != TASK_WAITING || task->link == NULL ||
            feed->ledger.durable_commit < feed->start_commit)
            continue;
        struct holding *holding = job_holding(self, task_checkpoint(task)->name);
        changed |= !holding->is_used;
        holding->is_used = true;
    }
    if (changed)
        job_store_or_warn(self);
}

bool job_is_releasing(const struct job *self)
{
    VECTOR_EACH (holding, self->holdings)
        if (holding->state == HOLDING_RELEASING)
            return true;
    return false;
}

struct link *job_take_link(struct job *self, const char *source)
{
    struct link_supply *supply = self->settings->links;
    if (supply != NULL)
        return supply->take(supply, source);
    struct holding *holding = job_holding(self, source);
    struct link *kept = holding->link;
    holding->link = NULL;
    return kept;
}

static void end_attempt(struct job *self, struct holding *holding, int64_t now_ns)
{
    holding->drop_sent = false;
    holding->retry_at_ns = now_ns + RETRY_DELAY_NS;
    if (self->settings->links != NULL || holding->link->broken) {
        link_destroy(holding->link);
        holding->link = NULL;
    }
}

static unsigned await_answer(struct job *self, struct holding *holding, int64_t now_ns)
{
    unsigned work = 0;
    for (struct message message; holding->drop_sent && link_receive(holding->link, &message); work++) {
        bool is_answer = message.kind == MESSAGE_CLOSED && message.session == 0;
        if (is_answer && message.outcome.kind == ERROR_NONE) {
            holding->state = HOLDING_RELEASED;
            job_store_or_warn(self);
        } else if (is_answer) {
            log_warning("feed %s: cannot release the source%s%s yet: %s", self->spec.name,
                        holding->source[0] != '\0' ? " " : "", holding->source, message.outcome.text);
        }
        if (is_answer)
            end_attempt(self, holding, now_ns);
        message_free(&message);
    }
    if (holding->drop_sent && holding->link->broken)
        end_attempt(self, holding, now_ns);
    return work;
}

/* It lets the relay check that it has the right database. Empty if the sink no longer has it. */
static struct catalog read_catalog(const struct job *self, const struct holding *holding)
{
    struct error ignored;
    struct catalog catalog = {0};
    struct checkpoint checkpoint;
    struct sink_folder sink = {.disk = disk_open_blocking(), .root = sink_folder_of(self->folder, &ignored)};
    checkpoint_init(&checkpoint);
    if (folder_load_checkpoint(&sink, &checkpoint, &ignored) && checkpoint.feed_id == self->feed_id &&
        holding->id < checkpoint.sources.count &&
        !folder_load_catalog(&sink, &checkpoint.sources.items[holding->id], &catalog, &ignored))
        catalog_free(&catalog);
    checkpoint_free(&checkpoint);
    sink.disk->destroy(sink.disk);
    return catalog;
}

static void ask(struct job *self, struct holding *holding)
{
    holding->link = job_take_link(self, holding->source);
    holding->drop_sent = holding->link != NULL;
    if (!holding->drop_sent)
        return;
    struct catalog catalog = read_catalog(self, holding);
    struct source_start start = {.feed_id = self->feed_id,
                                 .source_id = holding->id,
                                 .settings.scan_connections = 1,
                                 .catalog = catalog.driver};
    link_send(holding->link, &(struct message){.kind = MESSAGE_DROP, .drop = start});
    catalog_free(&catalog);
}

unsigned job_poll_releases(struct job *self, int64_t now_ns)
{
    unsigned work = 0;
    VECTOR_EACH (holding, self->holdings) {
        if (holding->state != HOLDING_RELEASING ||
            (self->feed != NULL && text_list_has(&self->feed->source_names, holding->source)))
            continue;
        if (!holding->drop_sent && now_ns >= holding->retry_at_ns)
            ask(self, holding);
        work += await_answer(self, holding, now_ns);
    }
    return work;
}
