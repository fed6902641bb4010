#include "tools/reader/snapshot.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/sinks/tables/names.h"
#include "dataplane/format/parquet/change_schema.h"
#include "tools/reader/row_output.h"

int64_t snapshot_wall(const struct iceberg_snapshot *snapshot)
{
    const char *text = iceberg_snapshot_property(snapshot, RESOLVED_PROPERTY);
    struct timestamp time;
    return text != NULL && timestamp_parse(text, &time) ? time.wall : 0;
}

bool snapshot_refuse_unscanned(const char *table, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "table %s has no snapshot, so it is not complete; let the feed finish its scan (`tidemark "
        "run --until now`)",
        table);
}

static bool choose(struct snapshot *self, const char *topic, int64_t wall, struct error *error)
{
    const struct iceberg_snapshots *snapshots = iceberg_table_snapshots(self->table);
    VECTOR_EACH (snapshot, *snapshots)
        if (wall == NEVER || (snapshot_wall(snapshot) != 0 && snapshot_wall(snapshot) <= wall))
            self->chosen = snapshot;
    char wanted[TIMESTAMP_TEXT_SIZE];
    char oldest[TIMESTAMP_TEXT_SIZE];
    if (self->chosen == NULL)
        return error_set(
            error, ERROR_FATAL,
            "%s is before the end of the table's first scan, or has expired (snapshot_retention); "
            "the oldest snapshot is of %s",
            wall_format(wall, wanted), wall_format(snapshot_wall(snapshots->items), oldest));
    self->wall = snapshot_wall(self->chosen);
    return self->wall != 0 ||
           error_set(error, ERROR_FATAL,
                     "another program has written to table %s, so its rows are not the source's; roll that "
                     "snapshot back, or give --as-of",
                     topic);
}

/* Only a snapshot at which the columns changed describes them. The table's property is the newest. */
static void find_description(struct snapshot *self)
{
    const char *text = NULL;
    VECTOR_EACH (snapshot, *iceberg_table_snapshots(self->table)) {
        const char *own = iceberg_snapshot_property(snapshot, COLUMNS_PROPERTY);
        if (own != NULL && (snapshot <= self->chosen || text == NULL)) {
            text = own;
            self->description_is_newer = snapshot > self->chosen;
        }
    }
    text = text != NULL ? text : iceberg_table_property(self->table, COLUMNS_PROPERTY);
    self->description = text != NULL ? json_loads(text, 0, NULL) : NULL;
}

/* 0 if the cut lacks the table. */
static int64_t cut_snapshot_of(const struct cut *cut, const char *topic)
{
    VECTOR_EACH (table, cut->tables)
        if (strcmp(table->topic, topic) == 0)
            return table->snapshot_id;
    return 0;
}

/* Beside a running feed, a newer cut may have let that snapshot expire; the table is then newer too. */
static bool has_reached(const struct iceberg_table *table, int64_t id, int64_t wall)
{
    if (iceberg_table_exists(table))
        VECTOR_EACH (snapshot, *iceberg_table_snapshots(table))
            if (snapshot->id == id || snapshot_wall(snapshot) > wall)
                return true;
    return false;
}

static bool try_to_open(struct snapshot *self, const struct lake *lake, const struct lake_entry *entry,
                        int64_t wall, struct error *error)
{
    self->table = iceberg_table_open(lake->catalog, entry->name->schema, entry->name->table, NULL, error);
    if (self->table == NULL)
        return false;
    int64_t in_cut = cut_snapshot_of(&lake->cut, entry->topic);
    if (in_cut != 0 && !has_reached(self->table, in_cut, lake->cut.wall))
        return error_set(error, ERROR_FATAL,
                         "table %s lacks snapshot %" PRId64 ", which " CUT_PATH
                         " names, so it was restored or replaced; put back its newest copy, or rescan it",
                         entry->topic, in_cut);
    self->is_yet_to_come =
        !iceberg_table_exists(self->table) || iceberg_table_snapshots(self->table)->count == 0;
    if (self->is_yet_to_come)
        return snapshot_refuse_unscanned(entry->topic, error);
    return choose(self, entry->topic, wall, error) && iceberg_table_choose(self->table, self->chosen, error);
}

bool snapshot_open(struct snapshot *self, const struct lake *lake, const struct lake_entry *entry,
                   int64_t wall, struct error *error)
{
    struct attempts attempts = {.error = error};
    *self = (struct snapshot){0};
    while (!try_to_open(self, lake, entry, wall, &attempts.failure)) {
        if (!attempts_go_on(&attempts))
            return false;
        snapshot_close(self);
    }
    find_description(self);
    return true;
}

void snapshot_close(struct snapshot *self)
{
    if (self->table != NULL)
        iceberg_table_close(self->table);
    json_decref(self->description);
    *self = (struct snapshot){0};
}

static const json_t *group_of(const struct snapshot *self, const char *source)
{
    EACH_ELEMENT (group, self->description)
        EACH_ELEMENT (name, json_object_get(group, "sources"))
            if (json_is_string(name) && strcmp(json_string_value(name), source) == 0)
                return group;
    return NULL;
}

static struct source_column column_of(const json_t *column)
{
    return (struct source_column){(int32_t)json_integer_value(json_object_get(column, "id")),
                                  field_text(column, "name"),
                                  json_string_value(json_object_get(column, "form"))};
}

/* A newer description still has the forms of the columns that have stayed. */
static void describe_by_schema(const struct snapshot *self, const json_t *group,
                               struct source_columns *described)
{
    VECTOR_EACH (field, iceberg_table_schema(self->table)->children) {
        if (strcmp(field->name, EXACT_NAME) == 0 || strcmp(field->name, SOURCE_NAME) == 0 ||
            strcmp(field->name, HIDDEN_KEY_NAME) == 0)
            continue;
        struct source_column *own = VECTOR_PUSH(described->columns);
        *own = (struct source_column){.id = field->id, .name = field->name};
        EACH_ELEMENT (column, json_object_get(group, "columns"))
            if (column_of(column).id == field->id)
                own->form = column_of(column).form;
    }
}

bool snapshot_describe(const struct snapshot *self, const char *source, struct source_columns *described)
{
    const json_t *group = group_of(self, source);
    *described = (struct source_columns){0};
    if (self->description_is_newer) {
        describe_by_schema(self, group, described);
        return true;
    }
    EACH_ELEMENT (column, json_object_get(group, "columns")) {
        *VECTOR_PUSH(described->columns) = column_of(column);
        if (parquet_field_find_id(iceberg_table_schema(self->table), column_of(column).id) < 0)
            return false;
    }
    const json_t *key = json_object_get(group, "key");
    EACH_ELEMENT (id, key)
        VECTOR_EACH (column, described->columns)
            if (column->id == json_integer_value(id))
                *VECTOR_PUSH(described->key) = (size_t)(column - described->columns.items);
    return group != NULL && described->key.count == json_array_size(key);
}

void source_columns_free(struct source_columns *self)
{
    VECTOR_FREE(self->columns);
    VECTOR_FREE(self->key);
}
