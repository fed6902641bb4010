#include "tools/reader/manifest.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "control/commit/folder/manifest.h"
#include "dataplane/format/format.h"
#include "dataplane/staging/flusher.h"

#define ENTRIES_BUDGET (4 * MIB)
#define LINE_SIZE_MAX 512
#define HEX_DIGITS 16

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct manifest_entry *)a)->path, ((const struct manifest_entry *)b)->path);
}

static void add_entry(struct sorter *entries, const char *path, uint64_t bytes, uint64_t checksum)
{
    struct file_name name;
    size_t size = strlen(path) + 1;
    if (size > LINE_SIZE_MAX || format_parse_path(path, &name) != NULL)
        return;
    struct manifest_entry *entry = sorter_add(entries, sizeof *entry + size);
    *entry = (struct manifest_entry){bytes, checksum};
    memcpy(entry->path, path, size);
}

static bool is_hex_word(const char *text)
{
    return strspn(text, "0123456789abcdef") == HEX_DIGITS && text[HEX_DIGITS] == '\0';
}

static void add_line(struct sorter *entries, char *line)
{
    const char *path = strsep(&line, "\t");
    const char *bytes = strsep(&line, "\t");
    if (line != NULL && is_hex_word(line) && bytes[0] != '\0' && bytes[strspn(bytes, "0123456789")] == '\0')
        add_entry(entries, path, strtoull(bytes, NULL, 10), strtoull(line, NULL, 16));
}

/* A crash can leave zeros in place of lines, and whole lines may follow them. */
static void add_manifest(struct sorter *entries, const char *location)
{
    struct stat status;
    FILE *file = stat(location, &status) == 0 && S_ISREG(status.st_mode) ? fopen(location, "re") : NULL;
    if (file == NULL)
        return;
    char line[LINE_SIZE_MAX];
    size_t length = 0;
    for (int byte; (byte = getc_unlocked(file)) != EOF;) {
        if (byte == '\n' && length < sizeof line) {
            line[length] = '\0';
            add_line(entries, line);
        }
        if (byte == '\n' || byte == '\0')
            length = 0;
        else if (length < sizeof line)
            line[length++] = (char)byte;
    }
    fclose(file);
}

struct sorter *manifest_load(const char *root, const struct checkpoint *checkpoint, struct error *error)
{
    struct sorter *entries = sorter_new(compare_entries, ENTRIES_BUDGET, error);
    if (root == NULL)
        return entries;
    char *location = text_format("%s/" MANIFEST_FOLDER, root);
    DIR *folder = opendir(location);
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        char *manifest = text_format("%s/%s", location, entry->d_name);
        if (is_hex_word(entry->d_name))
            add_manifest(entries, manifest);
        free(manifest);
    }
    if (folder != NULL)
        closedir(folder);
    free(location);
    VECTOR_EACH (file, checkpoint->files)
        add_entry(entries, file->final_path, file->bytes, file->checksum);
    return entries;
}

bool manifest_measure(FILE *file, uint64_t *bytes, uint64_t *checksum)
{
    if (file == NULL)
        return false;
    uint8_t *block = memory_resize(NULL, BLOCK_SIZE);
    *bytes = *checksum = 0;
    for (size_t count = BLOCK_SIZE; count == BLOCK_SIZE; *bytes += count) {
        count = fread(block, 1, BLOCK_SIZE, file);
        *checksum = staged_checksum(*checksum, slice_of(block, count));
    }
    bool is_read = !ferror(file);
    free(block);
    fclose(file);
    return is_read;
}
