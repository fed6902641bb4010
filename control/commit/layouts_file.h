/* A file among a feed's changes that gives the layouts of all tables of a source, each time the source has
 * compared its catalog and found a difference. Only a format that makes tables has such files: its reader
 * must learn of empty tables, and of columns that change while no row does. */
#pragma once

#include "frontier/base/error.h"
#include "frontier/schema/layout.h"

#define LAYOUTS_SUFFIX ".layouts"

struct source_layouts {
    char *source;
    int64_t wall;          /* the source's rows from here on have them, as have all in later files */
    struct buffer layouts; /* see layout_list_add */
};

struct buffer layouts_file_encode(struct source_layouts *self);
/* Fills a zeroed structure, which the caller frees either way. The error is a clause to follow a name. */
bool layouts_file_decode(struct source_layouts *self, struct slice file, struct error *error);
void source_layouts_free(struct source_layouts *self);
