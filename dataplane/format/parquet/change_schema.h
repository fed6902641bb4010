/* The fields of a change file: a table's columns, in its layout's order, and then Tidemark's own. All are
 * optional, and none has an id.
 *
 * A delete has only its key among the columns, and a truncate has nothing. The rows of a scan's chunk have
 * files of their own, in which a truncate may come first. */
#pragma once

#include "drivers/parquet/value.h"
#include "frontier/base/option.h"
#include "frontier/schema/layout.h"

#define EXACT_NAME "__exact__"
#define SOURCE_NAME "__source__"
/* A last column without a name, which is only part of the key. */
#define HIDDEN_KEY_NAME "__key__"

/* In this order. A file lacks those that it has no use for. */
enum own_field {
    /* Null, or a map from a column's name in the source to its text there, for values that got a stand-in.
     * Two rows or keys are equal only if these texts are too. */
    OWN_EXACT,
    OWN_OPERATION, /* __op__: upsert, delete, truncate or delete_where */
    OWN_UPDATED,   /* __updated__: a long, the timestamp's wall */
    OWN_COUNTER,   /* __counter__: a long, its logical part */
    OWN_SOURCE,    /* null if the source has no name */
    OWN_UNCHANGED, /* __unchanged__: null, or the source's names of columns that are null but keep their value
                    */
    OWN_GAP,       /* __gap__: null, or true on a truncate that follows a gap */
    OWN_WHERE,     /* __where__: null, or the JSON of a delete_where's row_filter */
    OWN_MOVED_FROM, /* __moved_from__, with a key: null, or a struct of the old key and its __exact__ */
    OWN_BEFORE,     /* __before__, with diff or no key: null, or a struct of the old row and its __exact__ */
    OWN_FIELDS,
};

enum operation {
    OPERATION_UPSERT,
    OPERATION_DELETE,
    OPERATION_TRUNCATE,
    OPERATION_DELETE_WHERE, /* it stands where a scan's truncate would */
    OPERATIONS,
};

extern const char *const operation_names[OPERATIONS];

/* What a numeric becomes if it has no precision, or too much. */
enum wide_numeric {
    WIDE_NUMERIC_STRING,
    WIDE_NUMERIC_DECIMAL,
    WIDE_NUMERIC_DOUBLE,
};

const char *own_field_name(enum own_field field);

/* Appends the field that holds a type's values. */
struct parquet_field *change_schema_add_column(struct parquet_field *parent, const char *name,
                                               const struct data_type *type, enum wide_numeric numeric);
struct parquet_field *change_schema_add_own(struct parquet_field *parent, enum own_field field);
/* To be freed with parquet_field_free. */
struct parquet_field change_schema_of(const struct layout *layout, bool diff, enum wide_numeric numeric);

/* To be freed. Many readers ignore case, so a name gets underscores at its end until, whatever its case, it
 * is neither one of Tidemark's own nor that of one of the parent's children. Any other name stays as it is.
 */
char *change_schema_free_name(const struct parquet_field *parent, const char *name);

/* Whether a column's values, or its list's elements, are strings with their JSON. */
bool is_stored_as_json(const struct data_type *type);
