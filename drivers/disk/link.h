/* Hard links. */
#pragma once

/* Gives a file a second name, in place of any file that has it. Returns 0 or a negative errno. */
int file_link(const char *path, const char *new_path);
