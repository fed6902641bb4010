/* tidemark verify: holds a sink to the guarantees, and to the databases that fed it. */
#include <errno.h>
#include <inttypes.h>

#include "dataplane/format/format.h"
#include "drivers/source/table/sources.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"
#include "tools/cli/source_flags.h"
#include "tools/reader/audit_database.h"
#include "tools/reader/commands.h"

struct verification {
    struct audit audit;
    struct source_flags sources;
    VECTOR(struct source_inspector *) databases;
    struct stored_feed feed;
    struct lake lake;
    struct text_list feed_sources; /* from the sink's state, or else from its rows */
    bool has_source_aside;         /* among those that are compared */
};

static bool parse_sources(struct source_flags *sources, const struct arguments *arguments,
                          struct error *error)
{
    if (arguments_value(arguments, "source") != NULL && !source_flags_parse(sources, arguments, error))
        return false;
    VECTOR_EACH (driver, sources->drivers)
        if (!source_check_comparable(*driver, error))
            return false;
    return true;
}

/* A URL without a name stands for the feed's only source, whatever that is called. */
static bool match_sources(struct verification *self)
{
    const struct text_list *known = &self->feed_sources;
    VECTOR_EACH (name, self->sources.names) {
        if (**name == '\0' && known->count == 1) {
            free(*name);
            *name = text_copy(known->items[0]);
        }
        if (known->count == 0 || text_list_has(known, *name) || (!self->feed.exists && **name != '\0'))
            continue;
        struct buffer flags = {0};
        VECTOR_EACH (other, *known)
            buffer_printf(&flags, " --source %s%sURL", *other, **other != '\0' ? "=" : "");
        error_set(self->audit.error, ERROR_USAGE, "the feed has no source named \"%s\"; give any of:%s",
                  *name, buffer_text(&flags));
        buffer_free(&flags);
        return false;
    }
    return true;
}

/* All that can fail quickly, before the long read. */
static bool prepare(struct verification *self, const struct arguments *arguments)
{
    struct audit *audit = &self->audit;
    if (!parse_sources(&self->sources, arguments, audit->error) ||
        !stored_feed_load(&self->feed, audit->sink->state, audit->error) ||
        !lake_open(&self->lake, audit->sink, &self->feed, arguments, audit->error) ||
        !lake_parse_filter(&self->lake, &self->feed, arguments, &audit->filter, audit->error))
        return false;
    VECTOR_EACH (source, self->feed.checkpoint.sources)
        text_list_add(&self->feed_sources, source->name);
    if (!match_sources(self))
        return false;
    if (!source_flags_take_hash_key(&self->sources, arguments, audit->error))
        return false;
    if (self->sources.hash_key.length > 0)
        audit->hasher = value_hasher_create(buffer_slice(&self->sources.hash_key));
    audit->compares = self->sources.urls.count > 0;
    audit->files_have_headers = format_has_header(&self->feed.checkpoint.format);
    for (size_t index = 0; index < self->sources.urls.count; index++) {
        struct source_inspector *database = self->sources.drivers.items[index]->inspect(
            self->sources.urls.items[index], &foreground_host, audit->error);
        if (database == NULL)
            return source_flags_blame(&self->sources, index, audit->error);
        *VECTOR_PUSH(self->databases) = database;
    }
    return true;
}

static const struct catalog *catalog_of(const struct stored_feed *feed, const char *name)
{
    for (size_t index = 0; index < feed->catalogs.count; index++)
        if (strcmp(feed->checkpoint.sources.items[index].name, name) == 0)
            return &feed->catalogs.items[index];
    return NULL;
}

static void add_databases(struct verification *self)
{
    struct audit *audit = &self->audit;
    VECTOR_EACH (table, audit->tables)
        if (!self->feed.exists && !text_list_has(&self->feed_sources, (*table)->source))
            text_list_add(&self->feed_sources, (*table)->source);
    if (!match_sources(self))
        return;
    for (size_t index = 0; index < self->databases.count; index++) {
        const char *name = self->sources.names.items[index];
        if (!audit_add_database(audit, self->databases.items[index], name, catalog_of(&self->feed, name))) {
            source_flags_blame(&self->sources, index, audit->error);
            return;
        }
    }
    VECTOR_EACH (source, self->feed.checkpoint.sources)
        if (text_list_has(&self->sources.names, source->name) && warn_of_gap(source))
            self->has_source_aside = self->feed.checkpoint.sources.count > 1;
    VECTOR_EACH (name, self->feed_sources)
        if (!text_list_has(&self->sources.names, *name))
            log_info("not compared, since no --source names it: source \"%s\"", *name);
}

static void explain_differences(const struct audit *audit, struct buffer *text)
{
    char resolved[TIMESTAMP_TEXT_SIZE];
    char age[UNITS_TEXT_SIZE];
    buffer_printf(text, "the feed and the database differ in %" PRIu64 " row%s\n", audit->differences,
                  audit->differences == 1 ? "" : "s");
    if (audit->later_differences > 0)
        buffer_printf(
            text,
            "the database has changed since the last RESOLVED: later rows in the sink touch %" PRIu64
            " of them\n",
            audit->later_differences);
    buffer_printf(
        text,
        "%s %s, %s ago, so any write since then shows as a "
        "difference; to rule that out, stop the writes, let the feed catch up (`tidemark run --until "
        "now`) and verify again\n"
        "deleted files, initial_scan=no and schema_change_policy=nobackfill also leave differences",
        audit->lake_tables > 0 ? "the tables were read at their newest snapshots, the last of"
                               : "the feed was replayed to its last RESOLVED,",
        timestamp_format_iso(audit->resolved.wall, resolved),
        format_duration(GREATER(clock_wall_ns() - audit->resolved.wall, 0), age));
}

