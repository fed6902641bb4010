/* The files of control/monitor/page/, which embed.sh builds into the program. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name; /* NULL ends the list */
    const char *content_type;
    const unsigned char *bytes;
    size_t length;
};

extern const struct page_file page_files[];
