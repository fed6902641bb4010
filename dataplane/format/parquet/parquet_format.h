/* What another format needs to have the cores write change files. */
#pragma once

#include "dataplane/format/format.h"

#define PARQUET_SETTING_NUMERIC 0 /* an enum wide_numeric */

extern const struct option_spec parquet_options[];

/* Fills in that setting from those options. */
bool parquet_choose_files(const struct format_request *request, struct format_choice *choice,
                          struct error *error);
void *parquet_open_plan(const struct layout *layout, const struct encoding *encoding);
void parquet_close_plan(void *plan);
bool parquet_append(struct run *run);

/* For a struct format's initialiser. */
#define PARQUET_ENCODING                                                                                    \
    .needs_types = true, .compresses_itself = true, .open = parquet_open_plan, .close = parquet_close_plan, \
    .append = parquet_append