static bool refuse(const struct audit *audit)
{
    struct buffer text = {0};
    if (audit->violations > 0)
        buffer_printf(&text, "%s has %" PRIu64 " violation%s of the guarantees%s", audit->sink->name,
                      audit->violations, audit->violations == 1 ? "" : "s",
                      audit->differences > 0 ? "\n" : "");
    if (audit->differences > 0)
        explain_differences(audit, &text);
    error_set(audit->error, ERROR_FATAL, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

static void print_blind_spots(const struct audit *audit)
{
    if (audit->unlisted_files == 0)
        printf("; every file is as it was published");
    else
        printf("; not checked for a cut at a line's end, a changed value or a lost neighbour: %" PRIu64
               " file%s in no manifest",
               audit->unlisted_files, audit->unlisted_files == 1 ? "" : "s");
    if (audit->absent_files > 0)
        printf("; gone, as after a reader or a clean-up: %" PRIu64 " published file%s", audit->absent_files,
               audit->absent_files == 1 ? "" : "s");
}

static bool print_summary(const struct audit *audit, bool has_tables)
{
    char time[TIMESTAMP_TEXT_SIZE];
    /* Scripts read this line, so its words do not change with the numbers. */
    printf("ok: %" PRIu64 " rows in %" PRIu64 " files, %" PRIu64 " %s", audit->rows, audit->files,
           has_tables ? audit->lake_tables : audit->resolved_files,
           has_tables ? "Iceberg tables" : "RESOLVED");
    if (audit->resolved.wall > 0)
        printf(" up to %s", timestamp_format_iso(audit->resolved.wall, time));
    size_t tables = 0;
    VECTOR_EACH (table, audit->tables)
        tables += (*table)->is_compared && (*table)->is_in_database;
    if (audit->compares)
        printf("; %" PRIu64 " rows of %zu tables equal the database", audit->compared_rows, tables);
    if (!has_tables)
        print_blind_spots(audit);
    return (puts("") >= 0 && fflush(stdout) == 0) || errno == EPIPE ||
           error_set(audit->error, ERROR_FATAL, "the sink is right, but the summary cannot be written: %s",
                     strerror(errno));
}

static bool examine(struct verification *self)
{
    struct audit *audit = &self->audit;
    bool has_tables = self->lake.catalog != NULL;
    if (has_tables)
        audit_read_tables(audit, &self->lake);
    else
        audit_read_files(audit);
    audit_apply_deletions(audit);
    if (audit->compares && audit->resolved.wall > 0 && !has_failed(audit->error))
        add_databases(self);
    if (has_tables)
        audit_expect_tables(audit, &self->lake);
    if (has_failed(audit->error) || !table_filter_check_found(&audit->filter, audit->error))
        return false;
    audit_replay(audit);
    audit_compare(audit);
    if (has_failed(audit->error))
        return false;
    if (audit->violations > 0 || audit->differences > 0)
        return refuse(audit);
    if (self->has_source_aside)
        return error_set(audit->error, ERROR_FATAL,
                         "the rows happen to be equal, but a source with a gap is not kept up; rescan it, or "
                         "leave out its --source");
    if (audit->tables_set_aside > 0)
        return error_set(audit->error, ERROR_FATAL,
                         "the feed has set %" PRIu64 " table%s aside, and only the rest equals the database; "
                         "mend %s and let the feed catch up, or give --exclude",
                         audit->tables_set_aside, audit->tables_set_aside == 1 ? "" : "s",
                         audit->tables_set_aside == 1 ? "it" : "them");
    if (audit->compares && audit->resolved.wall == 0)
        return error_set(audit->error, ERROR_FATAL,
                         "%s has no %s, so it has no state to compare; let the feed finish its "
                         "initial scan (`tidemark run --until now`)",
                         audit->sink->name, has_tables ? "snapshot" : "RESOLVED file");
    return print_summary(audit, has_tables);
}

static bool verify_sink(const struct sink_place *sink, const struct arguments *arguments, struct error *error)
{
    uint64_t memory = 0;
    if (!memory_flag_parse(arguments, &memory, error))
        return false;
    struct verification self = {0};
    audit_init(&self.audit, sink, memory, error);
    bool is_right = prepare(&self, arguments) && examine(&self);
    VECTOR_EACH (database, self.databases)
        (*database)->close(*database);
    VECTOR_FREE(self.databases);
    text_list_free(&self.feed_sources);
    lake_close(&self.lake);
    stored_feed_free(&self.feed);
    source_flags_free(&self.sources);
    audit_free(&self.audit);
    return is_right;
}

static bool verify(const struct arguments *arguments, struct error *error)
{
    const char *given = arguments_require(arguments, "sink", error);
    if (given == NULL)
        return false;
    struct sink_place sink;
    bool is_right = sink_place_open(&sink, given, arguments, error) && verify_sink(&sink, arguments, error);
    sink_place_close(&sink);
    return is_right;
}

static const struct flag flags[] = {
    {"sink", "SINK", false, "the feed's folder, or s3://BUCKET/PREFIX"},
    STATE_FLAG,
    {"source", "[NAME=]URL", true, "also compare with this database, which must be at rest"},
    {"table", "TABLE", true, "look only at this table, named as SQL writes it"},
    {"exclude", "TABLE", true, "leave this table out"},
    {"hash-key-file", "FILE", false, "the feed's hash key, to compare its hashed columns too"},
    CATALOG_FLAG,
    MEMORY_FLAG,
    {0},
};

const struct subcommand verify_command = {
    .name = "verify",
    .usage = "--sink SINK [--source [NAME=]URL]... [--table TABLE]... [--exclude TABLE]...",
    .summary = "Check a sink against the guarantees, and against its databases.",
    .flags = flags,
    .run = verify,
};
