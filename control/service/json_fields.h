/* Texts and lists to and from JSON, for requests, answers and job files. */
#pragma once

#include <jansson.h>

#include "frontier/error.h"
#include "frontier/timestamp.h"

/* Never fails: a byte that is not UTF-8 is taken for Latin-1, as in rows. */
json_t *json_text(const char *text);
json_t *json_texts(const struct text_list *texts);
/* As rows have it, or null for 0 and NEVER. */
json_t *json_time(struct timestamp time);
json_t *json_count(uint64_t count);

/* NULL, with an error, if the field is missing, empty or no string. */
const char *json_require_text(const json_t *object, const char *field, struct error *error);
/* Adds a field's strings to `texts`. A missing field is an empty list. */
bool json_read_texts(const json_t *object, const char *field, struct text_list *texts, struct error *error);
