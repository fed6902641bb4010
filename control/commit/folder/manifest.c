#include "control/commit/folder/manifest.h"

#include <errno.h>
#include <inttypes.h>

#define MANIFEST_LENGTH_MAX MIB
#define MANIFESTS_KEPT 2

static char *path_of(const struct store *store, uint64_t number)
{
    return store_path(store, MANIFEST_FOLDER "/%016" PRIx64, number);
}

static struct span_set list_numbers(const struct store *store)
{
    struct error ignored;
    struct text_list names = {0};
    struct span_set numbers = {0};
    store_list(store, MANIFEST_FOLDER, &names, &ignored);
    VECTOR_EACH (name, names) {
        uint64_t number = strtoull(*name, NULL, 16);
        if (strlen(*name) == 16 && number > 0 && number < INT64_MAX)
            span_set_add(&numbers, span_of(number, number + 1));
    }
    text_list_free(&names);
    return numbers;
}

static struct buffer read_manifest(const struct store *store, uint64_t number)
{
    struct buffer text = {0};
    char *path = path_of(store, number);
    store->disk->read_file(store->disk, path, &text);
    free(path);
    return text;
}

struct manifest manifest_open(const struct store *store)
{
    struct span_set numbers = list_numbers(store);
    struct manifest self = {.number = numbers.count > 0 ? numbers.items[numbers.count - 1].end - 1 : 1};
    struct buffer text = read_manifest(store, self.number);
    bool is_torn = text.length > 0 && text.data[text.length - 1] != '\n';
    self.length = is_torn ? MANIFEST_LENGTH_MAX : text.length;
    buffer_free(&text);
    VECTOR_FREE(numbers);
    return self;
}

void manifest_describe(const struct committed_files *files, struct buffer *lines)
{
    VECTOR_EACH (file, *files)
        buffer_printf(lines, "%s\t%" PRIu64 "\t%016" PRIx64 "\n", file->final_path, file->bytes,
                      file->checksum);
}

static bool lists_a_file_that_is_there(const struct store *store, uint64_t number)
{
    struct buffer text = read_manifest(store, number);
    bool found = false;
    char *rest = buffer_text(&text);
    for (char *line; !found && (line = strsep(&rest, "\n")) != NULL;)
        found = strchr(line, '\t') != NULL &&
                store_do(store, DISK_EXAMINE, store_path(store, "%s", strsep(&line, "\t"))) != -ENOENT;
    buffer_free(&text);
    return found;
}

static void sequence_pruning(const struct manifest *self, const struct store *store,
                             struct sequence *sequence)
{
    struct span_set numbers = list_numbers(store);
    bool is_needed = false;
    VECTOR_EACH (span, numbers)
        for (uint64_t number = span->start; number < span->end && !is_needed; number++) {
            is_needed = number + MANIFESTS_KEPT > self->number || lists_a_file_that_is_there(store, number);
            if (!is_needed)
                sequence_remove(sequence, path_of(store, number));
        }
    VECTOR_FREE(numbers);
}

void manifest_sequence_append(struct manifest *self, const struct store *store, struct sequence *sequence,
                              struct buffer lines)
{
    if (self->length >= MANIFEST_LENGTH_MAX) {
        *self = (struct manifest){.number = self->number + 1};
        sequence_pruning(self, store, sequence);
    }
    self->length += lines.length;
    sequence_make_folder(sequence, store_path(store, MANIFEST_FOLDER));
    sequence_append(sequence, path_of(store, self->number), lines);
}
