#include "control/jobs/slots.h"

#include "control/api/json_fields.h"
#include "drivers/system/log.h"

#define RETRY_DELAY_NS (5 * SECOND)
#define RELEASE_POLL_NS SECOND

void slots_free(struct slots *self)
{
    VECTOR_EACH (slot, *self) {
        link_destroy(slot->link);
        buffer_free(&slot->measuring.catalog);
        free(slot->source);
    }
    VECTOR_FREE(*self);
}

static const char *const slot_names[SLOT_STATES] = {"held", "releasing", "released"};

json_t *slots_json(const struct slots *self)
{
    json_t *slots = json_array();
    VECTOR_EACH (slot, *self)
        json_array_append_new(
            slots, json_pack("{sb so si ss so sI}", "used", slot->is_used, "source", json_text(slot->source),
                             "id", (int)slot->id, "state", slot_names[slot->state], "retained_bytes",
                             json_count(slot->retained_bytes), "measured", (json_int_t)slot->measured_wall));
    return slots;
}

static bool read_slot(struct slots *self, json_t *object)
{
    const char *source = NULL;
    const char *state_name = NULL;
    int id = 0;
    int used = 0;
    if (json_unpack(object, "{sb ss si ss}", "used", &used, "source", &source, "id", &id, "state",
                    &state_name) != 0)
        return false;
    for (enum slot_state state = 0; state < SLOT_STATES; state++)
        if (strcmp(slot_names[state], state_name) == 0) {
            *VECTOR_PUSH(*self) = (struct slot){
                .source = text_copy(source),
                .id = (uint32_t)id,
                .state = state,
                .is_used = used,
                .retained_bytes = (uint64_t)json_integer_value(json_object_get(object, "retained_bytes")),
                .measured_wall = json_integer_value(json_object_get(object, "measured"))};
            return true;
        }
    return false;
}

bool slots_read(struct slots *self, const json_t *array)
{
    for (size_t index = 0; index < json_array_size(array); index++)
        if (!read_slot(self, json_array_get(array, index)))
            return false;
    return true;
}

struct slot *slots_find(const struct slots *self, const char *source)
{
    VECTOR_EACH (slot, *self)
        if (strcmp(slot->source, source) == 0)
            return slot;
    return NULL;
}

bool slots_are_releasing(const struct slots *self)
{
    VECTOR_EACH (slot, *self)
        if (slot->state == SLOT_RELEASING)
            return true;
    return false;
}

bool slots_are_of_another_feed(const struct slots *self, uint64_t feed_id)
{
    VECTOR_EACH (slot, *self)
        if (slot->is_used)
            return feed_id != self->feed_id;
    return false;
}

void slots_hold(struct slots *self, const struct feed *feed)
{
    self->feed_id = feed->ledger.checkpoint.feed_id;
    VECTOR_EACH (task, feed->tasks) {
        struct slot *slot = slots_find(self, task_checkpoint(task)->name);
        if (slot == NULL)
            *(slot = VECTOR_PUSH(*self)) = (struct slot){.source = text_copy(task_checkpoint(task)->name)};
        slot->id = task->id;
        slot->state = SLOT_HELD;
        slot->is_used |= task_checkpoint(task)->begun;
        struct slot held = *slot;
        *slot = self->items[task - feed->tasks.items];
        self->items[task - feed->tasks.items] = held;
    }
}

void slots_recall(struct slots *self, const struct sink_folder *sink)
{
    struct error ignored;
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    if (folder_load_checkpoint(sink, &checkpoint, &ignored) && checkpoint.feed_id == self->feed_id)
        VECTOR_EACH (source, checkpoint.sources) {
            struct slot *slot = slots_find(self, source->name);
            if (!source->begun || source->dropped || (slot != NULL && slot->is_used))
                continue;
            if (slot == NULL)
                (slot = VECTOR_PUSH(*self))->source = text_copy(source->name);
            slot->id = source->id;
            slot->state = SLOT_HELD;
            slot->is_used = true;
        }
    checkpoint_free(&checkpoint);
}

bool slots_note_use(struct slots *self, const struct feed *feed)
{
    bool changed = false;
    VECTOR_EACH (task, feed->tasks) {
        if (task->state != TASK_WAITING || task->link == NULL || !feed_may_start_sessions(feed))
            continue;
        struct slot *slot = &self->items[task - feed->tasks.items];
        changed |= !slot->is_used;
        slot->is_used = true;
    }
    return changed;
}

