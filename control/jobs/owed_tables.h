/* The tables that a job has been asked to rescan, kept until their sources have begun. */
#pragma once

#include "control/api/json_fields.h"
#include "control/feed/feed.h"
#include "control/status/table_list.h"

struct owed_table {
    char *source;
    char *topic;
};

struct owed_tables {
    struct owed_table *items;
    size_t count;
};

void owed_tables_free(struct owed_tables *self);
/* Adds each table for those of `sources` that have it; none means all. If one cannot be rescanned, it adds
 * nothing. */
bool owed_tables_add(struct owed_tables *self, const struct feed *feed, const struct text_list *sources,
                     const struct text_list *tables, struct error *error);
/* For a leader, which knows only the topics that any of its sources has. */
bool owed_tables_add_listed(struct owed_tables *self, const struct table_list *known,
                            const struct text_list *sources, const struct text_list *tables,
                            struct error *error);
void owed_tables_remove(struct owed_tables *self, size_t index);
/* To a feed that has not started. */
void owed_tables_give(const struct owed_tables *self, struct feed *feed);
/* Returns whether there were any. */
bool owed_tables_forget_begun(struct owed_tables *self, const struct feed *feed);

json_t *owed_tables_json(const struct owed_tables *self);
/* `array` may be NULL. */
bool owed_tables_read(struct owed_tables *self, const json_t *array);
