/* The options of format=iceberg that the table stage reads. */
#pragma once

#include "frontier/base/option.h"

enum delete_form {
    DELETES_POSITIONS,
    DELETES_VECTORS,
};

struct table_options {
    int64_t snapshot_interval_ns;
    int64_t retention_ns;
    enum delete_form deletes;
    uint64_t memory;
};

extern const struct option_spec table_option_specs[];

/* Among these and the catalog's. NULL if it is neither. */
const struct option_spec *table_option_find(const char *assignment);
void table_options_print_help(FILE *output);
/* Adds the assignments that make a feed commit often enough for these options' snapshots. */
void table_options_suggest_pace(const struct text_list *assignments, struct text_list *suggested);
