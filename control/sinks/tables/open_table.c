#include "control/sinks/tables/open_table.h"

#include <inttypes.h>

#include "control/sinks/tables/names.h"
#include "control/sinks/tables/table_schema.h"

static struct iceberg_table *open_at_mark(const struct open_table *self, struct iceberg_mark mark,
                                          struct error *error)
{
    struct iceberg_name name = table_name_of_topic(self->state->topic, self->state->columns.default_schema);
    struct iceberg_owner owner = {self->context->host->feed_id, mark};
    struct iceberg_table *table =
        iceberg_table_open(self->context->catalog, name.schema, name.table, &owner, error);
    free(name.schema);
    free(name.table);
    return table;
}

/* A truncate makes a table right again, even if it was removed or set back. */
static bool open_iceberg(struct open_table *self, struct error *error)
{
    struct table_state *state = self->state;
    if ((self->iceberg = open_at_mark(self, state->mark, error)) != NULL)
        return true;
    if (error->kind == ERROR_TRANSIENT || state->truncations.count == 0 ||
        (self->iceberg = open_at_mark(self, (struct iceberg_mark){0}, error)) == NULL)
        return false;
    state->lost_through = GREATER(state->lost_through, GREATER(state->applied - 1, 1));
    state->mark = (struct iceberg_mark){0};
    return true;
}

/* With Tidemark's own columns alone. The first snapshot brings the others, under ids that no catalog changes.
 */
static bool create(struct open_table *self, struct error *error)
{
    const struct table_columns *columns = &self->state->columns;
    bool has_sources = columns->mappings.items[0].source[0] != '\0';
    struct parquet_field own = table_schema_of_own(has_sources);
    bool is_made = iceberg_table_create(self->iceberg, &own, has_sources ? SOURCE_NAME : NULL,
                                        self->context->options.deletes == DELETES_VECTORS, error);
    parquet_field_free(&own);
    return is_made;
}

const struct iceberg_snapshot *open_table_snapshot(const struct open_table *self)
{
    const struct iceberg_snapshots *snapshots = iceberg_table_snapshots(self->iceberg);
    return snapshots->count > 0 ? &snapshots->items[snapshots->count - 1] : NULL;
}

int64_t open_table_wall(const struct open_table *self)
{
    const struct iceberg_snapshot *snapshot = open_table_snapshot(self);
    const char *text = snapshot != NULL ? iceberg_snapshot_property(snapshot, RESOLVED_PROPERTY) : NULL;
    struct timestamp time = {0};
    return text != NULL && timestamp_parse(text, &time) ? time.wall : 0;
}

/* A table is a snapshot ahead of its state after a crash. If it is further, the state is an old copy. */
static void catch_up(struct open_table *self, int64_t newest_wall)
{
    struct table_state *state = self->state;
    int64_t wall = open_table_wall(self);
    int32_t last_id = iceberg_table_last_field_id(self->iceberg);
    if (wall > newest_wall || last_id > state->columns.last_id) {
        state->lost_through = GREATER(state->lost_through, wall - 1);
        columns_renumber(&state->columns, iceberg_table_schema(self->iceberg), last_id);
    } else if (wall > state->applied) {
        /* A replaced writer's late snapshot may have only a part of what is pending here. */
        state->lost_through = table_state_is_divided_at(state, wall) ? wall - 1 : 0;
    }
    table_state_apply(state, wall);
}

struct open_table *open_table_open(struct stage_context *context, struct table_state *state,
                                   int64_t newest_wall, struct error *error)
{
    INVARIANT(state->columns.mappings.count > 0);
    struct open_table *self = NEW(struct open_table);
    *self = (struct open_table){.context = context, .state = state};
    key_index_init(&self->index, context, &self->files);
    if (!open_iceberg(self, error) || (!iceberg_table_exists(self->iceberg) && !create(self, error))) {
        open_table_close(self);
        return NULL;
    }
    file_set_open(&self->files, self->iceberg);
    catch_up(self, newest_wall);
    return self;
}

void open_table_close(struct open_table *self)
{
    if (self == NULL)
        return;
    key_index_clear(&self->index);
    file_set_close(&self->files);
    if (self->iceberg != NULL)
        iceberg_table_close(self->iceberg);
    free(self);
}

struct parquet_field open_table_schema_at(const struct open_table *self, int64_t wall)
{
    struct mappings mappings = columns_mappings_before(&self->state->columns, wall);
    struct parquet_field schema =
        table_schema_of(&self->state->columns, mappings, iceberg_table_schema(self->iceberg));
    VECTOR_FREE(mappings);
    return schema;
}

/* To be freed. NULL if the table has it already. */
static char *describe_new_columns(const struct open_table *self, int64_t wall)
{
    struct mappings mappings = columns_mappings_before(&self->state->columns, wall);
    char *description = table_schema_describe(mappings);
    const char *stored = iceberg_table_property(self->iceberg, COLUMNS_PROPERTY);
    VECTOR_FREE(mappings);
    if (stored == NULL || strcmp(stored, description) != 0)
        return description;
    free(description);
    return NULL;
}

bool open_table_commit(struct open_table *self, int64_t wall, bool is_rewrite, struct error *error)
{
    char feed[17];
    char time[TIMESTAMP_TEXT_SIZE];
    snprintf(feed, sizeof feed, "%016" PRIx64, self->context->host->feed_id);
    struct parquet_field schema = open_table_schema_at(self, wall);
    char *description = describe_new_columns(self, wall);
    struct iceberg_change change = {.is_rewrite = is_rewrite};
    if (!iceberg_schema_equal(&schema, iceberg_table_schema(self->iceberg)))
        change.schema = &schema;
    *VECTOR_PUSH(change.properties) = (struct iceberg_property){FEED_PROPERTY, feed};
    *VECTOR_PUSH(change.properties) =
        (struct iceberg_property){RESOLVED_PROPERTY, timestamp_format(timestamp_at(wall, 0), time)};
    if (description != NULL)
        *VECTOR_PUSH(change.properties) = (struct iceberg_property){COLUMNS_PROPERTY, description};
    bool differs =
        file_set_list_changes(&self->files, &change) || change.schema != NULL || description != NULL;
    bool is_committed = !differs || iceberg_table_commit(self->iceberg, &change, error);
    VECTOR_FREE(change.added);
    VECTOR_FREE(change.removed);
    VECTOR_FREE(change.deletions);
    VECTOR_FREE(change.properties);
    parquet_field_free(&schema);
    free(description);
    if (!is_committed)
        return false;
    file_set_settle(&self->files);
    /* Nothing is lost if someone removes a table that was dropped. */
    bool is_over = self->files.files.count == 0 && table_state_is_gone(self->state);
    self->state->mark = is_over ? (struct iceberg_mark){0} : iceberg_table_mark(self->iceberg);
    return true;
}
