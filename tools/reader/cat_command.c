/* tidemark cat: prints a sink's changes, or with --current a table's rows. */
#include "drivers/system/log.h"
#include "tools/reader/commands.h"
#include "tools/reader/rebuild.h"
#include "tools/reader/stream.h"

struct call {
    struct sink_place sink;
    struct stored_feed feed;
    struct table_filter filter;
    bool is_current;
    bool follows;
    int64_t wall; /* of --as-of, or NEVER */
    uint64_t memory;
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

static bool print_current(struct call *self, struct error *error)
{
    if (self->filter.tables.count != 1)
        return error_set(error, ERROR_USAGE, "--current prints one table; give --table once");
    return check_not_set_aside(self, self->filter.tables.items[0].topic_id, error) &&
           print_from_files(self, error);
}

static bool print_sink(struct call *self, const struct arguments *arguments, struct error *error)
{
    /* For changes, the state only helps to find a table by its name, so they can be read when it is damaged.
     */
    struct error ignored = {0};
    stored_feed_load(&self->feed, self->sink.state, self->is_current ? error : &ignored);
    bool is_printed = !has_failed(error) &&
                      table_filter_parse(&self->filter, arguments, &self->feed, error) &&
                      (self->is_current ? print_current(self, error)
                                        : stream_print(&self->sink, &self->filter, self->follows, error));
    table_filter_free(&self->filter);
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
