#include "tools/reader/audit_database.h"

#include "dataplane/format/format.h"
#include "drivers/system/log.h"
#include "tools/reader/expected_row.h"
#include "tools/reader/row_reader.h"

#define LEFT_OUT_SHOWN 10

struct source_audit {
    struct audit *audit;
    struct source_inspector *inspector;
    const char *source;
    const struct aside_tables *set_aside;
    bool takes_all; /* the call, and not the feed's catalog, says which tables to compare */
};

static void add_row(struct audit *audit, const struct audited_table *table, struct expected_row *expected,
                    struct slice to_json)
{
    struct parser *parser = &expected->parser;
    if (!expected_row_make(expected, to_json)) {
        error_set(audit->error, ERROR_FATAL, "the database's to_json cannot be read: %s", parser->fault);
        return;
    }
    struct cells cells = {0};
    parser_begin(parser, buffer_slice(&expected->row));
    cells_read(&cells, parser);
    cells_sort(&cells);
    size_t key_length = 0;
    parser_begin(parser, buffer_slice(&expected->key));
    struct version head = {table->index, VERSION_DATABASE, .key = key_read(parser, &key_length)};
    head.in_bag = key_length == 0;
    if (head.in_bag)
        head.key = cells_digest(cells);
    version_add(audit->states, head, head.in_bag ? (struct cells){0} : cells,
                buffer_slice(head.in_bag ? &expected->row : &expected->key));
    VECTOR_FREE(cells);
    audit->compared_rows++;
}

static void add_change(struct audited_table *table, const struct column_change *change,
                       struct expected_row *expected)
{
    struct buffer *room = &expected->mended;
    if (change->former == NULL) {
        parser_begin(&expected->parser, slice_of_text("null"));
        cell_read(&table->added, text_as_utf8(slice_of_text(change->current), room), &expected->parser);
        return;
    }
    uint64_t former = cell_name_of(text_as_utf8(slice_of_text(change->former), room));
    if (change->current == NULL)
        *VECTOR_PUSH(table->dropped) = (struct cell){former, CELL_DIGEST};
    else
        *VECTOR_PUSH(table->renamed) =
            (struct cell){former, cell_name_of(text_as_utf8(slice_of_text(change->current), room))};
}

/* Without the feed's key, a table is compared by its other columns, if those tell its rows apart. */
static void check_hash_key(struct source_audit *self, struct audited_table *table)
{
    struct source_inspector *inspector = self->inspector;
    struct audit *audit = self->audit;
    bool has_key = false;
    bool has_hashed = false;
    bool has_hashed_key = false;
    for (size_t index = 0; index < inspector->columns.count; index++) {
        const struct inspected_column *column = &inspector->columns.items[index];
        has_key |= column->key_place != 0;
        has_hashed |= column->is_hashed;
        has_hashed_key |= column->is_hashed && column->key_place != 0;
        if (column->is_hashed && audit->hasher == NULL)
            *VECTOR_PUSH(table->unchecked) =
                (struct cell){cell_name_of(slice_of_text(table->columns.items[index])), CELL_DIGEST};
    }
    cells_sort(&table->unchecked);
    if (!has_hashed ||
        (audit->hasher != NULL && value_hasher_mark(audit->hasher) == inspector->hash_key_mark))
        return;
    if (audit->hasher != NULL)
        error_set(audit->error, ERROR_FATAL,
                  "the feed hashes its columns under another key; give that one's file");
    else if (has_hashed_key || !has_key)
        error_set(audit->error, ERROR_FATAL,
                  "its rows are told apart by hashed columns; give the feed's --hash-key-file");
    else
        log_warning("not compared, since there is no --hash-key-file: the hashed columns of %s",
                    table->title);
}

