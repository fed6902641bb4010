#include "tools/reader/column_lists.h"

void column_lists_free(struct column_lists *self)
{
    VECTOR_EACH (list, self->lists)
        text_list_free(&list->names);
    VECTOR_FREE(self->lists);
    column_record_free(&self->record);
}

uint32_t column_lists_find(struct column_lists *self, uint64_t schema)
{
    for (size_t index = self->lists.count; index-- > 0;)
        if (self->lists.items[index].schema == schema)
            return (uint32_t)index;
    VECTOR_PUSH(self->lists)->schema = schema;
    return (uint32_t)self->lists.count - 1;
}

const struct recorded_column *column_lists_recorded(const struct column_lists *self, const char *name)
{
    VECTOR_EACH (column, self->record.names)
        if (strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

static size_t count_names(const struct column_lists *self, const struct text_list *names, uint32_t number)
{
    size_t count = 0;
    VECTOR_EACH (name, *names)
        count += column_lists_recorded(self, *name)->number == number;
    return count;
}

static bool is_recorded(const struct column_lists *self, const struct text_list *names)
{
    VECTOR_EACH (name, *names)
        if (column_lists_recorded(self, *name) == NULL)
            return false;
    return names->count > 0;
}

/* A record starts at the last scan. So it may not fit older rows, nor those that a running scan will replace.
 */
static bool record_explains(const struct column_lists *self, const struct text_list *shown)
{
    if (!is_recorded(self, shown))
        return false;
    VECTOR_EACH (list, self->lists) {
        if (!list->is_alive)
            continue;
        if (!is_recorded(self, &list->names))
            return false;
        VECTOR_EACH (name, *shown) {
            const struct recorded_column *column = column_lists_recorded(self, *name);
            size_t count = count_names(self, &list->names, column->number);
            if (count > 1 || (count == 0 && !column->is_added))
                return false;
        }
    }
    return true;
}

static bool have_same_names(const struct text_list *a, const struct text_list *b)
{
    VECTOR_EACH (name, *a)
        if (!text_list_has(b, *name))
            return false;
    return a->count == b->count;
}

bool column_lists_settle(struct column_lists *self, bool is_latest)
{
    const struct column_list *newest = NULL;
    const struct column_list *alive = NULL;
    bool are_alike = true;
    VECTOR_EACH (list, self->lists) {
        if (newest == NULL || timestamp_less(newest->newest, list->newest))
            newest = list;
        if (list->is_alive && alive != NULL)
            are_alike &= have_same_names(&alive->names, &list->names);
        if (list->is_alive)
            alive = list;
    }
    if (is_latest && record_explains(self, &self->record.current))
        self->shown = &self->record.current;
    else if (newest != NULL && record_explains(self, &newest->names))
        self->shown = &newest->names;
    return self->shown != NULL || are_alike;
}
