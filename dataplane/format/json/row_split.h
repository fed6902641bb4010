/* Any row as a line of its file, by first splitting it into its values. */
#pragma once

#include "dataplane/format/encoder.h"
#include "dataplane/format/json/row_json.h"

#define JSON_FORMAT_NUMBER 0

static inline struct row_encoder *row_encoder_of(const struct workspace *workspace)
{
    return (struct row_encoder *)workspace->of_format[JSON_FORMAT_NUMBER];
}

/* As a row_writer. */
bool row_split_write(const struct encoder *encoder, struct workspace *workspace, struct raw_row row);