void slots_release(struct slots *self, const struct text_list *kept)
{
    VECTOR_EACH (slot, *self)
        if (slot->state == SLOT_HELD && (kept == NULL || !text_list_has(kept, slot->source)))
            slot->state = slot->is_used ? SLOT_RELEASING : SLOT_RELEASED;
}

void slots_abandon(struct slots *self)
{
    VECTOR_EACH (slot, *self)
        if (slot->state == SLOT_RELEASING) {
            slot->state = SLOT_RELEASED;
            slot->drop_sent = false;
            link_destroy(slot->link);
            slot->link = NULL;
        }
}

void slots_keep_links(struct slots *self, struct feed *feed)
{
    for (size_t index = 0; index < feed->tasks.count; index++)
        slots_find(self, feed->source_names.items[index])->link = feed_take_link(feed, index);
}

struct link *slots_take_link(struct slots *self, struct link_supply *supply, const char *source)
{
    if (supply != NULL)
        return supply->take(supply, source);
    struct slot *slot = slots_find(self, source);
    struct link *kept = slot->link;
    slot->link = NULL;
    return kept;
}

static void end_attempt(struct slot *slot, const struct release_context *context, int64_t now_ns)
{
    slot->drop_sent = false;
    slot->retry_at_ns = now_ns + RETRY_DELAY_NS;
    if (context->settings->links != NULL || slot->link->broken) {
        link_destroy(slot->link);
        slot->link = NULL;
    }
}

static unsigned await_answer(struct slot *slot, struct release_context *context, int64_t now_ns)
{
    unsigned work = 0;
    for (struct message message; slot->drop_sent && link_receive(slot->link, &message); work++) {
        bool is_answer = message.kind == MESSAGE_CLOSED && message.session == 0;
        if (is_answer && message.outcome.kind == ERROR_NONE) {
            slot->state = SLOT_RELEASED;
            context->has_changed = true;
        } else if (is_answer) {
            log_warning("feed %s: cannot release the source%s%s yet: %s", context->feed_name,
                        slot->source[0] != '\0' ? " " : "", slot->source, message.outcome.text);
        }
        if (is_answer)
            end_attempt(slot, context, now_ns);
        message_free(&message);
    }
    if (slot->drop_sent && slot->link->broken)
        end_attempt(slot, context, now_ns);
    return work;
}

struct catalog slots_read_catalog(const struct slots *self, const struct slot *slot,
                                  const struct release_context *context)
{
    struct error ignored;
    struct catalog catalog = {0};
    struct checkpoint checkpoint;
    struct sink_folder sink = {.disk = context->settings->platform->disk, .root = context->root};
    checkpoint_init(&checkpoint);
    if (folder_load_checkpoint(&sink, &checkpoint, &ignored) && checkpoint.feed_id == self->feed_id &&
        slot->id < checkpoint.sources.count &&
        !folder_load_catalog(&sink, &checkpoint.sources.items[slot->id], &catalog, &ignored))
        catalog_free(&catalog);
    checkpoint_free(&checkpoint);
    return catalog;
}

static void ask(struct slots *self, struct slot *slot, const struct release_context *context)
{
    slot->link = slots_take_link(self, context->settings->links, slot->source);
    slot->drop_sent = slot->link != NULL;
    if (!slot->drop_sent)
        return;
    struct catalog catalog = slots_read_catalog(self, slot, context);
    struct source_start start = {.feed_id = self->feed_id,
                                 .source_id = slot->id,
                                 .settings.scan_connections = 1,
                                 .catalog = catalog.driver};
    link_send(slot->link, &(struct message){.kind = MESSAGE_DROP, .drop = start});
    catalog_free(&catalog);
}

unsigned slots_poll(struct slots *self, struct release_context *context, int64_t now_ns)
{
    unsigned work = 0;
    VECTOR_EACH (slot, *self) {
        if (slot->state != SLOT_RELEASING ||
            (context->feed != NULL && text_list_has(&context->feed->source_names, slot->source)))
            continue;
        if (!slot->drop_sent && now_ns >= slot->retry_at_ns)
            ask(self, slot, context);
        work += await_answer(slot, context, now_ns);
    }
    return work;
}

int64_t slots_prepare_sleep(const struct slots *self, struct wait_set *set)
{
    VECTOR_EACH (slot, *self)
        if (slot->drop_sent)
            link_prepare_sleep(slot->link, set);
    return slots_are_releasing(self) ? RELEASE_POLL_NS : NEVER;
}
