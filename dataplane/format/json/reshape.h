/* A wrapped line, as the encoder wrote it, in another envelope.
 *
 *   bare      the columns, and then every other field under METADATA_FIELD; a null `after` is among those
 *   row       the columns alone; no value for a delete
 *   key_only  no value
 *
 * What `row` or `key_only` cannot say is given bare: a truncate, a row without a key, and under `row` one
 * with `unchanged`. A column named METADATA_FIELD, with any underscores after it, gets one more. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/schema/output.h"

#define METADATA_FIELD "__crdb__"

/* Each part is JSON, and is valid while the line and the scratch buffer are unchanged. */
struct reshaped {
    struct slice key;    /* an array, which is [] without a key; empty for a truncate */
    struct slice value;  /* without a line end; its data is NULL where there is no value */
    struct slice source; /* a string; empty if the source has no name. `row` and `key_only` leave it out */
    struct slice where;  /* of a `delete_where`, which counts as a truncate */
    bool is_truncate;
};

/* The line needs neither its end nor padding. False if it is no wrapped row. A bare value is all that the
 * scratch buffer then holds. */
bool reshape_row(enum row_envelope envelope, struct slice line, struct buffer *scratch, struct reshaped *row);
/* The message for the contents of a RESOLVED file, without a line end. */
struct slice reshape_resolved(enum row_envelope envelope, struct slice line, struct buffer *scratch);

/* Whether a column of this name is renamed among the lifted columns. */
bool reshape_is_reserved(struct slice name);
