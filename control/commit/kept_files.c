#include "control/commit/kept_files.h"

void kept_files_free(struct kept_files *files)
{
    VECTOR_EACH (file, *files) {
        free(file->name);
        buffer_free(&file->contents);
    }
    VECTOR_FREE(*files);
}

void kept_files_set(struct kept_files *files, size_t place, struct kept_file file)
{
    while (files->count <= place)
        (void)VECTOR_PUSH(*files);
    free(files->items[place].name);
    buffer_free(&files->items[place].contents);
    files->items[place] = file;
}
