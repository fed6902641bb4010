/* The names of a table's folder and of its files. */
#pragma once

#include "frontier/base/memory.h"

#define DATA_FOLDER "data"
#define METADATA_FOLDER "metadata"
#define UUID_TEXT_SIZE 37

/* For a schema or a table, to be freed. Readers disagree on whether a % in a path is an escape, so a byte
 * that could mean something in a path or a URI becomes ~XX. A long name is cut, and ends in ~~ and its hash.
 */
char *iceberg_folder_name(const char *name);
/* NULL if it was cut, or is no such name. */
char *iceberg_folder_name_decode(const char *folder);
/* For a catalog that takes only lower case, digits and underscores. A name of those stays as it is. */
char *iceberg_plain_name(const char *name);

/* Returns `text`. */
char *iceberg_uuid(uint64_t high, uint64_t low, char text[UUID_TEXT_SIZE]);

enum iceberg_file_kind {
    ICEBERG_DATA,
    ICEBERG_POSITION_DELETES,
    ICEBERG_DELETION_VECTOR,
    ICEBERG_MANIFEST,
    ICEBERG_MANIFEST_LIST,
};

/* Each file that Tidemark adds to a table has a name of this form. */
struct iceberg_file_name {
    uint64_t tag;            /* the same for all of a table's files */
    int64_t sequence_number; /* that the next commit had when it was named */
    uint64_t unique;
};

char *iceberg_file_path(enum iceberg_file_kind kind, struct iceberg_file_name name);
/* Of a name, a path or a URI. */
bool iceberg_file_name_parse(const char *path, struct iceberg_file_name *name);