static void add_rows(struct source_audit *self, size_t index, struct audited_table *table)
{
    struct source_inspector *inspector = self->inspector;
    struct error *error = self->audit->error;
    struct expected_row expected = {.hasher = self->audit->hasher};
    inspector->open_table(inspector, index);
    VECTOR_EACH (column, inspector->columns) {
        struct slice name = text_as_utf8(slice_of_text(column->name), &expected.mended);
        *VECTOR_PUSH(table->columns) = text_format("%.*s", (int)name.length, (const char *)name.data);
        *VECTOR_PUSH(expected.columns) = (struct expected_column){
            &column->outline, .key_place = column->key_place, .is_hashed = column->is_hashed};
    }
    check_hash_key(self, table);
    VECTOR_EACH (change, inspector->changes)
        add_change(table, change, &expected);
    cells_sort(&table->renamed);
    cells_sort(&table->dropped);
    cells_sort(&table->added);
    for (struct slice row; inspector->next_row(inspector, &row);)
        add_row(self->audit, table, &expected, row);
    if (has_failed(error))
        error_set(error, ERROR_FATAL, "cannot read %s, which --exclude would leave out: %s",
                  inspector->tables.items[index].title, error->text);
    expected_row_free(&expected);
}

static bool is_set_aside(const struct source_audit *self, const char *topic)
{
    VECTOR_EACH (table, *self->set_aside)
        if (strcmp(table->topic, topic) == 0)
            return true;
    return false;
}

static void add_tables(struct source_audit *self)
{
    struct table_filter *filter = &self->audit->filter;
    struct buffer left_out = {0};
    unsigned left_out_count = 0;
    for (size_t index = 0; index < self->inspector->tables.count && !has_failed(self->audit->error);
         index++) {
        const struct inspected_table *found = &self->inspector->tables.items[index];
        uint64_t topic_id = topic_id_of(found->topic);
        if (found->title == NULL || !table_filter_takes(filter, slice_of_text(found->topic), topic_id))
            continue;
        struct audited_table *table =
            audit_table(self->audit, slice_of_text(self->source), topic_id, slice_of_text(found->title));
        audit_retitle(table, slice_of_text(found->title));
        table->is_in_database = true;
        if (is_set_aside(self, found->topic))
            continue;
        table->is_compared = found->is_active || table_filter_names(filter, topic_id) ||
                             (self->takes_all && !found->is_work_table);
        if (table->is_compared)
            add_rows(self, index, table);
        else if (left_out_count++ < LEFT_OUT_SHOWN)
            buffer_printf(&left_out, "%s%s", left_out_count > 1 ? ", " : "", found->title);
    }
    if (left_out_count > LEFT_OUT_SHOWN)
        buffer_printf(&left_out, " and %u more", left_out_count - LEFT_OUT_SHOWN);
    if (left_out_count > 0)
        log_info("not compared, since the feed does not take them%s%s: %s",
                 self->source[0] != '\0' ? " from source " : "", self->source, buffer_text(&left_out));
    buffer_free(&left_out);
}

static bool is_retired(const struct source_inspector *inspector, uint64_t topic_id)
{
    VECTOR_EACH (table, inspector->tables)
        if (table->is_retired && topic_id_of(table->topic) == topic_id)
            return true;
    return false;
}

/* Such a table may happen to have the database's rows, but the feed does not keep it so. */
static void report_set_aside(struct source_audit *self)
{
    VECTOR_EACH (table, *self->set_aside)
        if (table_filter_takes(&self->audit->filter, slice_of_text(table->topic),
                               topic_id_of(table->topic))) {
            self->audit->tables_set_aside++;
            log_warning("set aside%s%s: %s", self->source[0] != '\0' ? " in source " : "", self->source,
                        table->reason);
        }
}

bool audit_add_database(struct audit *self, struct source_inspector *inspector, const char *source,
                        const struct catalog *catalog)
{
    struct source_audit audit = {self, inspector, source,
                                 catalog != NULL ? &catalog->set_aside : &(struct aside_tables){0},
                                 .takes_all = catalog == NULL || self->filter.has_included};
    inspector->list_tables(inspector, catalog != NULL ? &catalog->driver : &(struct buffer){0});
    add_tables(&audit);
    report_set_aside(&audit);
    /* The topic of a table that is gone must have been emptied, unless the feed had let go of it. */
    VECTOR_EACH (entry, self->tables) {
        struct audited_table *table = *entry;
        if (!table->is_in_database && strcmp(table->source, source) == 0)
            table->is_compared = audit.takes_all || !is_retired(inspector, table->topic_id);
    }
    return !has_failed(self->error);
}
