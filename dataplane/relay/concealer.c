#include "dataplane/relay/concealer.h"

#include "drivers/source/column_rules.h"
#include "drivers/source/hash_key.h"
#include "frontier/schema/row.h"

struct plan {
    uint64_t serial; /* of the source's layout */
    bool is_needed;  /* some column is not plain */
    struct layout shown;
};

struct concealer {
    struct value_hasher *hasher;
    VECTOR(struct plan) tables; /* by id and variant */
    struct plan lanes[SCAN_LANES_MAX];
    struct source_event event;
    struct buffer old_row;
    struct buffer new_row;
    struct buffer unescaped;
    struct value values[COLUMNS_MAX];
    uint8_t hashes[COLUMNS_MAX][HASHED_LENGTH];
};

static bool check_means(const struct relay_privacy *privacy, const struct source_driver *driver, bool hashes,
                        struct error *error)
{
    if (!driver->takes_column_rules)
        return error_set(error, ERROR_FATAL,
                         "a source of %s cannot exclude or hash columns; leave those flags out",
                         driver->title);
    return !hashes || privacy->hash_key.length > 0 ||
           error_set(error, ERROR_FATAL,
                     "the feed hashes columns, and its relay has no key for that; start the relay, or "
                     "`tidemark run`, with --hash-key-file");
}

struct concealer *concealer_open(const struct relay_privacy *privacy, const struct source_driver *driver,
                                 struct source_start *start, struct error *error)
{
    struct text_list *options = &start->settings.options;
    VECTOR_EACH (rule, privacy->rules)
        if (!text_list_has(options, *rule))
            text_list_add(options, *rule);
    bool hashes = column_rules_have(options, TREATMENT_HASHED);
    if (!column_rules_exist(options) || !check_means(privacy, driver, hashes, error))
        return NULL;
    struct concealer *self = NEW(struct concealer);
    if (hashes) {
        self->hasher = value_hasher_create(privacy->hash_key);
        start->hash_key_mark = value_hasher_mark(self->hasher);
    }
    return self;
}

void concealer_destroy(struct concealer *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (plan, self->tables)
        layout_free(&plan->shown);
    VECTOR_FREE(self->tables);
    for (size_t lane = 0; lane < SCAN_LANES_MAX; lane++)
        layout_free(&self->lanes[lane].shown);
    value_hasher_destroy(self->hasher);
    buffer_free(&self->old_row);
    buffer_free(&self->new_row);
    buffer_free(&self->unescaped);
    free(self);
}

static bool make_plan(struct plan *plan, const struct layout *layout, struct error *error)
{
    if (!column_rules_check_key(layout, layout->topic, error))
        return false;
    layout_free(&plan->shown);
    *plan = (struct plan){.serial = layout->serial, .is_needed = layout_has_private_columns(layout)};
    if (plan->is_needed)
        plan->shown = layout_concealed(layout);
    return true;
}

/* NULL on failure. */
static const struct plan *plan_for(struct concealer *self, enum source_event_kind kind,
                                   const struct source_event *event, struct error *error)
{
    const struct layout *layout = event->layout;
    if (kind == EVENT_CHUNK_ROW || kind == EVENT_CHUNK_BEGIN) {
        struct plan *plan = &self->lanes[event->lane];
        return kind == EVENT_CHUNK_ROW || make_plan(plan, layout, error) ? plan : NULL;
    }
    while (UNLIKELY(layout->table + layout->variant >= self->tables.count))
        (void)VECTOR_PUSH(self->tables);
    struct plan *plan = &self->tables.items[layout->table + layout->variant];
    return LIKELY(plan->serial == layout->serial) || make_plan(plan, layout, error) ? plan : NULL;
}

/* Returns how many values are left. */
static size_t treat_values(struct concealer *self, const struct layout *layout)
{
    size_t count = 0;
    for (size_t index = 0; index < layout->columns.count; index++) {
        enum treatment treatment = layout->columns.items[index].treatment;
        struct value value = self->values[index];
        if (treatment == TREATMENT_HASHED && value.state == VALUE_TEXT) {
            INVARIANT(self->hasher != NULL);
            value_hasher_write(self->hasher, value_slice(&value), self->hashes[index]);
            value = (struct value){self->hashes[index], HASHED_LENGTH, VALUE_TEXT};
        }
        if (treatment != TREATMENT_EXCLUDED)
            self->values[count++] = value;
    }
    return count;
}

static bool conceal_tuple(struct concealer *self, const struct layout *layout, struct slice *row,
                          struct buffer *room)
{
    if (row->length == 0)
        return true;
    if (!tuple_split(row, self->values, layout->columns.count))
        return false;
    room->length = 0;
    tuple_join(self->values, treat_values(self, layout), room);
    *row = buffer_slice(room);
    return true;
}

static bool conceal_line(struct concealer *self, const struct layout *layout, struct slice *row)
{
    if (!line_split(*row, self->values, layout->columns.count, &self->unescaped))
        return false;
    self->new_row.length = 0;
    line_join(self->values, treat_values(self, layout), &self->new_row);
    *row = buffer_slice(&self->new_row);
    return true;
}

const struct source_event *concealer_take(struct concealer *self, enum source_event_kind kind,
                                          const struct source_event *event, struct error *error)
{
    if (kind != EVENT_CHANGE && kind != EVENT_CHUNK_ROW && kind != EVENT_CHUNK_BEGIN &&
        kind != EVENT_TRUNCATE)
        return event;
    const struct plan *plan = plan_for(self, kind, event, error);
    if (plan == NULL || !plan->is_needed)
        return plan != NULL ? event : NULL;
    const struct layout *layout = event->layout;
    struct source_event *shown = &self->event;
    *shown = *event;
    shown->layout = &plan->shown;
    bool fits = kind == EVENT_CHUNK_ROW ? conceal_line(self, layout, &shown->new_row)
                : kind == EVENT_CHANGE  ? conceal_tuple(self, layout, &shown->old_row, &self->old_row) &&
                                             conceal_tuple(self, layout, &shown->new_row, &self->new_row)
                                       : true;
    if (fits)
        return shown;
    error_set(error, ERROR_TRANSIENT, "the source sent a row that does not fit the columns of %s",
              layout->topic);
    return NULL;
}
