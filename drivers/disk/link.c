#include "drivers/disk/link.h"

#include <errno.h>
#include <unistd.h>

int file_link(const char *path, const char *new_path)
{
    int result = link(path, new_path);
    if (result != 0 && errno == EEXIST && unlink(new_path) == 0)
        result = link(path, new_path);
    return result == 0 ? 0 : -errno;
}
