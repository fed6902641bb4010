#include "control/sinks/folder/nesting.h"

#include <dirent.h>
#include <unistd.h>

#include "control/commit/folder/sink_folder.h"
#include "control/sinks/sinks.h"

#define ENTRIES_MAX 20000 /* the control core waits for the search */

static bool has_state_file(const char *folder, const char *name)
{
    char *path = text_format("%s/" STATE_FOLDER "/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Or one that is about to begin. */
static bool has_feed(const char *folder)
{
    return has_state_file(folder, CHECKPOINT_NAME) || has_state_file(folder, LOCK_NAME);
}

/* These two give a folder that has a feed, to be freed; or NULL. */
static char *find_above(const char *path, const char *own)
{
    char *folder = text_copy(path);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        char *real = has_feed(folder) ? sink_absolute_path(folder) : NULL;
        if (real != NULL && strcmp(real, own) != 0) {
            free(folder);
            return real;
        }
        free(real);
    }
    free(folder);
    return NULL;
}

/* Nearest first. It sees a link to a sink, and follows none further. */
static char *find_below(const char *root)
{
    struct text_list folders = {0};
    char *found = NULL;
    size_t entries = 0;
    text_list_add(&folders, root);
    for (size_t index = 0; index < folders.count && found == NULL && entries < ENTRIES_MAX; index++) {
        DIR *listing = opendir(folders.items[index]);
        for (const struct dirent *entry; listing != NULL && found == NULL && entries++ < ENTRIES_MAX &&
                                         (entry = readdir(listing)) != NULL;) {
            if (entry->d_type == DT_REG || strcmp(entry->d_name, ".") == 0 ||
                strcmp(entry->d_name, "..") == 0)
                continue;
            char *path = text_format("%s/%s", folders.items[index], entry->d_name);
            if (has_feed(path))
                found = text_copy(path);
            else if (entry->d_type != DT_LNK)
                text_list_add(&folders, path);
            free(path);
        }
        if (listing != NULL)
            closedir(listing);
    }
    text_list_free(&folders);
    return found;
}

bool nesting_check_folder(const char *folder, struct error *error)
{
    if (has_feed(folder))
        return true;
    char *real = sink_absolute_path(folder);
    char *outer = find_above(real, real);
    /* A link may lead out of a sink, and a reader follow it. */
    if (outer == NULL && strstr(folder, "..") == NULL)
        outer = find_above(folder, real);
    char *inner = outer == NULL ? find_below(real) : NULL;
    bool is_apart =
        (outer == NULL && inner == NULL) ||
        error_set(error, ERROR_FATAL,
                  "%s %s %s, which belongs to another feed, and a reader would mix their files; "
                  "choose a folder beside it",
                  folder, outer != NULL ? "is inside" : "contains", outer != NULL ? outer : inner);
    free(inner);
    free(outer);
    free(real);
    return is_apart;
}
