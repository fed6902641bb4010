#include "control/jobs/owed_tables.h"

#include "dataplane/format/format.h"

static void free_table(struct owed_table *table)
{
    free(table->source);
    free(table->topic);
}

void owed_tables_free(struct owed_tables *self)
{
    VECTOR_EACH (table, *self)
        free_table(table);
    VECTOR_FREE(*self);
}

static void add(struct owed_tables *self, const char *source, const char *topic)
{
    VECTOR_EACH (table, *self)
        if (strcmp(table->source, source) == 0 && strcmp(table->topic, topic) == 0)
            return;
    *VECTOR_PUSH(*self) = (struct owed_table){text_copy(source), text_copy(topic)};
}

/* `obstacle` may be NULL. */
static bool refuse_table(const char *written, const char *obstacle, bool names_sources, struct error *error)
{
    if (obstacle != NULL)
        return error_set(error, ERROR_FATAL,
                         "%s is set aside, and is scanned by itself once it is mended:\n%s", written,
                         obstacle);
    return error_set(
        error, ERROR_FATAL,
        "the feed has no table %s%s to rescan; name one that it has begun to take as SQL does, with "
        "any schema but public, such as orders or sales.\"Order\"",
        written, names_sources ? " in those sources" : "");
}

static bool find(struct owed_tables *found, const struct feed *feed, const struct text_list *sources,
                 const char *written, struct error *error)
{
    bool is_known = false;
    const char *obstacle = NULL;
    VECTOR_EACH (task, feed->tasks) {
        const char *source = task_checkpoint(task)->name;
        if (sources->count > 0 && !text_list_has(sources, source))
            continue;
        const struct catalog *catalog = ledger_catalog(&feed->ledger, task->id);
        const char *topic = table_rescan_find(catalog, written);
        if (obstacle == NULL)
            obstacle = table_rescan_find_obstacle(catalog, written);
        if (topic == NULL)
            continue;
        if (task->link != NULL && task->link->version < 2)
            return error_set(
                error, ERROR_FATAL,
                "%sits relay is too old to rescan single tables; upgrade that relay, or rescan all tables",
                task->label);
        add(found, source, topic);
        is_known = true;
    }
    return is_known || refuse_table(written, obstacle, sources->count > 0, error);
}

bool owed_tables_add(struct owed_tables *self, const struct feed *feed, const struct text_list *sources,
                     const struct text_list *tables, struct error *error)
{
    const char *refusal = format_of(&feed->ledger.checkpoint.format)->rescan_refusal;
    bool valid = refusal == NULL || error_set(error, ERROR_FATAL, "%s", refusal);
    struct owed_tables found = {0};
    VECTOR_EACH (written, *tables)
        valid = valid && find(&found, feed, sources, *written, error);
    VECTOR_EACH (table, found)
        if (valid)
            add(self, table->source, table->topic);
    owed_tables_free(&found);
    return valid;
}

/* A source passes over a topic that it does not have. */
bool owed_tables_add_listed(struct owed_tables *self, const struct table_list *known,
                            const struct text_list *sources, const struct text_list *tables,
                            struct error *error)
{
    if (!known->is_whole)
        return error_set(error, ERROR_FATAL,
                         "a feed on several nodes knows its tables only while all its parts run; resume it, "
                         "or wait for that");
    struct catalog catalog = {0}; /* borrows its texts */
    VECTOR_EACH (table, known->tables)
        VECTOR_PUSH(catalog.tables)->topic = table->topic;
    struct text_list topics = {0};
    bool valid = true;
    VECTOR_EACH (written, *tables) {
        const char *topic = table_rescan_find(&catalog, *written);
        valid = valid && (topic != NULL || refuse_table(*written, NULL, false, error));
        if (valid)
            text_list_add(&topics, topic);
    }
    for (size_t index = 0; valid && index < topics.count; index++)
        VECTOR_EACH (source, *sources)
            add(self, *source, topics.items[index]);
    text_list_free(&topics);
    VECTOR_FREE(catalog.tables);
    return valid;
}

void owed_tables_remove(struct owed_tables *self, size_t index)
{
    free_table(&self->items[index]);
    VECTOR_REMOVE(*self, index);
}

static struct source_task *task_of(const struct owed_table *table, const struct feed *feed)
{
    VECTOR_EACH (task, feed->tasks)
        if (strcmp(task_checkpoint(task)->name, table->source) == 0)
            return task;
    return NULL;
}

void owed_tables_give(const struct owed_tables *self, struct feed *feed)
{
    INVARIANT(feed->phase == FEED_OPENED);
    VECTOR_EACH (table, *self) {
        struct source_task *task = task_of(table, feed);
        if (task != NULL && !text_list_has(&task->table_rescan.topics, table->topic))
            text_list_add(&task->table_rescan.topics, table->topic);
    }
}

/* A source that was dropped can come back only with a rescan of all its tables. */
bool owed_tables_forget_begun(struct owed_tables *self, const struct feed *feed)
{
    size_t kept = 0;
    VECTOR_EACH (table, *self) {
        const struct source_task *task = task_of(table, feed);
        if (task == NULL ||
            (task->state == TASK_RUNNING && table_rescan_has_begun(&task->table_rescan, &feed->ledger)))
            free_table(table);
        else
            self->items[kept++] = *table;
    }
    bool changed = kept < self->count;
    self->count = kept;
    return changed;
}

json_t *owed_tables_json(const struct owed_tables *self)
{
    json_t *array = json_array();
    VECTOR_EACH (table, *self)
        json_array_append_new(array, json_pack("{so so}", "source", json_text(table->source), "topic",
                                               json_text(table->topic)));
    return array;
}

bool owed_tables_read(struct owed_tables *self, const json_t *array)
{
    EACH_ELEMENT (table, array) {
        if (field_text(table, "topic")[0] == '\0')
            return false;
        add(self, field_text(table, "source"), field_text(table, "topic"));
    }
    return array == NULL || json_is_array(array);
}
