#include "control/spool/manifests.h"

#include "control/commit/folder/manifest.h"

#define CHECKSUM_DIGITS 16

/* PATH, BYTES and CHECKSUM, with tabs between them. It is cut down to its path. */
static bool parse_line(char *line, uint64_t *bytes)
{
    char *end = strchr(line, '\t');
    if (end == NULL)
        return false;
    *end = '\0';
    *bytes = strtoull(end + 1, &end, 10);
    return *end == '\t' && strlen(end + 1) == CHECKSUM_DIGITS && is_published_path(line);
}

/* Returns whether it reaches back to `delivered`. */
static bool read_manifest(struct spool spool, const char *path, const char *delivered,
                          struct spooled_files *files)
{
    struct buffer contents = {0};
    spool_folder_load(spool, path, &contents);
    char *start = buffer_text(&contents);
    bool reaches_back = false;
    for (char *end = memrchr(start, '\n', contents.length); end != NULL && !reaches_back;) {
        *end = '\0';
        end = memrchr(start, '\n', (size_t)(end - start));
        char *line = end != NULL ? end + 1 : start;
        uint64_t bytes = 0;
        if (parse_line(line, &bytes) && !(reaches_back = strcmp(line, delivered) <= 0))
            *VECTOR_PUSH(*files) = (struct spooled_file){.path = text_copy(line), .bytes = bytes};
    }
    buffer_free(&contents);
    return reaches_back;
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

struct spooled_files spool_manifests_read(struct spool spool, const char *delivered)
{
    char *folder = text_format("%s/" MANIFEST_FOLDER, spool.root);
    struct text_list names = {0};
    spool.disk->list_folder(spool.disk, folder, &names);
    VECTOR_SORT(names, newest_first);
    struct spooled_files files = {0};
    bool has_all = false;
    for (size_t index = 0; index < names.count && !has_all; index++) {
        char *path = text_format(MANIFEST_FOLDER "/%s", names.items[index]);
        has_all = read_manifest(spool, path, delivered, &files);
        free(path);
    }
    spooled_files_sort(&files);
    text_list_free(&names);
    free(folder);
    return files;
}
