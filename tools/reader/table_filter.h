/* A reading command's --table and --exclude: names as SQL writes them, mapped to topics, and patterns. */
#pragma once

#include "frontier/schema/name_pattern.h"
#include "tools/cli/command.h"
#include "tools/reader/stored_feed.h"

struct named_table {
    const char *written;
    uint64_t topic_id;
    struct name_pattern pattern; /* in place of that, if it has parts */
    bool is_excluded;
    bool is_found; /* in the feed's catalog, or by table_filter_takes */
};

struct table_filter {
    VECTOR(struct named_table) tables;
    bool has_included;
};

/* A name without a schema is in `public`, unless the feed has that name in just one other schema. */
bool table_filter_parse(struct table_filter *self, const struct arguments *arguments,
                        const struct stored_feed *feed, struct error *error);
void table_filter_free(struct table_filter *self);
bool table_filter_takes(struct table_filter *self, struct slice topic, uint64_t topic_id);
/* Whether a --table has its very name. */
bool table_filter_names(const struct table_filter *self, uint64_t topic_id);
/* Fails if a --table was never found. */
bool table_filter_check_found(const struct table_filter *self, struct error *error);
