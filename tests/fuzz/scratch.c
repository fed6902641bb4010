#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/disk/spool_folder.h"

static char folder[] = "/tmp/tidemark-fuzz-XXXXXX";

static void remove_folder(void)
{
    spool_folder_remove(folder);
}

const char *scratch_folder(void)
{
    static bool is_made;
    if (!is_made)
        INVARIANT(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
    is_made = true;
    return folder;
}

const char *scratch_file(const char *name, struct slice contents)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    char *copy = text_copy(path);
    mkdir(dirname(copy), 0700);
    free(copy);
    /* Not O_TRUNC, after which ext4 writes a file out as it is closed. */
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    INVARIANT(file >= 0 && write(file, contents.data, contents.length) == (ssize_t)contents.length);
    INVARIANT(ftruncate(file, (off_t)contents.length) == 0);
    close(file);
    return path;
}
