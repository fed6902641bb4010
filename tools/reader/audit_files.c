/* Reads the files in name order, checks all that needs no memory of keys, and files each row under its key.
 */
#include <inttypes.h>
#include <search.h>

#include "tools/reader/audit.h"
#include "tools/reader/inventory.h"
#include "tools/reader/row_reader.h"

#define SCANNED_LOGICAL 2
#define RESOLVED_SIZE_MAX 4096

struct schema {
    uint64_t id;
    uint64_t columns; /* a digest of their names, or for plain rows their count; 0 before the first row */
};

struct reading {
    struct audit *audit;
    struct listing listing;
    struct row_reader row;
    void *schema_tree;
    struct schema *schema; /* of this file */
    char *line;
    size_t line_capacity;
    size_t folder_length; /* tells the partition format */
    const char *form;     /* of the last row */
    uint64_t slots;
};

static int compare_schemas(const void *a, const void *b)
{
    return ORDER_OF(((const struct schema *)a)->id, ((const struct schema *)b)->id);
}

static struct schema *find_schema(struct reading *self)
{
    const struct file_name *name = &self->listing.name;
    struct schema *fresh = NEW(struct schema);
    fresh->id = bytes_hash(&name->schema, sizeof name->schema, name->topic_id);
    struct schema **found = tsearch(fresh, &self->schema_tree, compare_schemas);
    INVARIANT(found != NULL);
    struct schema *schema = *found;
    if (schema != fresh)
        free(fresh);
    return schema;
}

static bool fits_schema(struct reading *self, enum row_field field, struct cells cells)
{
    if (!row_reader_has(&self->row, field))
        return true;
    uint64_t columns = 1;
    VECTOR_EACH (cell, cells)
        columns += cell->name;
    if (self->schema->columns == 0)
        self->schema->columns = columns;
    return self->schema->columns == columns;
}

static const char *check_order(const struct reading *self, const struct audited_table *table,
                               const struct version *head)
{
    if (!timestamp_less(self->audit->resolved, head->time))
        return "comes after a RESOLVED that promised no more rows at or below its time";
    if (timestamp_less(head->time, self->listing.name.time))
        return "is older than its file's name";
    if (!timestamp_less(table->truncated, head->time))
        return "comes after a truncate that is not older";
    if (head->kind == VERSION_TRUNCATE && !timestamp_less(table->newest, head->time))
        return "comes after a row that is not older";
    if (!head->in_bag)
        return NULL;
    if (timestamp_less(head->time, table->newest_keyless))
        return "is out of order: it comes after a newer row";
    bool may_be_scanned = head->time.logical == SCANNED_LOGICAL && !row_reader_has(&self->row, FIELD_BEFORE);
    return timestamp_equal(head->time, table->newest_keyless) && !may_be_scanned ? "appears twice" : NULL;
}

static void raise_time(struct timestamp *time, struct timestamp least)
{
    if (timestamp_less(*time, least))
        *time = least;
}

static void file_in_bag(struct reading *self, struct version head, enum row_field field, struct cells cells)
{
    if (!self->audit->compares || !row_reader_has(&self->row, field))
        return;
    head.kind = field == FIELD_AFTER ? VERSION_ADD : VERSION_REMOVE;
    head.key = cells_digest(cells);
    version_add(self->audit->changes, head, (struct cells){0}, self->row.texts[field]);
}

/* The old key's versions are sorted far from the new key's, so values pass between them through slots. */
static void file_move(struct reading *self, struct version head)
{
    struct row_reader *row = &self->row;
    struct cells handed_on = {0};
    VECTOR_EACH (cell, row->after)
        if (self->audit->compares && cell->value == CELL_UNCHANGED) {
            cell->value = self->slots++ << CELL_KIND_BITS | CELL_MOVED;
            *VECTOR_PUSH(handed_on) = *cell;
        }
    head.kind = VERSION_MOVE;
    head.key = row->moved_from;
    head.time.logical--;
    version_add(self->audit->changes, head, handed_on, row->texts[FIELD_MOVED_FROM]);
    VECTOR_FREE(handed_on);
}

static void check_form(struct reading *self, const char *form)
{
    if (self->form != NULL && strcmp(self->form, form) != 0)
        audit_violation(self->audit, "%s: it has %s rows, after %s ones", self->listing.path, form,
                        self->form);
    self->form = form;
}

static void admit_row(struct reading *self, struct version head)
{
    struct audit *audit = self->audit;
    struct row_reader *row = &self->row;
    const struct file_name *name = &self->listing.name;
    struct audited_table *table = audit_table(audit, buffer_slice(&row->source), name->topic_id, name->topic);
    bool is_truncate = row_reader_has(row, FIELD_TRUNCATE) || row_reader_has(row, FIELD_DELETE_WHERE);
    check_form(self, row->is_bare ? "bare" : "wrapped");
    head.table = table->index;
    head.time = row->time;
    head.kind = is_truncate                        ? VERSION_TRUNCATE
                : row_reader_has(row, FIELD_AFTER) ? VERSION_PUT
                                                   : VERSION_DELETE;
    head.in_bag = !is_truncate && row->key_length == 0;
    head.key = is_truncate ? (struct digest){0} : row->key;

    const char *fault = check_order(self, table, &head);
    if (fault != NULL)
        audit_row_violation(audit, &head, row->texts[FIELD_KEY], fault);
    if (!fits_schema(self, FIELD_AFTER, row->after) || !fits_schema(self, FIELD_BEFORE, row->before))
        audit_row_violation(audit, &head, row->texts[FIELD_KEY],
                            "has other columns than earlier rows of its SCHEMA");
    raise_time(&table->newest, head.time);
    if (is_truncate)
        raise_time(&table->truncated, head.time);

    if (row_reader_has(row, FIELD_DELETE_WHERE)) {
        if (audit->compares)
            deletions_add(&table->deletions, head.time, row->texts[FIELD_DELETE_WHERE]);
        return;
    }
    if (head.in_bag) {
        table->newest_keyless = head.time;
        file_in_bag(self, head, FIELD_BEFORE, row->before);
        file_in_bag(self, head, FIELD_AFTER, row->after);
        return;
    }
    if (row_reader_has(row, FIELD_MOVED_FROM))
        file_move(self, head);
    version_add(audit->changes, head, audit->compares ? row->after : (struct cells){0},
                row->texts[FIELD_KEY]);
}

