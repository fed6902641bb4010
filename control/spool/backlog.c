#include "control/spool/backlog.h"

void backlog_free(struct backlog *self)
{
    spooled_files_free(&self->files);
    free(self->delivered);
}

static bool is_after_all(const struct backlog *self, const char *path)
{
    const char *last =
        self->files.count > self->first ? self->files.items[self->files.count - 1].path : self->delivered;
    return last == NULL || strcmp(path, last) > 0;
}

static void add(struct backlog *self, const struct spooled_file *file)
{
    if ((self->delivered != NULL && strcmp(file->path, self->delivered) <= 0) ||
        spooled_files_find(&self->files, file->path) != NULL)
        return;
    struct spooled_file *place = VECTOR_PUSH(self->files);
    for (; place > self->files.items && strcmp(place[-1].path, file->path) > 0; place--)
        *place = place[-1];
    *place = spooled_file_copy(file);
    self->size.files++;
    self->size.bytes += file->bytes;
    self->size.weight += spooled_file_weight(file);
}

void backlog_add_commit(struct backlog *self, const struct commit_summary *summary)
{
    VECTOR_EACH (file, summary->files)
        add(self, &(struct spooled_file){.path = file->path,
                                         .bytes = file->bytes,
                                         .topic = file->topic,
                                         .schema = file->schema,
                                         .rows = file->rows,
                                         .oldest_wall = file->bounds.oldest_wall,
                                         .newest_wall = file->bounds.newest_wall});
}

void backlog_add_listing(struct backlog *self, const struct spooled_files *files)
{
    VECTOR_EACH (file, *files)
        add(self, file);
}

void backlog_advance(struct backlog *self, const char *path)
{
    struct spooled_file *items = self->files.items;
    for (; self->first < self->files.count && strcmp(items[self->first].path, path) <= 0; self->first++) {
        self->size.files--;
        self->size.bytes -= items[self->first].bytes;
        self->size.weight -= spooled_file_weight(&items[self->first]);
    }
    free(self->delivered);
    self->delivered = text_copy(path);
    /* Only now and then, as each time moves all the others. */
    if (self->first <= self->files.count / 2)
        return;
    for (size_t index = 0; index < self->first; index++)
        spooled_file_free(&items[index]);
    self->files.count -= self->first;
    memmove(items, items + self->first, self->files.count * sizeof *items);
    self->first = 0;
}

void backlog_describe(const struct backlog *self, struct spooled_files *files, bool only_known)
{
    while (only_known && files->count > 0 && is_after_all(self, files->items[files->count - 1].path))
        spooled_file_free(&files->items[--files->count]);
    VECTOR_EACH (file, *files) {
        const struct spooled_file *known = spooled_files_find(&self->files, file->path);
        if (known != NULL && known->bytes == file->bytes) {
            spooled_file_free(file);
            *file = spooled_file_copy(known);
        }
    }
}
