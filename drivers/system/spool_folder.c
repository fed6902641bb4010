#include "drivers/system/spool_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define DEPTH_MAX 8

uint64_t spool_folder_size(const char *path, uint64_t least_each)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return 0;
    uint64_t size = 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            size += GREATER((uint64_t)status.st_size, least_each);
    closedir(folder);
    return size;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void spool_folder_remove(const char *path)
{
    nftw(path, remove_entry, DEPTH_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
