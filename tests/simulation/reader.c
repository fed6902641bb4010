#include "tests/simulation/reader.h"

static const char *last_read(const struct reader *self)
{
    return self->files_read > 0 ? self->checker->files.items[self->files_read - 1].path : "";
}

static void list_sink(const struct node *folder, const char *path, struct text_list *files,
                      struct text_list *folders)
{
    VECTOR_EACH (entry, folder->entries) {
        if (entry->name[0] == '.')
            continue;
        char *inner = text_format("%s/%s", path, entry->name);
        if (entry->node->is_folder)
            list_sink(entry->node, inner, files, folders);
        *VECTOR_PUSH(*(entry->node->is_folder ? folders : files)) = inner;
    }
}

static void read_file(struct reader *self, const char *path)
{
    const struct node *file = filesystem_find(self->filesystem, path);
    const struct published_file *files = self->checker->files.items;
    while (self->files_read < self->checker->files.count && files[self->files_read].may_be_withdrawn &&
           strcmp(files[self->files_read].path, path) < 0)
        self->files_read++;
    REQUIRE(self->files_read < self->checker->files.count, "guarantee 4: %s was not renamed into place",
            path);
    const struct published_file *expected = &self->checker->files.items[self->files_read++];
    REQUIRE(strcmp(path, expected->path) == 0, "guarantee 4: the reader misses %s", expected->path);
    REQUIRE(bytes_hash(file->contents.data, file->contents.length, 0) == expected->hash,
            "guarantee 4: %s has changed", path);
}

void reader_poll(struct reader *self)
{
    struct text_list files = {0};
    struct text_list folders = {0};
    list_sink(filesystem_find(self->filesystem, SINK_ROOT), SINK_ROOT, &files, &folders);
    text_list_sort(&files);
    VECTOR_EACH (path, files) {
        if (strcmp(*path, last_read(self)) > 0)
            read_file(self, *path);
        if (self->deletes)
            filesystem_remove(self->filesystem, *path);
    }
    VECTOR_EACH (path, folders)
        if (self->deletes)
            filesystem_remove(self->filesystem, *path);
    text_list_free(&files);
    text_list_free(&folders);
}
