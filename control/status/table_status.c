#include "control/status/table_status.h"

void table_statuses_free(struct table_statuses *self)
{
    VECTOR_EACH (table, *self) {
        free(table->topic);
        free(table->trouble);
    }
    VECTOR_FREE(*self);
}

static int compare_topic(const void *topic, const void *table)
{
    return strcmp(topic, ((const struct table_status *)table)->topic);
}

const struct table_status *table_statuses_find(const struct table_statuses *self, const char *topic)
{
    return self->count > 0 ? bsearch(topic, self->items, self->count, sizeof *self->items, compare_topic)
                           : NULL;
}

const struct table_status *table_statuses_find_trouble(const struct table_statuses *self)
{
    VECTOR_EACH (table, *self)
        if (table->trouble != NULL)
            return table;
    return NULL;
}
