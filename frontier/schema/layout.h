/* What a table's rows look like at one moment: enough to route them and to encode them. */
#pragma once

#include "frontier/schema/type.h"

#define COLUMNS_MAX 1664
#define TABLES_MAX 1000000

/* A shape is as much of a column's type and spelling as every relay gives. It is a string that starts with
 * one of these. */
enum shape_kind {
    SHAPE_TEXT = 't',
    SHAPE_NUMBER = 'n',
    SHAPE_BOOLEAN = 'b',
    SHAPE_TIMESTAMP = 's',
    SHAPE_TIMESTAMPTZ = 'z',
    SHAPE_JSON = 'j',
    SHAPE_HSTORE = 'h',
    SHAPE_VECTOR = 'v',    /* then the elements' shape; they are separated by spaces */
    SHAPE_ARRAY = 'a',     /* then the delimiter, then the elements' shape */
    SHAPE_COMPOSITE = 'c', /* then for each field LENGTH:NAME and its shape, then ')' */
    SHAPE_EITHER = 'e',    /* then two shapes, for a type that was altered: the first that fits is used */
    /* Extended WKB in hex. Then the SRIDs that have names, and ')'. "@OFFSET,LENGTH:AUTHORITY" holds for the
     * runs that follow it; " GAP+MORE" is a run that starts GAP after the last one's end. */
    SHAPE_GEOMETRY = 'g',
};

/* What the relay does with a column's values, in rising order of strictness. */
enum treatment {
    TREATMENT_PLAIN,
    TREATMENT_HASHED,
    TREATMENT_EXCLUDED,
};

#define HASHED_LENGTH 64

struct column {
    char *name;
    char *shape;
    uint32_t source_type; /* the source's own number for it, or 0; it only goes into layout_schema_id */
    /* A relay of link version 1 leaves the rest as zeros. */
    uint32_t id; /* kept through a rename, and never reused in its source's table; 0 if it is not known */
    bool is_required; /* as the source's catalog last said; an older row may still have a null */
    struct data_type type;
    enum treatment treatment; /* plain in every layout that leaves the relay */
};

struct layout {
    uint64_t serial; /* not 0, and new whenever the source gives a table another layout */
    uint32_t table;  /* small, and stable for as long as the table is in the feed */
    /* Not 0 only in a source of one table that uses several layouts by turns. Their files stay open side by
     * side, so the source puts a barrier before a key goes from one variant to another. */
    uint32_t variant;
    char *topic;
    char *default_schema; /* which a topic without one is in; NULL for public. Only a list keeps it */
    VECTOR(struct column) columns;
    VECTOR(uint32_t) key; /* indexes of columns, in key order; none for a bag of rows */
};

/* The column is valid until the next is added. */
struct column *layout_add_column(struct layout *layout, const char *name, const char *shape,
                                 uint32_t source_type);
/* Takes over the type. */
void column_describe(struct column *column, uint32_t id, bool is_required, struct data_type type);
/* The ids, nullability and types of a layout with the same columns. */
void layout_copy_types(struct layout *layout, const struct layout *other);
/* Without ids, nullability and types, which is how a relay of link version 1 reads and stores it. */
void layout_code(struct codec *codec, struct layout *layout);
/* With them, if it has them. It must come last in its input. */
void layout_code_typed(struct codec *codec, struct layout *layout);
void layout_free(struct layout *layout);

bool layout_has_private_columns(const struct layout *layout);
/* The first column of the key that has this treatment, or NULL. */
const struct column *layout_key_column_with(const struct layout *layout, enum treatment treatment);
/* A copy as it leaves the relay: without its excluded columns, and with the hashed ones as text. */
struct layout layout_concealed(const struct layout *layout);

/* A list of concealed layouts with their types, as bytes. */
void layout_list_add(struct buffer *list, const struct layout *layout);
/* Takes the first off a list that is not empty. False if it is malformed. Free the layout either way. */
bool layout_list_take(struct slice *list, struct layout *layout);

bool layout_has_types(const struct layout *layout);
/* All columns, but for a last one without a name, which is only part of the key. */
size_t layout_shown_columns(const struct layout *layout);
/* Equal for equal column lists, in any source. */
uint64_t layout_schema_id(const struct layout *layout);
/* Equal for equal names, types and keys. Ids, nullability and spelling differ among shards, and do not count.
 */
uint64_t layout_typed_schema_id(const struct layout *layout);

/* A table's name as file names have it. The first leaves out a schema that is NULL, and the second public. */
char *topic_of_name(const char *schema, const char *table);
char *topic_of_table(const char *schema, const char *table);
