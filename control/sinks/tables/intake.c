#include "control/sinks/tables/intake.h"

#include "control/commit/layouts_file.h"
#include "control/filters/filter_json.h"
#include "drivers/disk/link.h"

/* Layouts that came for another table's sake may have ended a hold too early, so new columns prolong it. */
static void end_holds(struct table_state *state, const char *source, int64_t wall)
{
    bool has_news = columns_mapping_from(&state->columns, source, wall) != NULL;
    VECTOR_EACH (hold, state->holds)
        if ((hold->until == NEVER || has_news) && strcmp(hold->source, source) == 0)
            hold->until = wall;
}

void intake_release_holds(struct journal *journal)
{
    VECTOR_EACH (table, journal->tables)
        VECTOR_EACH (hold, (*table)->state.holds)
            if (!stage_has_source(journal->context, hold->source))
                hold->until = LESSER(hold->until, hold->from);
}

/* Shards may call their databases differently, and share their tables all the same. So the first decides. */
static void choose_default_schema(const struct journal *journal, struct table_state *state,
                                  const char *chosen)
{
    if (state->columns.mappings.count > 0 || strchr(state->topic, '.') != NULL)
        return;
    VECTOR_EACH (table, journal->tables)
        if ((*table)->state.columns.mappings.count > 0 && strchr((*table)->state.topic, '.') == NULL) {
            chosen = (*table)->state.columns.default_schema;
            break;
        }
    state->columns.default_schema = chosen != NULL ? text_copy(chosen) : NULL;
}

/* A table's variants follow one another. */
static bool learn_layouts(struct journal *journal, const struct source_layouts *news,
                          enum wide_numeric numeric)
{
    VECTOR(struct layout) layouts = {0};
    struct text_list topics = {0};
    bool is_sound = true;
    for (struct slice rest = buffer_slice(&news->layouts); is_sound && rest.length > 0;)
        is_sound = layout_list_take(&rest, VECTOR_PUSH(layouts));
    for (size_t first = 0, end = 0; is_sound && first < layouts.count; first = end) {
        const char *topic = layouts.items[first].topic;
        while (end < layouts.count && strcmp(layouts.items[end].topic, topic) == 0)
            end++;
        struct table_state *state = &journal_table(journal, topic)->state;
        choose_default_schema(journal, state, layouts.items[first].default_schema);
        columns_learn(&state->columns, news->source, news->wall, &layouts.items[first], end - first, numeric);
        text_list_add(&topics, topic);
    }
    text_list_sort(&topics);
    for (size_t index = 0; is_sound && index < journal->tables.count; index++) {
        struct table_state *state = &journal->tables.items[index]->state;
        if (!text_list_has_sorted(&topics, state->topic))
            columns_learn(&state->columns, news->source, news->wall, NULL, 0, numeric);
        end_holds(state, news->source, news->wall);
    }
    VECTOR_EACH (layout, layouts)
        layout_free(layout);
    VECTOR_FREE(layouts);
    text_list_free(&topics);
    return is_sound;
}

static bool take_layouts(struct journal *journal, const struct spooled_file *file, enum wide_numeric numeric,
                         struct error *error)
{
    struct spool spool = journal->context->host->spool;
    struct buffer bytes = {0};
    struct source_layouts news = {0};
    bool is_taken = spool_folder_read(spool, file, 0, file->bytes, &bytes, error);
    if (is_taken &&
        !(layouts_file_decode(&news, buffer_slice(&bytes), error) && learn_layouts(journal, &news, numeric)))
        is_taken = error_set(error, ERROR_FATAL, "%s/%s is damaged; remove it", spool.root, file->path);
    source_layouts_free(&news);
    buffer_free(&bytes);
    return is_taken;
}

static bool note_deletion(struct table_state *state, const struct typed_change *change, struct error *error)
{
    struct row_filter filter;
    bool is_sound = row_filter_parse(&filter, change->where);
    region_free(&filter.region);
    if (!is_sound)
        return error_set(error, ERROR_FATAL,
                         "a delete_where of %s is of an unknown kind; upgrade the appliance", state->topic);
    struct partial_truncation *deletion = VECTOR_PUSH(state->deletions);
    deletion->source = text_copy(change->origin->source);
    deletion->wall = change->time.wall;
    buffer_assign(&deletion->where, change->where);
    return true;
}

