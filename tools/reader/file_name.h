/* What a published file's path says. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"
#include "frontier/schema/form.h"

struct file_name {
    struct timestamp time;
    bool is_resolved;
    /* Of a data file: */
    uint64_t commit;
    uint64_t place;
    struct slice topic; /* points into the path */
    uint64_t topic_id;
    struct slice schema;
    enum format format;
    enum compression compression;
};

/* Takes a path relative to the sink. Returns NULL, or what is wrong with it. */
const char *file_name_parse(const char *path, struct file_name *name);

/* The same for a whole topic and for its cut form. */
uint64_t topic_id_of(const char *topic);
