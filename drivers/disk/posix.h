/* File operations as plain system calls, shared by the disk drivers. */
#pragma once

#include "drivers/disk/disk.h"

#define FILE_MODE 0666
#define FOLDER_MODE 0777

int posix_open_flags(const struct disk_operation *operation);
int posix_read_file(struct disk *self, const char *path, struct buffer *contents);
int posix_list_folder(struct disk *self, const char *path, struct text_list *names);
