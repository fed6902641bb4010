/* tidemark cat: prints a sink's changes, or with --current a table's rows. */
#include "drivers/system/log.h"
#include "tools/reader/commands.h"
#include "tools/reader/rebuild.h"
#include "tools/reader/row_output.h"
#include "tools/reader/snapshot_rows.h"
#include "tools/reader/stream.h"

struct call {
    struct sink_place sink;
    struct stored_feed feed;
    struct lake lake;
    struct table_filter filter;
    bool is_current;
    bool follows;
    int64_t wall; /* of --as-of, or NEVER */
    uint64_t memory;
    struct text_list printed_sources; /* of a snapshot's rows */
};

/* A time inside a transaction, such as a row's own, stands for that transaction's end. */
static bool parse_time(const char *text, int64_t *wall, struct error *error)
{
    struct timestamp time = {NEVER, 0};
    if (text != NULL && (!timestamp_parse(text, &time) || time.wall >= WALL_MAX))
        return error_set(error, ERROR_USAGE, "--as-of cannot be \"%s\"; it takes " TIME_FORMS, text);
    *wall = time.wall + (time.logical > 0);
    return true;
}

static bool parse_flags(struct call *self, const struct arguments *arguments, struct error *error)
{
    const char *as_of = arguments_value(arguments, "as-of");
    self->is_current = arguments_value(arguments, "current") != NULL;
    self->follows = arguments_value(arguments, "follow") != NULL;
    if (arguments->operand == NULL)
        return error_set(error, ERROR_USAGE, "name the sink's folder, as in `tidemark cat ./lake`");
    if (as_of != NULL && !self->is_current)
        return error_set(error, ERROR_USAGE, "--as-of is for a table's rows; add --current");
    if (self->is_current && self->follows)
        return error_set(error, ERROR_USAGE, "--current prints a table once; leave out --follow");
    return parse_time(as_of, &self->wall, error) && memory_flag_parse(arguments, &self->memory, error);
}

/* RESOLVED does not speak for such a table. */
static bool check_not_set_aside(const struct call *self, uint64_t topic_id, struct error *error)
{
    VECTOR_EACH (catalog, self->feed.catalogs)
        VECTOR_EACH (table, catalog->set_aside) {
            if (topic_id_of(table->topic) != topic_id)
                continue;
            if (self->wall == NEVER)
                return error_set(error, ERROR_FATAL,
                                 "the table is set aside, so its rows are not current; mend it, or give "
                                 "--as-of a time before that:\n%s",
                                 table->reason);
            log_warning("the table is set aside; from then on its rows are not the database's");
        }
    return true;
}

/* Plain rows are an export's, whose files are the table. */
static bool print_export(struct call *self, const struct table_files *files, struct error *error)
{
    return (files->missing == NULL || table_files_refuse_missing(files, error)) &&
           stream_print(&self->sink, &self->filter, false, error);
}

static bool print_from_files(struct call *self, struct error *error)
{
    struct named_table *table = self->filter.tables.items;
    struct table_files files;
    if (table_files_find(&files, &self->sink, &self->feed, table->topic_id, self->wall, error))
        table->is_found |= files.format != NULL || files.missing != NULL;
    bool is_printed = !has_failed(error) && table_filter_check_found(&self->filter, error);
    if (is_printed && !self->feed.exists)
        log_warning("without the feed's state%s, deleted files and columns that changed with no scan go "
                    "unnoticed",
                    self->sink.is_remote ? " (--state)" : "");
    if (is_printed && files.format != NULL && !files.format->reader.has_changes)
        is_printed = print_export(self, &files, error);
    else if (is_printed)
        is_printed = rebuild_table(&files, &self->feed, table->topic_id, self->memory, error);
    table_files_free(&files);
    return is_printed;
}

static bool is_taken(const struct call *self, const char *source)
{
    for (size_t index = 0; index < self->feed.catalogs.count; index++)
        if (strcmp(self->feed.checkpoint.sources.items[index].name, source) == 0)
            return catalog_find_table(&self->feed.catalogs.items[index],
                                      self->filter.tables.items[0].topic_id) != NULL;
    return false;
}

static bool print_row(void *context, const struct snapshot_row *row)
{
    struct call *self = context;
    if (!text_list_has(&self->printed_sources, row->source)) {
        text_list_add(&self->printed_sources, row->source);
        if (self->feed.exists && !is_taken(self, row->source))
            warn_of_untaken_table(row->source);
    }
    return row_output_print(row->object, row->source);
}

