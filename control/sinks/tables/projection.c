#include "control/sinks/tables/projection.h"

void projection_link(struct projection *self, size_t from, size_t to, const char *old_name,
                     const struct parquet_field *old_type)
{
    const struct parquet_field *field = columns_field(self->columns, self->mapping->columns.items[to].field);
    bool is_same = parquet_field_same_type(old_type, field);
    if (is_same || parquet_field_widens(old_type, field))
        *VECTOR_PUSH(self->links) = (struct projected_column){.from = from,
                                                              .to = to,
                                                              .old_name = old_name,
                                                              .old_type = old_type,
                                                              .wider_type = is_same ? NULL : field};
    else
        self->is_lossy = true;
}

/* The log shows new columns before the source has compared its catalog, and also the steps on the way to
 * them. Then each name is an old or a new one, or else the source scans the table. */
static int place_by_name(const struct projection *self, const struct mapping *const known[2],
                         const char *name)
{
    for (size_t index = 0; index < 2; index++) {
        int place = mapping_find_name(known[index], name);
        if (known[index] != NULL && place >= 0)
            return mapping_find_field(self->mapping, known[index]->columns.items[place].field);
    }
    return -1;
}

void projection_link_changes(struct projection *self, const struct change_file *file,
                             const struct change_origin *origin, int64_t wall)
{
    const struct layout *layout = &origin->layout;
    const struct mapping *known[2] = {columns_mapping_from(self->columns, origin->source, wall + 1),
                                      columns_mapping_before(self->columns, origin->source, wall + 1)};
    if (mapping_has_layout(known[1], layout))
        known[0] = NULL;
    int *sources = memory_zeroed(self->mapping->columns.count + 1, sizeof *sources); /* counted from 1 */
    for (size_t from = 0; from < layout->columns.count; from++) {
        int to = place_by_name(self, known, layout->columns.items[from].name);
        if (to >= 0)
            sources[to] = (int)from + 1;
    }
    /* Whatever its columns were called, it is the same key, as another would come with a truncate. */
    for (size_t index = 0; layout->key.count == self->mapping->key.count && index < layout->key.count;
         index++)
        sources[self->mapping->key.items[index]] = (int)layout->key.items[index] + 1;
    for (size_t to = 0; to < self->mapping->columns.count; to++)
        if (sources[to]-- > 0)
            projection_link(self, (size_t)sources[to], to, layout->columns.items[sources[to]].name,
                            &file->reader->footer.schema.children.items[sources[to]]);
    free(sources);
}

void exact_map_add(struct buffer *map, const char *name, struct slice text)
{
    if (parquet_is_null(text))
        return;
    parquet_item_append(map, slice_of(name, strlen(name)));
    parquet_item_append(map, text);
}

void projection_apply(struct projection *self, struct typed_row read, struct slice *row)
{
    const struct mapping *mapping = self->mapping;
    self->exact.length = 0;
    VECTOR_EACH (link, self->links) {
        struct slice value = read.values[link->from];
        if (UNLIKELY(link->wider_type != NULL) && !parquet_is_null(value))
            value = parquet_value_widen(link->old_type, link->wider_type, value, &link->widened);
        row[link->to] = value;
        if (UNLIKELY(!parquet_is_null(read.exact)))
            exact_map_add(&self->exact, mapping->columns.items[link->to].name,
                          typed_row_exact(read, link->old_name));
    }
    row[mapping->columns.count] = exact_map_value(&self->exact);
}

void projection_free(struct projection *self)
{
    VECTOR_EACH (link, self->links)
        buffer_free(&link->widened);
    VECTOR_FREE(self->links);
    buffer_free(&self->exact);
}

struct slice *mapped_row_create(const struct mapping *mapping)
{
    return memory_zeroed(mapping->columns.count + 1, sizeof(struct slice));
}

struct slice mapped_row_exact(const struct mapping *mapping, const struct slice *row, size_t place)
{
    return typed_row_exact((struct typed_row){row, row[mapping->columns.count]},
                           mapping->columns.items[place].name);
}
