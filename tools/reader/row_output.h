/* How `cat --current` writes a table's row, whatever format it came from. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

/* Appends a member's name as a JSON string, and its colon. */
void json_append_name(struct buffer *json, struct slice name);
/* Prints a JSON object as a line, with `__source__` at its end if the source has a name. False once the
 * output takes no more; finish_output then says whether that is a failure. */
bool row_output_print(struct slice object, const char *source);

/* As --as-of takes it, with no digit lost. Returns `text`. */
static inline char *wall_format(int64_t wall, char text[TIMESTAMP_TEXT_SIZE])
{
    return timestamp_format(timestamp_at(wall, 0), text);
}
