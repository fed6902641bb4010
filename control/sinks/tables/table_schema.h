/* What an Iceberg table shows of its sources' columns. */
#pragma once

#include "control/sinks/tables/columns.h"

/* What a table is made with: Tidemark's own fields, without ids. To be freed. */
struct parquet_field table_schema_of_own(bool has_sources);
/* The union of these mappings' fields, and then the own ones of `present`. To be freed. A field keeps its
 * name while a mapping calls it that, so a rename shows once every source has made it. Otherwise it has the
 * name that the oldest mapping gives it. */
struct parquet_field table_schema_of(const struct table_columns *columns, struct mappings mappings,
                                     const struct parquet_field *present);
/* Appends those of Tidemark's own fields that `present` has. */
void table_schema_add_own(struct parquet_field *schema, const struct parquet_field *present);
/* To be freed: the name of a column in a schema that has these fields before it. */
char *table_schema_name(const struct parquet_field *schema, const char *column);

/* To be freed. For readers that compare a table with its sources, JSON with an entry for each group of like
 * sources: [{"sources":[NAME...],"columns":[{"id":FIELD,"name":NAME,"form":FORM}...],"key":[FIELD...]}...] */
char *table_schema_describe(struct mappings mappings);
