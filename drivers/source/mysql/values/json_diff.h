/* Applies the differences that binlog_row_value_options=PARTIAL_JSON logs in place of a new document. */
#pragma once

#include "frontier/base/bytes.h"

/* The document is the old one, as binary_json_append wrote it, and stays in that form. False if the
 * differences are malformed, or do not fit it. */
bool json_diffs_apply(struct slice diffs, struct buffer *document, struct buffer *scratch);
