/* The kernel's files under /sys and /proc. `root` is "" for this host, or a folder with a copy of them. */
#pragma once

#include "frontier/base/memory.h"

/* The text without its last line end; "" if the file cannot be read. The caller frees it. */
char *system_text(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* A decimal or 0x number, or `otherwise`. */
int64_t system_number(const char *root, int64_t otherwise, const char *format, ...) PRINTF_LIKE(3);
/* The last part of a link's target; "" if there is no such link. The caller frees it. */
char *system_link(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* Adds the last part of each path that matches a shell pattern, in order. */
void system_names(const char *root, struct text_list *names, const char *format, ...) PRINTF_LIKE(3);
bool system_has(const char *root, const char *format, ...) PRINTF_LIKE(2);
/* What follows the label, and any blanks, on the line that starts with it; "" if none does. */
char *system_field(const char *root, const char *path, const char *label);
