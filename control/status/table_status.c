#include "control/status/table_status.h"

void table_statuses_free(struct table_statuses *self)
{
    VECTOR_EACH (table, *self) {
        free(table->topic);
        free(table->trouble);
    }
    VECTOR_FREE(*self);
}

const struct table_status *table_statuses_find_trouble(const struct table_statuses *self)
{
    VECTOR_EACH (table, *self)
        if (table->trouble != NULL)
            return table;
    return NULL;
}
