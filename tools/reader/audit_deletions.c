/* A version has only digests, and a `delete_where` needs values. So the tables that have one are read a
 * second time, and each row that it takes gets a version which undoes it. */
#include "tools/reader/audit.h"
#include "tools/reader/listing.h"
#include "tools/reader/row_reader.h"

struct rereading {
    struct audit *audit;
    struct listing listing;
    struct row_reader row;
    struct parser parser;
    char *line;
    size_t line_capacity;
};

static void undo(struct rereading *self, const struct audited_table *table, enum row_field field)
{
    const struct row_reader *row = &self->row;
    if (!row_reader_has(row, field))
        return;
    const struct deletion *deletion = deletions_find(
        &table->deletions, row->time,
        (struct row_object){&self->parser, row->texts[field], row->is_bare && field == FIELD_AFTER});
    if (deletion == NULL || timestamp_less(self->audit->resolved, deletion->time))
        return;
    struct version head = {
        .table = table->index, .kind = VERSION_TAKEN, .key = row->key, .time = deletion->time};
    if (row->key_length == 0)
        head = (struct version){.table = table->index,
                                .kind = field == FIELD_AFTER ? VERSION_REMOVE : VERSION_ADD,
                                .in_bag = true,
                                .key = cells_digest(field == FIELD_AFTER ? row->after : row->before),
                                .time = row->time};
    version_add(self->audit->changes, head, (struct cells){0}, row->texts[head.in_bag ? field : FIELD_KEY]);
}

static void reread(struct rereading *self, FILE *file)
{
    const struct file_name *name = &self->listing.name;
    struct row_reader *row = &self->row;
    for (ssize_t length; (length = getline(&self->line, &self->line_capacity, file)) > 0;) {
        if (row_reader_read(row, slice_of(self->line, (size_t)length)) != NULL)
            continue;
        const struct audited_table *table =
            audit_table(self->audit, buffer_slice(&row->source), name->topic_id, name->topic);
        undo(self, table, FIELD_AFTER);
        if (row->key_length == 0)
            undo(self, table, FIELD_BEFORE);
    }
}

void audit_apply_deletions(struct audit *self)
{
    struct span_set topics = {0};
    VECTOR_EACH (table, self->tables)
        if ((*table)->deletions.count > 0)
            span_set_add(&topics, span_of((*table)->topic_id, (*table)->topic_id + 1));
    if (topics.count == 0)
        return;
    struct rereading rereading = {.audit = self, .listing = {.sink = self->sink, .error = self->error}};
    struct listing *listing = &rereading.listing;
    listing_refresh(listing);
    while (!has_failed(self->error) && listing_next(listing)) {
        const struct file_name *name = &listing->name;
        FILE *file =
            !name->is_resolved && span_set_covers(&topics, span_of(name->topic_id, name->topic_id + 1))
                ? listing_open(listing)
                : NULL;
        if (file == NULL)
            continue;
        reread(&rereading, file);
        listing_close(listing, file);
    }
    listing_free(listing);
    row_reader_free(&rereading.row);
    parser_free(&rereading.parser);
    free(rereading.line);
    VECTOR_FREE(topics);
}
