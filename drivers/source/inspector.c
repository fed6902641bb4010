#include "drivers/source/inspector.h"

static void free_outline(struct value_outline *outline)
{
    VECTOR_EACH (field, outline->fields)
        free_outline(field);
    VECTOR_FREE(outline->fields);
}

void source_inspector_free_columns(struct source_inspector *self)
{
    VECTOR_EACH (column, self->columns) {
        free(column->name);
        free_outline(&column->outline);
    }
    VECTOR_FREE(self->columns);
    VECTOR_EACH (change, self->changes) {
        free(change->former);
        free(change->current);
    }
    VECTOR_FREE(self->changes);
}

void source_inspector_free(struct source_inspector *self)
{
    source_inspector_free_columns(self);
    VECTOR_EACH (table, self->tables) {
        free(table->topic);
        free(table->title);
    }
    VECTOR_FREE(self->tables);
}