/* Only a scan's first row can be one. */
static bool note_truncations(struct lake_table *table, struct change_file *file, struct error *error)
{
    uint64_t rows = !file->heading.has_truncate ? 0 : file->heading.is_scan ? 1 : file->reader->footer.rows;
    for (uint64_t row = 0; row < rows; row++) {
        struct typed_change change;
        if (!change_file_read(file, row, &change, error))
            return false;
        if (change.operation == OPERATION_DELETE_WHERE && !note_deletion(&table->state, &change, error))
            return false;
        if (change.operation != OPERATION_TRUNCATE)
            continue;
        *VECTOR_PUSH(table->state.truncations) =
            (struct truncation){text_copy(change.origin->source), change.time};
        table->next_check_ns = 0;
    }
    return true;
}

static void hold_for_layouts(struct table_state *state, const struct change_origin *origin, int64_t wall)
{
    if (mapping_has_layout(columns_mapping_before(&state->columns, origin->source, NEVER), &origin->layout))
        return;
    VECTOR_EACH (hold, state->holds)
        if (hold->until == NEVER && strcmp(hold->source, origin->source) == 0) {
            hold->from = LESSER(hold->from, wall);
            return;
        }
    *VECTOR_PUSH(state->holds) = (struct hold){text_copy(origin->source), wall, NEVER};
}

static bool link_file(const struct stage_context *context, const char *path, const char *name,
                      struct error *error)
{
    char *spooled = text_format("%s/%s", context->host->spool.root, path);
    char *waiting = text_format("%s/%s", context->folder, name);
    int result = file_link(spooled, waiting);
    if (result < 0)
        error_set(error, ERROR_FATAL,
                  "cannot link %s to %s: %s; format=iceberg needs a state folder with room and hard links",
                  spooled, waiting, strerror(-result));
    free(spooled);
    free(waiting);
    return result == 0;
}

static bool take_changes(struct journal *journal, const struct spooled_file *spooled, struct error *error)
{
    const char *slash = strrchr(spooled->path, '/');
    struct waiting_file waiting = {.name = text_copy(slash != NULL ? slash + 1 : spooled->path),
                                   .bytes = spooled->bytes,
                                   .schema = spooled->schema};
    struct change_file *file = link_file(journal->context, spooled->path, waiting.name, error)
                                   ? waiting_file_open(journal->context, &waiting, error)
                                   : NULL;
    struct lake_table *table = file != NULL ? journal_table(journal, file->layout->topic) : NULL;
    bool is_taken = table != NULL && note_truncations(table, file, error);
    if (is_taken) {
        change_file_walls(file, &waiting.least_wall, &waiting.greatest_wall);
        waiting.is_scan = file->heading.is_scan;
        waiting.source = text_copy(waiting.is_scan ? file->heading.origins.items->source : "");
        *VECTOR_PUSH(table->state.waiting) = waiting;
        for (size_t index = 0; !waiting.is_scan && index < file->heading.origins.count; index++)
            hold_for_layouts(&table->state, &file->heading.origins.items[index], waiting.least_wall);
    } else {
        free(waiting.name);
    }
    waiting_file_close(file);
    return is_taken;
}

static bool take_file(struct journal *journal, const struct spooled_file *file, enum wide_numeric numeric,
                      struct error *error)
{
    if (is_resolved_file(file)) {
        journal->resolved = GREATER(journal->resolved, file_name_wall(file->path));
        journal->newest_wall = GREATER(journal->newest_wall, journal->resolved);
        return true;
    }
    const char *suffix = strrchr(file->path, '.');
    return suffix != NULL && strcmp(suffix, LAYOUTS_SUFFIX) == 0 ? take_layouts(journal, file, numeric, error)
                                                                 : take_changes(journal, file, error);
}

bool intake_take(struct journal *journal, const struct spooled_files *files, enum wide_numeric numeric,
                 struct error *error)
{
    struct stage_context *context = journal->context;
    VECTOR_EACH (file, *files) {
        if (strcmp(file->path, journal->taken) <= 0)
            continue;
        if (!stage_goes_on(context, 0, error) || !take_file(journal, file, numeric, error))
            return false;
        free(journal->taken);
        journal->taken = text_copy(file->path);
    }
    journal->newest_wall = GREATER(journal->newest_wall, context->host->complete.wall);
    return store_sync(context->local, "", error) && journal_store(journal, error) &&
           context->host->confirm(context->host, files->items, files->count, error);
}
