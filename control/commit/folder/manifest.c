#include "control/commit/folder/manifest.h"

#include <errno.h>
#include <inttypes.h>

#define MANIFEST_LENGTH_MAX MIB
#define MANIFESTS_KEPT 2

static char *path_of(const struct sink_folder *sink, uint64_t number)
{
    return folder_path(sink, MANIFEST_FOLDER "/%016" PRIx64, number);
}

static struct span_set list_numbers(const struct sink_folder *sink)
{
    struct error ignored;
    struct text_list names = {0};
    struct span_set numbers = {0};
    folder_list(sink, MANIFEST_FOLDER, &names, &ignored);
    VECTOR_EACH (name, names) {
        uint64_t number = strtoull(*name, NULL, 16);
        if (strlen(*name) == 16 && number > 0 && number < INT64_MAX)
            span_set_add(&numbers, span_of(number, number + 1));
    }
    text_list_free(&names);
    return numbers;
}

static struct buffer read_manifest(const struct sink_folder *sink, uint64_t number)
{
    struct buffer text = {0};
    char *path = path_of(sink, number);
    sink->disk->read_file(sink->disk, path, &text);
    free(path);
    return text;
}

struct manifest manifest_open(const struct sink_folder *sink)
{
    struct span_set numbers = list_numbers(sink);
    struct manifest self = {.number = numbers.count > 0 ? numbers.items[numbers.count - 1].end - 1 : 1};
    struct buffer text = read_manifest(sink, self.number);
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

static bool lists_a_file_that_is_there(const struct sink_folder *sink, uint64_t number)
{
    struct buffer text = read_manifest(sink, number);
    bool found = false;
    char *rest = buffer_text(&text);
    for (char *line; !found && (line = strsep(&rest, "\n")) != NULL;)
        found = strchr(line, '\t') != NULL &&
                folder_do(sink, DISK_EXAMINE, folder_path(sink, "%s", strsep(&line, "\t"))) != -ENOENT;
    buffer_free(&text);
    return found;
}

static void sequence_pruning(const struct manifest *self, const struct sink_folder *sink,
                             struct sequence *sequence)
{
    struct span_set numbers = list_numbers(sink);
    bool is_needed = false;
    VECTOR_EACH (span, numbers)
        for (uint64_t number = span->start; number < span->end && !is_needed; number++) {
            is_needed = number + MANIFESTS_KEPT > self->number || lists_a_file_that_is_there(sink, number);
            if (!is_needed)
                sequence_remove(sequence, path_of(sink, number));
        }
    VECTOR_FREE(numbers);
}

void manifest_sequence_append(struct manifest *self, const struct sink_folder *sink,
                              struct sequence *sequence, struct buffer lines)
{
    if (self->length >= MANIFEST_LENGTH_MAX) {
        *self = (struct manifest){.number = self->number + 1};
        sequence_pruning(self, sink, sequence);
    }
    self->length += lines.length;
    sequence_make_folder(sequence, folder_path(sink, MANIFEST_FOLDER));
    sequence_append(sequence, path_of(sink, self->number), lines);
}
