/* A schema as a footer has it: a list of SchemaElements, depth first. */
#pragma once

#include "drivers/parquet/schema.h"
#include "drivers/parquet/thrift.h"

void schema_elements_encode(struct thrift_writer *thrift, unsigned id, const struct parquet_field *schema);
/* Fills a zeroed schema, which the caller frees either way. */
void schema_elements_decode(struct thrift_reader *thrift, struct parquet_field *schema);
