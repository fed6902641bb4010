/* What rarely changes about a source. It is stored apart from the checkpoint, which names it. */
#pragma once

#include "drivers/source/source.h"

struct catalog {
    struct buffer driver;
    struct table_summaries tables;
    struct aside_tables set_aside;
};

void catalog_free(struct catalog *catalog);
/* Returns the file's checksum. */
uint64_t catalog_encode(struct catalog *catalog, struct buffer *file);
/* The error's text is a clause to follow the file's name. */
bool catalog_decode(struct catalog *catalog, struct slice file, uint64_t checksum, struct error *error);
