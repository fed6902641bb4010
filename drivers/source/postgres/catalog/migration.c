#include "drivers/source/postgres/catalog/migration.h"

/* Each doubles the column lists that the log may have shown on the way. */
#define STEPS_MAX 8
#define DROPPED SIZE_MAX

struct migration {
    const struct table *before;
    const struct table *after;
    VECTOR(size_t) places; /* of each old column among the new ones, or DROPPED */
    size_t first_added;    /* among the new ones, which are in the order of their numbers */
    unsigned steps;        /* drops, renames and retypings */
};

static bool is_text(uint32_t oid)
{
    return oid == OID_TEXT || oid == OID_VARCHAR;
}

static size_t place_of_number(const struct layout *layout, uint32_t number)
{
    for (size_t place = 0; place < layout->columns.count; place++)
        if (layout->columns.items[place].id == number)
            return place;
    return DROPPED;
}

static bool match_old_columns(struct migration *self)
{
    for (size_t index = 0; index < self->before->layout.columns.count; index++) {
        const struct column *was = &self->before->layout.columns.items[index];
        size_t place =
            place_of_number(&self->after->layout, column_history_number(&self->before->history, was->name));
        *VECTOR_PUSH(self->places) = place;
        if (place == DROPPED) {
            self->steps++;
            continue;
        }
        const struct column *column = &self->after->layout.columns.items[place];
        uint32_t old_type = self->before->type_oids.items[index];
        uint32_t type = self->after->type_oids.items[place];
        if (strcmp(was->shape, column->shape) != 0 ||
            (old_type != type && !(is_text(old_type) && is_text(type))))
            return false;
        self->steps += (unsigned)(strcmp(was->name, column->name) != 0) + (old_type != type);
        self->first_added++;
    }
    return self->steps <= STEPS_MAX;
}

/* The log names columns and does not number them. So it cannot tell a new column from one that stood in its
 * place, with its type, and had its name for a while before it was dropped. */
static bool may_be_mistaken(const struct migration *self, size_t added)
{
    for (size_t index = self->places.count; index > 0 && self->places.items[index - 1] == DROPPED; index--)
        if (self->before->type_oids.items[index - 1] == self->after->type_oids.items[added])
            return true;
    return false;
}

/* A name must never pass from one column to another, and a column that came and went unseen may have had any.
 */
static bool check_new_columns(const struct migration *self, const struct live_table *after)
{
    const struct column_history *history = &self->before->history;
    const struct layout *layout = &self->after->layout;
    for (size_t place = 0; place < layout->columns.count; place++) {
        const struct column *column = &layout->columns.items[place];
        uint32_t number = column_history_number(history, column->name);
        bool is_added = place >= self->first_added;
        if ((number != 0 && number != column->id) || (column->id > history->columns_ever) != is_added ||
            (is_added && may_be_mistaken(self, place)))
            return false;
    }
    return after->last_defaulted <= history->columns_ever &&
           after->columns_ever - history->columns_ever == layout->columns.count - self->first_added;
}

static bool take_step(unsigned *steps)
{
    bool is_taken = (*steps & 1) != 0;
    *steps >>= 1;
    return is_taken;
}

/* The column lists in which the steps with these bits are taken, and any number of the additions. */
static void explain_column_lists(const struct migration *self, unsigned steps, struct facts *explained)
{
    const struct table *after = self->after;
    struct layout list = {0};
    uint32_t types[2 * COLUMNS_MAX] = {0};
    for (size_t index = 0; index < self->places.count; index++) {
        size_t place = self->places.items[index];
        char *name = self->before->layout.columns.items[index].name;
        uint32_t type = self->before->type_oids.items[index];
        if (place == DROPPED && take_step(&steps))
            continue;
        if (place != DROPPED && strcmp(name, after->layout.columns.items[place].name) != 0 &&
            take_step(&steps))
            name = after->layout.columns.items[place].name;
        if (place != DROPPED && type != after->type_oids.items[place] && take_step(&steps))
            type = after->type_oids.items[place];
        types[list.columns.count] = type;
        *VECTOR_PUSH(list.columns) = (struct column){.name = name};
    }
    facts_add(explained, fact_of_columns(&list, types));
    for (size_t place = self->first_added; place < after->layout.columns.count; place++) {
        types[list.columns.count] = after->type_oids.items[place];
        *VECTOR_PUSH(list.columns) = (struct column){.name = after->layout.columns.items[place].name};
        facts_add(explained, fact_of_columns(&list, types));
    }
    VECTOR_FREE(list.columns);
}

static void explain_structure(const struct table *before, struct facts *explained)
{
    struct layout numbered = {0};
    VECTOR_EACH (column, before->layout.columns)
        *VECTOR_PUSH(numbered.columns) = (struct column){
            .shape = column->shape, .id = column_history_number(&before->history, column->name)};
    facts_add(explained, fact_of_structure(&numbered, before->history.columns_ever));
    VECTOR_FREE(numbered.columns);
}

static void explain_dropped_digits(const struct migration *self, struct facts *explained)
{
    const struct table *before = self->before;
    for (size_t index = 0; index < self->places.count; index++)
        if (self->places.items[index] == DROPPED) {
            uint32_t number =
                column_history_number(&before->history, before->layout.columns.items[index].name);
            facts_add(explained, fact_of_few_digits(number, false));
        }
}

static void tell(const struct migration *self, struct buffer *story)
{
    const struct layout *layout = &self->after->layout;
    for (size_t index = 0; index < self->places.count; index++) {
        const char *name = self->before->layout.columns.items[index].name;
        size_t place = self->places.items[index];
        if (place == DROPPED)
            buffer_printf(story, "; \"%s\" is dropped", name);
        else if (strcmp(name, layout->columns.items[place].name) != 0)
            buffer_printf(story, "; \"%s\" is now \"%s\"", name, layout->columns.items[place].name);
    }
    for (size_t place = self->first_added; place < layout->columns.count; place++)
        buffer_printf(story, "; \"%s\" is new, and null in older rows", layout->columns.items[place].name);
}

void migration_explain(const struct table *before, const struct live_table *after, struct facts *explained,
                       struct buffer *story)
{
    struct migration self = {.before = before, .after = &after->table};
    /* A row of a table without a key is found by all its columns. */
    if (before->history.names.count > 0 && before->layout.key.count > 0 && match_old_columns(&self) &&
        check_new_columns(&self, after)) {
        for (unsigned steps = 0; steps < 1U << self.steps; steps++)
            explain_column_lists(&self, steps, explained);
        explain_structure(before, explained);
        explain_dropped_digits(&self, explained);
        tell(&self, story);
    }
    VECTOR_FREE(self.places);
}
