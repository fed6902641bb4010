#include "control/commit/folder/fence.h"

#include <errno.h>
#include <inttypes.h>

#define WRITER_PREFIX "writer-"
/* Clean-up jobs remove empty folders and empty files. */
#define NOTE_NAME "note"
#define NOTE_TEXT "The process that writes this sink commits through this folder.\n"
#define REMOVAL_TRIES_MAX 100

static char *own_folder(const struct sink_folder *sink)
{
    return folder_path(sink, STATE_FOLDER "/" WRITER_PREFIX "%016" PRIx64, sink->writer);
}

char *fence_path(const struct sink_folder *sink, const char *name)
{
    return folder_path(sink, STATE_FOLDER "/" WRITER_PREFIX "%016" PRIx64 "/%s", sink->writer, name);
}

/* Its writer may be making files in it meanwhile. */
static int remove_folder(const struct sink_folder *sink, const char *folder)
{
    int result = -ENOTEMPTY;
    for (unsigned tries = 0; result == -ENOTEMPTY && tries < REMOVAL_TRIES_MAX; tries++) {
        struct text_list names = {0};
        sink->disk->list_folder(sink->disk, folder, &names);
        result = 0;
        VECTOR_EACH (name, names)
            if (result == 0 || result == -ENOENT)
                result = folder_do(sink, DISK_REMOVE, text_format("%s/%s", folder, *name));
        text_list_free(&names);
        if (result == 0 || result == -ENOENT)
            result = folder_do(sink, DISK_REMOVE_FOLDER, text_copy(folder));
    }
    return result == -ENOENT ? 0 : result;
}

/* Of two that start together, each has its folder before it looks for others, so at most one is left. */
bool fence_take(struct sink_folder *sink, struct error *error)
{
    sink->writer = sink->random_id() | 1;
    char *own = own_folder(sink);
    struct buffer note = {0};
    buffer_append_text(&note, NOTE_TEXT);
    struct sequence sequence;
    sequence_init(&sequence, sink->disk);
    sequence_make_folder(&sequence, text_copy(own));
    sequence_append(&sequence, fence_path(sink, NOTE_NAME), note);
    struct text_list names = {0};
    bool is_taken = sequence_finish(&sequence, error) && folder_list(sink, STATE_FOLDER, &names, error);
    VECTOR_EACH (name, names) {
        char *folder = folder_path(sink, STATE_FOLDER "/%s", *name);
        bool is_other = strncmp(*name, WRITER_PREFIX, strlen(WRITER_PREFIX)) == 0 && strcmp(folder, own) != 0;
        int result = is_taken && is_other ? remove_folder(sink, folder) : 0;
        if (result < 0)
            is_taken = error_set(error, ERROR_FATAL, "cannot remove %s: %s; %s", folder, strerror(-result),
                                 disk_remedy(-result));
        free(folder);
    }
    text_list_free(&names);
    free(own);
    return is_taken;
}

bool fence_check(const struct sink_folder *sink, struct error *error)
{
    int result = folder_do(sink, DISK_TOUCH, own_folder(sink));
    if (result == 0)
        folder_do(sink, DISK_TOUCH, fence_path(sink, NOTE_NAME));
    return (result != -ENOENT && result != -ENOTDIR && result != -ESTALE) ||
           error_set(
               error, ERROR_FATAL,
               "this process has lost its sink %s, which was removed, replaced or taken over by another "
               "tidemark process; if the sink is whole and no other writes it, start the feed again, "
               "and if it is gone for good, release the sources with `tidemark drop`",
               sink->root);
}

void fence_release(const struct sink_folder *sink)
{
    char *own = own_folder(sink);
    remove_folder(sink, own);
    free(own);
}