/* An idle table gets no snapshot, so one that is older than the time may well be right. */
static bool check_lake_time(const struct call *self, const struct snapshot *snapshot, struct error *error)
{
    char wanted[TIMESTAMP_TEXT_SIZE];
    char taken[TIMESTAMP_TEXT_SIZE];
    if (self->wall == NEVER || self->wall == snapshot->wall)
        return true;
    const struct iceberg_snapshots *all = iceberg_table_snapshots(snapshot->table);
    int64_t known = GREATER(self->lake.cut.wall, snapshot_wall(&all->items[all->count - 1]));
    known = GREATER(known, self->feed.checkpoint.resolved);
    if (self->wall > known)
        return error_set(error, ERROR_FATAL,
                         "the table is not known to be complete at %s, but only up to %s; let the feed catch "
                         "up, or leave out --as-of",
                         wall_format(self->wall, wanted), wall_format(known, taken));
    log_info("the newest snapshot at that time is of %s", wall_format(snapshot->wall, taken));
    return true;
}

static bool print_from_snapshot(struct call *self, struct error *error)
{
    const struct named_table *table = self->filter.tables.items;
    const struct lake_entry *entry = lake_find(&self->lake, table->topic_id);
    if (entry == NULL)
        return table_filter_check_found(&self->filter, error) &&
               snapshot_refuse_unscanned(table->written, error);
    struct snapshot snapshot;
    if (snapshot_open(&snapshot, &self->lake, entry, self->wall, error) &&
        check_lake_time(self, &snapshot, error))
        VECTOR_EACH (file, *iceberg_table_files(snapshot.table))
            if (!snapshot_read_file(&snapshot, *file, self->sink.is_remote, print_row, self, error))
                break;
    snapshot_close(&snapshot);
    text_list_free(&self->printed_sources);
    return !has_failed(error) && finish_output(error);
}

static bool print_current(struct call *self, struct error *error)
{
    if (self->filter.tables.count != 1 || self->filter.tables.items[0].pattern.count > 0)
        return error_set(error, ERROR_USAGE, "--current prints one table; give --table once, and no pattern");
    VECTOR_EACH (source, self->feed.checkpoint.sources)
        warn_of_gap(source);
    return check_not_set_aside(self, self->filter.tables.items[0].topic_id, error) &&
           (self->lake.catalog != NULL ? print_from_snapshot : print_from_files)(self, error);
}

static bool print_changes(struct call *self, struct error *error)
{
    if (self->lake.catalog != NULL)
        return error_set(
            error, ERROR_USAGE,
            "%s has Iceberg tables, which keep no changes; print one with --current --table NAME",
            self->sink.name);
    return stream_print(&self->sink, &self->filter, self->follows, error);
}

static bool print_sink(struct call *self, const struct arguments *arguments, struct error *error)
{
    /* Changes need the state only to find a table by its name, so they can be read when it is damaged. */
    struct error ignored = {0};
    stored_feed_load(&self->feed, self->sink.state, self->is_current ? error : &ignored);
    bool is_printed = !has_failed(error) &&
                      lake_open(&self->lake, &self->sink, &self->feed, arguments, error) &&
                      lake_parse_filter(&self->lake, &self->feed, arguments, &self->filter, error) &&
                      (self->is_current ? print_current : print_changes)(self, error);
    table_filter_free(&self->filter);
    lake_close(&self->lake);
    stored_feed_free(&self->feed);
    return is_printed;
}

static bool cat(const struct arguments *arguments, struct error *error)
{
    struct call self = {0};
    if (!parse_flags(&self, arguments, error))
        return false;
    /* Part of a table is no success. */
    if (!self.is_current)
        stream_catch_signals();
    bool is_printed = sink_place_open(&self.sink, arguments->operand, arguments, error) &&
                      print_sink(&self, arguments, error);
    sink_place_close(&self.sink);
    return is_printed;
}

static const struct flag flags[] = {
    {"table", "TABLE", true, "print only this table, named as SQL writes it"},
    {"follow", NULL, false, "go on printing as the feed publishes more"},
    {"current", NULL, false, "print the rows that one table has, in place of its changes"},
    {"as-of", "TIME", false, "with --current: the rows that it had at this time"},
    STATE_FLAG,
    CATALOG_FLAG,
    MEMORY_FLAG,
    {0},
};

const struct subcommand cat_command = {
    .name = "cat",
    .usage = "SINK [--table TABLE]... [--follow | --current [--as-of TIME]]",
    .summary = "Print a sink's changes in order, or a table's rows.",
    .flags = flags,
    .operand = "SINK",
    .run = cat,
};
