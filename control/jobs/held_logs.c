#include "control/jobs/held_logs.h"

#define FIRST_MEASUREMENT_NS (2 * SECOND) /* a feed that only restarts is back sooner */
#define MEASUREMENT_INTERVAL_NS (10 * SECOND)
#define POLL_NS SECOND

struct held_log held_logs_total(const struct slots *slots)
{
    struct held_log held = {0};
    VECTOR_EACH (slot, *slots) {
        if (!slot->is_used || slot->state == SLOT_RELEASED)
            continue;
        held.sources++;
        held.unmeasured += slot->measured_wall == 0;
        held.bytes += LESSER(slot->retained_bytes, UINT64_MAX - held.bytes);
        if (slot->measured_wall != 0 && (held.wall == 0 || slot->measured_wall < held.wall))
            held.wall = slot->measured_wall;
    }
    return held;
}

void held_logs_note(struct slots *slots, struct feed *feed, int64_t wall)
{
    size_t ids = feed->ledger.checkpoint.sources.count;
    uint64_t *retained = memory_zeroed(ids, sizeof *retained);
    VECTOR_EACH (task, feed->tasks) {
        retained[task->id] = task->traffic.is_retained_new ? task->traffic.retained_bytes : 0;
        task->traffic.is_retained_new = false;
    }
    VECTOR_EACH (slot, *slots)
        if (slot->id < ids && retained[slot->id] != 0) {
            slot->retained_bytes = retained[slot->id];
            slot->measured_wall = wall;
        }
    free(retained);
}

/* Without a supply, the link is the only one that the source will ever have. */
static void drop_link(struct slot *slot, const struct release_context *context)
{
    slot->measuring.is_asked = false;
    if (context->settings->links == NULL)
        return;
    link_destroy(slot->link);
    slot->link = NULL;
}

static void stop_measuring(struct slot *slot, const struct release_context *context)
{
    drop_link(slot, context);
    buffer_free(&slot->measuring.catalog);
    slot->measuring = (struct measuring){0};
}

static unsigned read_answer(struct slot *slot, const struct release_context *context)
{
    unsigned work = 0;
    for (struct message message; link_receive(slot->link, &message); work++) {
        if (message.session == 0 && message.kind == MESSAGE_STATUS) {
            slot->retained_bytes = message.status.retained_bytes;
            slot->measured_wall = context->settings->platform->wall_ns();
        }
        if (message.session == 0 && (message.kind == MESSAGE_STATUS || message.kind == MESSAGE_FAILED))
            slot->measuring.is_asked = false;
        message_free(&message);
    }
    if (slot->link->broken)
        drop_link(slot, context);
    return work;
}

static void ask(const struct slots *slots, struct slot *slot, const struct release_context *context)
{
    struct measuring *measuring = &slot->measuring;
    if (!measuring->has_catalog) {
        struct catalog catalog = slots_read_catalog(slots, slot, context);
        buffer_assign(&measuring->catalog, buffer_slice(&catalog.driver));
        catalog_free(&catalog);
    }
    measuring->has_catalog = measuring->is_asked = true;
    link_send(slot->link, &(struct message){.kind = MESSAGE_MEASURE,
                                            .drop = {.feed_id = slots->feed_id,
                                                     .source_id = slot->id,
                                                     .settings.scan_connections = 1,
                                                     .catalog = measuring->catalog}});
}

unsigned held_logs_poll(struct slots *slots, const struct release_context *context, int64_t now_ns)
{
    struct link_supply *supply = context->settings->links;
    unsigned work = 0;
    bool has_asked = false; /* one in a turn, as the first question reads the disk */
    VECTOR_EACH (slot, *slots) {
        struct measuring *measuring = &slot->measuring;
        if (context->feed != NULL || slot->state != SLOT_HELD || !slot->is_used) {
            if (measuring->due_ns != 0)
                stop_measuring(slot, context);
            continue;
        }
        if (measuring->due_ns == 0)
            measuring->due_ns = now_ns + FIRST_MEASUREMENT_NS;
        if (slot->link != NULL)
            work += read_answer(slot, context);
        if (now_ns < measuring->due_ns || measuring->is_asked || has_asked)
            continue;
        /* A relay that is too old to answer would only lose its link when the feed resumes. */
        if (slot->link == NULL && supply != NULL && supply->version_of(supply, slot->source) >= 2)
            slot->link = supply->take(supply, slot->source);
        has_asked = slot->link != NULL && !slot->link->broken && slot->link->version >= 2;
        measuring->due_ns = now_ns + (has_asked ? MEASUREMENT_INTERVAL_NS : POLL_NS);
        if (has_asked)
            ask(slots, slot, context);
    }
    return work + has_asked;
}

int64_t held_logs_prepare_sleep(const struct slots *slots, struct wait_set *set)
{
    int64_t sleep_ns = NEVER;
    VECTOR_EACH (slot, *slots) {
        if (slot->measuring.due_ns != 0)
            sleep_ns = POLL_NS;
        if (slot->measuring.is_asked && slot->link != NULL)
            link_prepare_sleep(slot->link, set);
    }
    return sleep_ns;
}
