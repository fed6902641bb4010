#include "drivers/source/postgres/catalog/column_history.h"

void column_history_code(struct codec *codec, struct column_history *history)
{
    CODEC_EACH (codec, entry, history->names) {
        codec_text(codec, &entry->name);
        codec_u32(codec, &entry->number);
    }
    codec_u32(codec, &history->columns_ever);
    codec_u32(codec, &history->columns_scanned);
}

struct column_history column_history_copy(const struct column_history *history)
{
    struct column_history copy = {.columns_ever = history->columns_ever,
                                  .columns_scanned = history->columns_scanned};
    VECTOR_EACH (entry, history->names)
        *VECTOR_PUSH(copy.names) = (struct column_name){text_copy(entry->name), entry->number};
    return copy;
}

void column_history_free(struct column_history *history)
{
    VECTOR_EACH (entry, history->names)
        free(entry->name);
    VECTOR_FREE(history->names);
    *history = (struct column_history){0};
}

void column_history_extend(struct column_history *history, const struct layout *layout, uint32_t columns_ever)
{
    if (history->names.count == 0)
        history->columns_scanned = columns_ever;
    history->columns_ever = columns_ever;
    VECTOR_EACH (column, layout->columns)
        if (column_history_number(history, column->name) == 0)
            *VECTOR_PUSH(history->names) = (struct column_name){text_copy(column->name), column->id};
}

uint32_t column_history_number(const struct column_history *history, const char *name)
{
    VECTOR_EACH (entry, history->names)
        if (strcmp(entry->name, name) == 0)
            return entry->number;
    return 0;
}

bool column_history_matters(const struct column_history *history, const struct layout *layout)
{
    return history->names.count > layout->columns.count || history->columns_ever != history->columns_scanned;
}