static void read_rows(struct reading *self, FILE *file)
{
    struct audit *audit = self->audit;
    const char *path = self->listing.path;
    struct version head = {.file = audit_add_path(audit, path)};
    self->schema = find_schema(self);
    audit->files++;
    for (ssize_t length;
         !has_failed(audit->error) && (length = getline(&self->line, &self->line_capacity, file)) > 0;) {
        head.line++;
        audit->rows++;
        const char *fault = self->line[length - 1] != '\n'
                                ? "the file ends in the middle of it"
                                : row_reader_read(&self->row, slice_of(self->line, (size_t)length));
        if (fault != NULL)
            audit_violation(audit, "%s:%" PRIu64 ": not a valid row: %s", path, head.line, fault);
        else
            admit_row(self, head);
    }
    if (!feof(file) && !ferror(file) && !has_failed(audit->error))
        error_set(audit->error, ERROR_FATAL, "%s has a line that does not fit in memory; allow verify more",
                  path);
    if (head.line == 0 && feof(file))
        audit_violation(audit, "%s: the file is empty", path);
}

/* A record has no key and no time, so there is only its form to check. */
static void read_records(struct reading *self, const struct format_reader *reader, FILE *file)
{
    struct audit *audit = self->audit;
    const char *path = self->listing.path;
    if (audit->compares) {
        error_set(audit->error, ERROR_USAGE,
                  "%s cannot be compared with a database; leave out --source to check the files' form",
                  reader->title);
        return;
    }
    struct schema *schema = find_schema(self);
    struct plain_row record = {0};
    uint64_t count = 0;
    check_form(self, reader->title);
    while (reader->read_row(&record, file) && !ferror(file)) {
        if (schema->columns == 0)
            schema->columns = record.fields;
        if (record.fault == NULL && record.fields != schema->columns)
            record.fault = "it has another number of fields than earlier rows of its SCHEMA";
        count++;
        if (record.fault != NULL)
            audit_violation(audit, "%s: record %" PRIu64 " is not valid: %s", path, count, record.fault);
    }
    if (count > audit->files_have_headers)
        audit->rows += count - audit->files_have_headers;
    else if (feof(file))
        audit_violation(audit, "%s: the file is empty", path);
    audit->files++;
    buffer_free(&record.text);
}

static void read_resolved(struct reading *self, FILE *file)
{
    struct audit *audit = self->audit;
    struct parser *parser = &self->row.parser;
    struct timestamp named = self->listing.name.time;
    uint8_t text[RESOLVED_SIZE_MAX];
    parser_begin(parser, slice_of(text, fread(text, 1, sizeof text, file)));
    bool is_right = parser_enter(parser, '{') &&
                    slice_equal(parser_name(parser), slice_of("resolved", strlen("resolved"))) &&
                    timestamp_equal(time_read(parser), named) && !parser_more(parser, '}') &&
                    parser_finish(parser);
    if (!is_right)
        audit_violation(audit, "%s: it does not hold the time that its name has", self->listing.path);
    if (named.logical != 0)
        audit_violation(audit, "%s: its logical part is not 0, so it may split a transaction",
                        self->listing.path);
    raise_time(&audit->resolved, named);
    audit->resolved_files++;
}

static void check_format(struct reading *self)
{
    const char *path = self->listing.path;
    const char *slash = strrchr(path, '/');
    size_t folder_length = slash != NULL ? (size_t)(slash - path) : 0;
    if (self->folder_length != SIZE_MAX && self->folder_length != folder_length)
        audit_violation(self->audit, "%s: in a folder of another partition_format than the file before it",
                        path);
    self->folder_length = folder_length;
}

static void refuse_stray(void *audit, const char *path, const char *fault)
{
    audit_violation(audit, "%s: %s", path, fault);
}

void audit_read_files(struct audit *self)
{
    struct reading reading = {
        .audit = self,
        .listing = {.sink = self->sink, .error = self->error, .on_stray = refuse_stray, .context = self},
        .folder_length = SIZE_MAX,
    };
    struct listing *listing = &reading.listing;
    listing_refresh(listing);
    struct inventory *inventory = inventory_open(self);
    while (listing_next(listing)) {
        check_format(&reading);
        bool is_wanted = listing->name.is_resolved ||
                         table_filter_takes(&self->filter, listing->name.topic, listing->name.topic_id);
        FILE *file = inventory_admit(inventory, listing, is_wanted) ? listing_open(listing) : NULL;
        if (file == NULL)
            continue;
        const struct format *format = format_of_file(&listing->name);
        if (listing->name.is_resolved)
            read_resolved(&reading, file);
        else if (format->reader.has_changes)
            read_rows(&reading, file);
        else if (format->reader.read_row != NULL)
            read_records(&reading, &format->reader, file);
        else
            format_refuse(format, "verify", self->error);
        listing_close(listing, file);
    }
    inventory_close(inventory);
    if (listing->path[0] == '\0' && !has_failed(self->error))
        sink_place_expect_feed(self->sink, self->error);
    listing_free(listing);
    row_reader_free(&reading.row);
    tdestroy(reading.schema_tree, free);
    free(reading.line);
}
