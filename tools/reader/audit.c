#include "tools/reader/audit.h"

#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdarg.h>

#include "drivers/system/log.h"

#define VIOLATIONS_SHOWN 20

void audit_init(struct audit *self, const struct sink_place *sink, size_t memory, struct error *error)
{
    *self = (struct audit){
        .sink = sink,
        .error = error,
        .paths = scratch_new(error),
        .slots = scratch_new(error),
        .changes = sorter_new(version_order, memory / 2, error),
        .states = sorter_new(version_order, memory / 2, error),
    };
}

static void free_table(void *memory)
{
    struct audited_table *table = memory;
    free(table->source);
    free(table->title);
    text_list_free(&table->columns);
    deletions_free(&table->deletions);
    VECTOR_FREE(table->renamed);
    VECTOR_FREE(table->dropped);
    VECTOR_FREE(table->added);
    VECTOR_FREE(table->unchecked);
    free(table);
}

void audit_free(struct audit *self)
{
    tdestroy(self->table_tree, free_table);
    VECTOR_FREE(self->tables);
    table_filter_free(&self->filter);
    value_hasher_destroy(self->hasher);
    scratch_free(&self->paths);
    scratch_free(&self->slots);
    sorter_free(self->changes);
    sorter_free(self->states);
}

static int compare_tables(const void *a, const void *b)
{
    const struct audited_table *left = a;
    const struct audited_table *right = b;
    return left->topic_id != right->topic_id ? ORDER_OF(left->topic_id, right->topic_id)
                                             : ORDER_OF(left->source_id, right->source_id);
}

void audit_retitle(struct audited_table *table, struct slice name)
{
    free(table->title);
    table->title = text_format("table %.*s%s%s", (int)name.length, (const char *)name.data,
                               table->source[0] != '\0' ? " of source " : "", table->source);
}

struct audited_table *audit_table(struct audit *self, struct slice source, uint64_t topic_id,
                                  struct slice name)
{
    struct audited_table wanted = {bytes_hash(source.data, source.length, 0), topic_id,
                                   .index = (uint32_t)self->tables.count};
    struct audited_table **found = tfind(&wanted, &self->table_tree, compare_tables);
    if (found != NULL)
        return *found;
    struct audited_table *table = *VECTOR_PUSH(self->tables) = NEW(struct audited_table);
    struct buffer copy = {0};
    buffer_assign(&copy, source);
    *table = wanted;
    table->source = buffer_text(&copy);
    audit_retitle(table, name);
    INVARIANT(tsearch(table, &self->table_tree, compare_tables) != NULL);
    return table;
}

void audit_violation(struct audit *self, const char *format, ...)
{
    if (has_failed(self->error) || self->violations++ >= VIOLATIONS_SHOWN)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    log_failure(text);
    free(text);
}

void audit_row_violation(struct audit *self, const struct version *row, struct slice label, const char *fault)
{
    char time[TIMESTAMP_TEXT_SIZE];
    char *place = audit_place(self, row);
    audit_violation(self, "%s: %s, %s%.*s at %s %s", place, self->tables.items[row->table]->title,
                    row->kind == VERSION_TRUNCATE ? "truncate" : "key ",
                    row->kind == VERSION_TRUNCATE ? 0 : (int)LESSER(label.length, LABEL_MAX + strlen("...")),
                    (const char *)label.data, timestamp_format(row->time, time), fault);
    free(place);
}

uint64_t audit_add_path(struct audit *self, const char *path)
{
    uint64_t file = self->paths.length;
    scratch_write(&self->paths, file, slice_of(path, strlen(path) + 1));
    return file;
}

char *audit_place(struct audit *self, const struct version *version)
{
    char path[PATH_MAX] = "";
    if (self->violations < VIOLATIONS_SHOWN)
        scratch_read(&self->paths, version->file, path, sizeof path - 1);
    return text_format("%s:%" PRIu64, path, version->line);
}
