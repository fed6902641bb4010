/* An Iceberg schema is a Parquet one: a struct of fields, all of which have ids. */
#pragma once

#include <jansson.h>

#include "drivers/parquet/schema.h"
#include "frontier/base/error.h"

/* The columns that a version 3 file needs for rows that were moved into it. Both are optional longs. */
#define ICEBERG_ROW_ID 2147483540                       /* _row_id */
#define ICEBERG_LAST_UPDATED_SEQUENCE_NUMBER 2147483539 /* _last_updated_sequence_number */

/* Gives each field below this one that has no id the next after `*last_id`. */
void iceberg_schema_number(struct parquet_field *schema, int32_t *last_id);
int32_t iceberg_schema_last_id(const struct parquet_field *schema);
/* In names and ids too. */
bool iceberg_schema_equal(const struct parquet_field *a, const struct parquet_field *b);

json_t *iceberg_schema_to_json(const struct parquet_field *schema, int64_t schema_id);
/* Fills a zeroed schema, which the caller frees either way. False if it has a type that is not ours. */
bool iceberg_schema_from_json(const json_t *json, struct parquet_field *schema);
