#include "tools/reader/rebuild.h"

#include <inttypes.h>

#include "drivers/source/table/sources.h"
#include "drivers/system/log.h"
#include "tools/reader/row_output.h"

static void add_stored_sources(struct rebuild *self, const struct stored_feed *feed, uint64_t topic_id)
{
    for (size_t index = 0; index < feed->catalogs.count; index++) {
        const struct catalog *catalog = &feed->catalogs.items[index];
        const struct source_checkpoint *stored = &feed->checkpoint.sources.items[index];
        const struct table_summary *table = catalog_find_table(catalog, topic_id);
        if (table == NULL)
            continue;
        struct rebuilt_source *source = rebuild_source(self, slice_of_text(stored->name));
        source->is_taken = true;
        source->columns.has_catalog =
            source_recall_columns(&catalog->driver, table->topic, &source->columns.record);
    }
}

static bool check_whole(const struct rebuild *self)
{
    bool is_whole = self->sources.count > 0;
    VECTOR_EACH (source, self->sources)
        is_whole &= source->is_whole;
    return self->files->missing == NULL || is_whole || table_files_refuse_missing(self->files, self->error);
}

/* Where a scan began and ended is not stored. A time is safe if the table is as at a RESOLVED beside it. */
static bool check_outside_scan(const struct rebuild *self)
{
    char wanted[TIMESTAMP_TEXT_SIZE];
    char last[TIMESTAMP_TEXT_SIZE];
    char next[TIMESTAMP_TEXT_SIZE];
    const struct table_files *files = self->files;
    return !self->has_scan || !self->has_later || (!self->has_earlier && !self->has_gap) ||
           error_set(self->error, ERROR_FATAL,
                     "%s may lie inside a scan of the table, when it was not complete; give --as-of %s or %s",
                     wall_format(files->wall, wanted), wall_format(files->last_resolved, last),
                     wall_format(files->next_resolved, next));
}

static void settle_columns(struct rebuild *self)
{
    VECTOR_EACH (source, self->sources) {
        bool has_rows = false;
        VECTOR_EACH (list, source->columns.lists)
            has_rows |= list->is_alive;
        const char *of = source->name[0] != '\0' ? " of source " : "";
        if (!column_lists_settle(&source->columns, self->files->is_latest) && source->columns.has_catalog)
            log_warning("the rows%s%s were written with different columns, and no scan had evened them out; "
                        "each is printed with its own",
                        of, source->name);
        if (has_rows && !source->is_taken && self->has_state)
            warn_of_untaken_table(source->name);
    }
}

static bool run_steps(struct rebuild *self)
{
    rebuild_read(self);
    if (has_failed(self->error) || !check_whole(self) || !check_outside_scan(self))
        return false;
    if (self->files->is_being_scanned && self->files->is_latest && self->lines == 0)
        return error_set(self->error, ERROR_FATAL,
                         "the table's first scan has not ended, so it is not complete; let the feed finish "
                         "(`tidemark run --until now`)");
    rebuild_replay(self);
    settle_columns(self);
    rebuild_print(self);
    return !has_failed(self->error) && finish_output(self->error) &&
           (self->broken_rows == 0 ||
            error_set(self->error, ERROR_FATAL,
                      "the sink lacks the earlier rows that %" PRIu64 " row%s on, so the output is not the "
                      "whole table; files were deleted, or it was never scanned: rescan it",
                      self->broken_rows, self->broken_rows == 1 ? " depends" : "s depend"));
}

bool rebuild_table(struct table_files *files, const struct stored_feed *feed, uint64_t topic_id,
                   size_t memory, struct error *error)
{
    struct rebuild self = {.files = files,
                           .error = error,
                           .has_state = feed->exists,
                           .rows = row_store_new(error),
                           .steps = sorter_new(step_order, memory / 2, error),
                           .survivors = sorter_new(survivor_order, memory / 2, error)};
    add_stored_sources(&self, feed, topic_id);
    bool is_printed = run_steps(&self);
    VECTOR_EACH (source, self.sources) {
        free(source->name);
        deletions_free(&source->deletions);
        column_lists_free(&source->columns);
    }
    VECTOR_FREE(self.sources);
    row_store_free(&self.rows);
    sorter_free(self.steps);
    sorter_free(self.survivors);
    return is_printed;
}
