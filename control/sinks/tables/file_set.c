#include "control/sinks/tables/file_set.h"

static struct data_file *push_file(struct file_set *self, const struct iceberg_file *described)
{
    struct data_file *file = *VECTOR_PUSH(self->files) = NEW(struct data_file);
    *file = (struct data_file){.path = text_copy(described->path),
                               .source = text_copy(described->partition != NULL ? described->partition : ""),
                               .first = self->next_row,
                               .rows = (uint64_t)described->rows,
                               .bytes = (uint64_t)described->bytes};
    self->next_row += file->rows;
    return file;
}

void file_set_open(struct file_set *self, struct iceberg_table *table)
{
    *self = (struct file_set){.table = table};
    VECTOR_EACH (described, *iceberg_table_files(table))
        push_file(self, *described);
}

static void forget_changes(struct data_file *file)
{
    iceberg_file_free(file->added);
    VECTOR_FREE(file->scanned);
    if (file->lacking != NULL)
        roaring_bitmap_free(file->lacking);
    file->added = NULL;
    file->lacking = NULL;
    file->has_new_deletes = false;
}

static void free_file(struct data_file *file)
{
    forget_changes(file);
    if (file->deleted != NULL)
        roaring_bitmap_free(file->deleted);
    free(file->path);
    free(file->source);
    free(file);
}

void file_set_close(struct file_set *self)
{
    VECTOR_EACH (file, self->files)
        free_file(*file);
    VECTOR_FREE(self->files);
    *self = (struct file_set){0};
}

struct data_file *file_set_add(struct file_set *self, struct iceberg_file *added)
{
    struct data_file *file = push_file(self, added);
    file->added = added;
    file->deleted = roaring_bitmap_create();
    return file;
}

const struct iceberg_file *file_set_describe(const struct file_set *self, const struct data_file *file)
{
    const struct iceberg_file *described =
        file->added != NULL ? file->added : iceberg_files_find(iceberg_table_files(self->table), file->path);
    INVARIANT(described != NULL);
    return described;
}

bool file_set_load_deletes(const struct file_set *self, struct data_file *file, struct error *error)
{
    if (file->deleted != NULL)
        return true;
    const struct iceberg_file *described = file_set_describe(self, file);
    file->deleted = described->deletes != NULL ? iceberg_table_read_deletes(self->table, described, error)
                                               : roaring_bitmap_create();
    return file->deleted != NULL;
}

struct data_file *file_set_find(const struct file_set *self, uint64_t row)
{
    size_t low = 0;
    for (size_t high = self->files.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (self->files.items[middle]->first <= row)
            low = middle + 1;
        else
            high = middle;
    }
    struct data_file *file = low > 0 ? self->files.items[low - 1] : NULL;
    return file != NULL && row - file->first < file->rows ? file : NULL;
}

uint64_t file_set_live_rows(const struct file_set *self, const struct data_file *file)
{
    if (file->is_removed)
        return 0;
    if (file->deleted != NULL)
        return file->rows - roaring_bitmap_get_cardinality(file->deleted);
    const struct iceberg_file *deletes = file_set_describe(self, file)->deletes;
    return file->rows - (deletes != NULL ? (uint64_t)deletes->rows : 0);
}

bool file_set_is_live(const struct file_set *self, uint64_t row)
{
    const struct data_file *file = file_set_find(self, row);
    return file != NULL && !file->is_removed &&
           !roaring_bitmap_contains(file->deleted, (uint32_t)(row - file->first));
}

void file_set_delete(struct file_set *self, uint64_t row)
{
    struct data_file *file = file_set_find(self, row);
    roaring_bitmap_add(file->deleted, (uint32_t)(row - file->first));
    file->has_new_deletes = true;
}

int64_t file_set_scan_wall(const struct file_set *self, uint64_t row)
{
    const struct data_file *file = file_set_find(self, row);
    VECTOR_EACH (run, file->scanned)
        if (row - file->first < run->end)
            return run->wall;
    return 0;
}

bool file_set_list_changes(struct file_set *self, struct iceberg_change *change)
{
    VECTOR_EACH (each, self->files) {
        struct data_file *file = *each;
        file->is_removed |= file->has_new_deletes && file_set_live_rows(self, file) == 0;
        self->has_left_orphans |= file->is_removed && file->added != NULL;
        if (file->is_removed && file->added == NULL)
            *VECTOR_PUSH(change->removed) = file->path;
        if (file->is_removed)
            continue;
        if (file->added != NULL)
            *VECTOR_PUSH(change->added) = file->added;
        file->added = NULL;
        if (file->has_new_deletes)
            *VECTOR_PUSH(change->deletions) = (struct iceberg_deletion){file->path, file->deleted};
    }
    return change->added.count + change->removed.count + change->deletions.count > 0;
}

void file_set_settle(struct file_set *self)
{
    size_t kept = 0;
    VECTOR_EACH (file, self->files) {
        forget_changes(*file);
        if ((*file)->is_removed)
            free_file(*file);
        else
            self->files.items[kept++] = *file;
    }
    self->files.count = kept;
}
