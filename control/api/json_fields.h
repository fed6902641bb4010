/* Texts and lists to and from JSON, for requests, answers and job files. */
#pragma once

#include <jansson.h>

#include "frontier/base/error.h"
#include "frontier/base/timestamp.h"

/* Never fails: a byte that is not UTF-8 is taken for Latin-1, as in rows. */
json_t *json_text(const char *text);
json_t *json_text_or_null(const char *text);
json_t *json_texts(const struct text_list *texts);
/* As rows have it, or null for 0 and NEVER. */
json_t *json_time(struct timestamp time);
json_t *json_count(uint64_t count);
/* To the millisecond, or null if it is negative. */
json_t *json_seconds(int64_t duration_ns);

/* "" if it is no string. */
const char *field_text(const json_t *object, const char *field);
/* 0 if it is no number. */
double field_number(const json_t *object, const char *field);
/* 0 if it is no whole number. */
int64_t field_integer(const json_t *object, const char *field);
bool field_is_true(const json_t *object, const char *field);

#define EACH_ELEMENT(element, array)                                                              \
    for (size_t element##_index = 0; element##_index < json_array_size(array); element##_index++) \
        for (const json_t *element = json_array_get(array, element##_index); (element) != NULL;   \
             (element) = NULL)

/* NULL, with an error, if the field is missing, empty or no string. */
const char *json_require_text(const json_t *object, const char *field, struct error *error);
/* Adds a field's strings to `texts`. A missing field is an empty list. */
bool json_read_texts(const json_t *object, const char *field, struct text_list *texts, struct error *error);
