/* Prints the rows that are left, with their `unchanged` values filled in and with the columns of their time.
 */
#include "tools/reader/rebuild.h"
#include "tools/reader/row_output.h"
#include "tools/reader/version.h"

/* A column of the row in hand. */
struct slot {
    bool is_wanted; /* the row has the column, and its value is yet to be found */
    size_t start;   /* in `values` */
    size_t length;  /* 0 if it has none */
};

/* How the rows of one column list are printed. */
struct plan {
    const struct column_list *list;
    const struct text_list *shown;
    bool is_as_stored;
    struct cells places; /* for each name that any list has for a shown column, its place from 1 */
};

struct printing {
    struct rebuild *rebuild;
    VECTOR(struct plan) plans;
    size_t *first_plans; /* by source */
    struct parser parser;
    struct slot slots[COLUMNS_MAX];
    size_t wanted;
    struct buffer values;
    struct buffer older;
    struct buffer object;
};

static bool are_equal(const struct text_list *a, const struct text_list *b)
{
    for (size_t index = 0; a->count == b->count && index < a->count; index++)
        if (strcmp(a->items[index], b->items[index]) != 0)
            return false;
    return a->count == b->count;
}

static void add_place(struct plan *plan, const char *name, size_t place)
{
    *VECTOR_PUSH(plan->places) = (struct cell){cell_name_of(slice_of_text(name)), place + 1};
}

static struct plan make_plan(const struct column_lists *columns, const struct column_list *list)
{
    struct plan plan = {.list = list, .shown = columns->shown != NULL ? columns->shown : &list->names};
    plan.is_as_stored = are_equal(plan.shown, &list->names);
    for (size_t place = 0; list->is_alive && place < plan.shown->count; place++) {
        const char *name = plan.shown->items[place];
        const struct recorded_column *column =
            columns->shown != NULL ? column_lists_recorded(columns, name) : NULL;
        add_place(&plan, name, place);
        VECTOR_EACH (other, columns->record.names)
            if (column != NULL && other != column && other->number == column->number)
                add_place(&plan, other->name, place);
    }
    cells_sort(&plan.places);
    return plan;
}

static struct slot *slot_of(struct printing *self, const struct plan *plan, struct slice name)
{
    uint64_t place = cells_value(plan->places, cell_name_of(name));
    return place != CELL_ABSENT ? &self->slots[place - 1] : NULL;
}

static void take_values(struct printing *self, const struct plan *plan, struct slice object)
{
    struct parser *parser = &self->parser;
    parser_begin(parser, object);
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        struct slot *slot = slot_of(self, plan, parser_name(parser));
        struct slice value = parser_value_text(parser);
        if (slot == NULL || !slot->is_wanted)
            continue;
        *slot = (struct slot){.start = self->values.length, .length = value.length};
        buffer_append(&self->values, value.data, value.length);
        self->wanted--;
    }
}

static void gather_values(struct printing *self, const struct plan *plan, struct stored_row row,
                          struct slice object)
{
    memset(self->slots, 0, plan->shown->count * sizeof *self->slots);
    self->values.length = self->wanted = 0;
    VECTOR_EACH (name, plan->list->names) {
        struct slot *slot = slot_of(self, plan, slice_of_text(*name));
        self->wanted += slot != NULL && !slot->is_wanted;
        if (slot != NULL)
            slot->is_wanted = true;
    }
    take_values(self, plan, object);
    while (self->wanted > 0 && row.predecessor != NO_ROW && !has_failed(self->rebuild->error)) {
        row = row_store_fetch(&self->rebuild->rows, row.predecessor, &self->older);
        take_values(self, plan, buffer_slice(&self->older));
    }
    self->rebuild->broken_rows += self->wanted > 0;
}

/* A value that was not found is left out, so that it is not taken for a null. */
static struct slice make_object(struct printing *self, const struct plan *plan)
{
    struct buffer *object = &self->object;
    buffer_assign(object, slice_of_text("{"));
    for (size_t place = 0; place < plan->shown->count; place++) {
        const struct slot *slot = &self->slots[place];
        if (slot->is_wanted)
            continue;
        buffer_append_text(object, object->length > 1 ? "," : "");
        json_append_name(object, slice_of_text(plan->shown->items[place]));
        if (slot->length > 0)
            buffer_append(object, self->values.data + slot->start, slot->length);
        else
            buffer_append_text(object, "null");
    }
    buffer_append_byte(object, '}');
    return buffer_slice(object);
}

static bool print_survivor(struct printing *self, const struct survivor *survivor)
{
    struct slice object;
    struct stored_row row = row_store_read_on(&self->rebuild->rows, survivor->place, &object);
    const struct plan *plan = &self->plans.items[self->first_plans[survivor->source] + row.columns];
    if (row.has_unchanged || !plan->is_as_stored) {
        gather_values(self, plan, row, object);
        object = make_object(self, plan);
    }
    bool goes_on = !has_failed(self->rebuild->error);
    for (uint64_t copy = 0; goes_on && copy < survivor->copies; copy++)
        goes_on = row_output_print(object, self->rebuild->sources.items[survivor->source].name);
    return goes_on;
}

void rebuild_print(struct rebuild *self)
{
    struct printing *printing = NEW(struct printing);
    printing->rebuild = self;
    printing->first_plans = memory_zeroed(self->sources.count + 1, sizeof(size_t));
    VECTOR_EACH (source, self->sources) {
        printing->first_plans[source - self->sources.items] = printing->plans.count;
        VECTOR_EACH (list, source->columns.lists)
            *VECTOR_PUSH(printing->plans) = make_plan(&source->columns, list);
    }
    const struct survivor *survivor = sorter_next(self->survivors);
    while (survivor != NULL && print_survivor(printing, survivor))
        survivor = sorter_next(self->survivors);
    VECTOR_EACH (plan, printing->plans)
        VECTOR_FREE(plan->places);
    VECTOR_FREE(printing->plans);
    free(printing->first_plans);
    parser_free(&printing->parser);
    buffer_free(&printing->values);
    buffer_free(&printing->older);
    buffer_free(&printing->object);
    free(printing);
}
