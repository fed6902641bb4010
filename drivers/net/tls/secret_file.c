#include "drivers/net/tls/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "frontier/base/memory.h"

static int write_and_sync(const char *path, int flags, const char *text)
{
    int descriptor = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return -errno;
    ssize_t written = 0;
    while (*text != '\0' && (written = write(descriptor, text, strlen(text))) > 0)
        text += written;
    int result = written >= 0 && fsync(descriptor) == 0 ? 0 : -errno;
    close(descriptor);
    return result;
}

int secret_file_replace(const char *path, const char *text)
{
    char *draft = text_format("%s.new", path);
    unlink(draft);
    int result = write_and_sync(draft, O_WRONLY | O_CREAT | O_EXCL, text);
    if (result == 0 && rename(draft, path) != 0)
        result = -errno;
    if (result == 0)
        result = write_and_sync(dirname(draft), O_RDONLY | O_DIRECTORY, "");
    else
        unlink(draft);
    free(draft);
    return result;
}
