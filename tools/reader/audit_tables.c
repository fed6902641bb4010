/* Reads each Iceberg table's newest snapshot, checks its files and history, and files each row under its key.
 * The replay then finds a key that is there twice. */
#include <inttypes.h>

#include "tools/reader/audit.h"
#include "tools/reader/row_reader.h"
#include "tools/reader/snapshot_rows.h"

struct table_reading {
    struct audit *audit;
    const struct lake *lake;
    const struct lake_entry *entry;
    struct snapshot snapshot;
    struct parser parser;
    struct audited_table *table; /* of the file in hand, once it has given a row */
    uint64_t file;
};

static bool admit_row(void *context, const struct snapshot_row *row)
{
    struct table_reading *self = context;
    struct audit *audit = self->audit;
    struct parser *parser = &self->parser;
    const char *topic = self->entry->topic;
    if (self->table == NULL)
        self->table =
            audit_table(audit, slice_of_text(row->source), self->entry->topic_id, slice_of_text(topic));
    struct version head = {.table = self->table->index,
                           .kind = VERSION_PUT,
                           .time = timestamp_at(self->snapshot.wall, 0),
                           .file = self->file,
                           .line = row->position + 1};
    struct cells cells = {0};
    size_t key_length = 0;
    parser_begin(parser, row->key);
    head.key = key_read(parser, &key_length);
    if (audit->compares) {
        parser_begin(parser, row->object);
        cells_read(&cells, parser);
    }
    if (!parser_finish(parser) || !cells_sort(&cells)) {
        audit_row_violation(audit, &head, row->key, "has a value that is not JSON, or a column twice");
    } else if (key_length > 0) {
        version_add(audit->changes, head, cells, row->key);
    } else if (audit->compares) {
        head = (struct version){head.table, VERSION_ADD, true, .key = cells_digest(cells), .time = head.time};
        version_add(audit->changes, head, (struct cells){0}, row->object);
    }
    VECTOR_FREE(cells);
    audit->rows++;
    return !has_failed(audit->error);
}

/* What is wrong with one table is a violation, and the others are still read. */
static void report(struct audit *audit, const struct error *failure)
{
    if (failure->kind == ERROR_FATAL)
        audit_violation(audit, "%s", failure->text);
    else if (has_failed(failure))
        *audit->error = *failure;
}

static void read_files(struct table_reading *self)
{
    struct audit *audit = self->audit;
    VECTOR_EACH (file, *iceberg_table_files(self->snapshot.table)) {
        struct error failure = {0};
        char *path =
            text_format("%s/%s/%s", self->entry->name->schema, self->entry->name->table, (*file)->path);
        self->file = audit_add_path(audit, path);
        self->table = NULL;
        free(path);
        if (!has_failed(audit->error) &&
            !snapshot_read_file(&self->snapshot, *file, audit->sink->is_remote, admit_row, self, &failure))
            report(audit, &failure);
        audit->files += 1 + ((*file)->deletes != NULL);
    }
}

static void check_history(struct table_reading *self)
{
    int64_t previous = 0;
    VECTOR_EACH (snapshot, *iceberg_table_snapshots(self->snapshot.table)) {
        if (snapshot_wall(snapshot) < previous)
            audit_violation(self->audit,
                            "table %s: snapshot %" PRId64 " is older than its parent, or foreign",
                            self->entry->topic, snapshot->id);
        previous = snapshot_wall(snapshot);
    }
}

static void read_table(struct table_reading *self)
{
    struct audit *audit = self->audit;
    struct error failure = {0};
    if (snapshot_open(&self->snapshot, self->lake, self->entry, NEVER, &failure)) {
        audit->resolved.wall = GREATER(audit->resolved.wall, self->snapshot.wall);
        audit->lake_tables++;
        check_history(self);
        read_files(self);
    } else if (!self->snapshot.is_yet_to_come) {
        report(audit, &failure);
    }
    snapshot_close(&self->snapshot);
}

void audit_read_tables(struct audit *self, const struct lake *lake)
{
    struct table_reading reading = {.audit = self, .lake = lake};
    self->resolved.wall = lake->cut.wall;
    VECTOR_EACH (entry, lake->entries) {
        reading.entry = entry;
        if (!has_failed(self->error) &&
            table_filter_takes(&self->filter, slice_of_text(entry->topic), entry->topic_id))
            read_table(&reading);
    }
    parser_free(&reading.parser);
}

void audit_expect_tables(struct audit *self, const struct lake *lake)
{
    VECTOR_EACH (table, lake->cut.tables) {
        uint64_t topic_id = topic_id_of(table->topic);
        if (table_filter_takes(&self->filter, slice_of_text(table->topic), topic_id) &&
            lake_find(lake, topic_id) == NULL)
            audit_violation(self, "table %s is in " CUT_PATH ", but it is gone", table->topic);
    }
    VECTOR_EACH (table, self->tables)
        if ((*table)->is_compared && lake_find(lake, (*table)->topic_id) == NULL)
            audit_violation(self, "%s is in the database, but has no Iceberg table", (*table)->title);
}
