#include "control/spread/mirror.h"

#include "drivers/system/log.h"

void mirror_lineup(struct job *leader, const struct lineup *lineup)
{
    struct slots *old = &leader->record.slots;
    struct slots slots = {.feed_id = lineup->feed_id};
    VECTOR_EACH (source, lineup->sources) {
        uint32_t id = (uint32_t)slots.count;
        const struct slot *known = id < old->count && strcmp(old->items[id].source, source->name) == 0
                                       ? &old->items[id]
                                       : slots_find(old, source->name);
        struct slot *slot = VECTOR_PUSH(slots);
        *slot = (struct slot){.source = text_copy(source->name),
                              .id = id,
                              .state = source->is_dropped ? SLOT_RELEASED : SLOT_HELD,
                              .is_used = source->has_begun && !source->is_dropped};
        if (known == NULL)
            continue;
        slot->state = known->state;
        slot->is_used |= known->is_used;
        slot->retained_bytes = known->retained_bytes;
        slot->measured_wall = known->measured_wall;
    }
    slots_free(old);
    *old = slots;
    slots_release(old, &leader->record.spec.sources);
}

static bool mirror_slots(struct slots *whole, const json_t *view)
{
    struct slots own = {0};
    bool has_changed = false;
    slots_read(&own, json_object_get(view, "holdings"));
    VECTOR_EACH (slot, own) {
        if (slot->id >= whole->count)
            continue;
        struct slot *mirrored = &whole->items[slot->id];
        has_changed |= mirrored->state != slot->state || (slot->is_used && !mirrored->is_used);
        mirrored->state = slot->state;
        mirrored->is_used |= slot->is_used;
        mirrored->retained_bytes = slot->retained_bytes;
        mirrored->measured_wall = slot->measured_wall;
    }
    slots_free(&own);
    return has_changed;
}

static bool is_of_part(const struct lineup *lineup, uint32_t part, const char *name)
{
    const struct lineup_source *source = lineup_find(lineup, name);
    return source != NULL && source->part == part;
}

static bool mirror_rescans(struct job_record *record, const struct lineup *lineup, uint32_t part,
                           const json_t *view)
{
    size_t owed = record->rescans.count + record->table_rescans.count;
    if (owed == 0)
        return false;
    struct text_list sources = {0};
    json_read_texts(view, "rescans", &sources, &(struct error){0});
    text_list_sort(&sources);
    struct text_list asked = text_list_copy(&record->rescans);
    VECTOR_EACH (source, asked)
        if (is_of_part(lineup, part, *source) && !text_list_has_sorted(&sources, *source))
            text_list_remove(&record->rescans, *source);
    text_list_free(&asked);
    /* A source begins all its tables at once. */
    text_list_free(&sources);
    EACH_ELEMENT (table, json_object_get(view, "table_rescans"))
        text_list_add(&sources, field_text(table, "source"));
    text_list_sort(&sources);
    for (size_t index = record->table_rescans.count; index-- > 0;) {
        const char *source = record->table_rescans.items[index].source;
        if (is_of_part(lineup, part, source) && !text_list_has_sorted(&sources, source))
            owed_tables_remove(&record->table_rescans, index);
    }
    text_list_free(&sources);
    return record->rescans.count + record->table_rescans.count < owed;
}

bool mirror_part(struct job *leader, const struct lineup *lineup, uint32_t part, const json_t *view)
{
    bool has_changed = mirror_slots(&leader->record.slots, view);
    return mirror_rescans(&leader->record, lineup, part, view) || has_changed;
}

bool mirror_trial(struct job *leader, const struct crew *crew)
{
    struct trial *trial = &leader->record.trial;
    if (!trial_is_open(trial))
        return false;
    bool have_connected = true;
    for (size_t part = 0; part < crew->parts; part++) {
        const json_t *view = crew->members.items[part].view;
        have_connected &= field_is_true(view, "has_connected");
        EACH_ELEMENT (source, json_object_get(view, "tried"))
            if (json_is_string(source))
                text_list_remove(&trial->sources, json_string_value(source));
    }
    trial->awaits_sink &= !have_connected;
    if (trial->sources.count > 0 || trial->awaits_sink)
        return false;
    trial_free(trial);
    return true;
}

bool mirror_error(struct job *leader, const char *text, enum on_error on_error)
{
    if (leader->record.state != JOB_RUNNING)
        return false;
    struct error error;
    struct job_spec before;
    error_set(&error, ERROR_FATAL, "%s", text);
    if (trial_fail_elsewhere(&leader->record.trial, &error, &before)) {
        log_warning("feed %s: an alteration is taken back: %s", leader->record.spec.name, text);
        job_alter(leader, before, false);
    } else {
        job_stop_for_error(leader, &error, on_error);
    }
    return true;
}
