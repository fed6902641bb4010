/* As much of Avro as manifests need. As in frontier/base/codec.h, one description serves to write and to
 * read, and a read that fails yields zeros, so a caller checks once. It reads only what it has written: no
 * compression, one block for a file or an array, and the very schema that the caller expects. */
#pragma once

#include "frontier/base/bytes.h"

struct avro {
    struct buffer *output; /* NULL when reading */
    struct slice input;
    bool failed;
};

/* An int is the same. */
void avro_long(struct avro *self, int64_t *value);
void avro_bool(struct avro *self, bool *value);
/* What is read points into the input. */
void avro_bytes(struct avro *self, struct slice *bytes);
/* What is read is to be freed. */
void avro_text(struct avro *self, char **text);
/* For a union of null and one type: whether the value follows. */
bool avro_present(struct avro *self, bool is_present);
/* Null stands for -1. */
void avro_optional_long(struct avro *self, int64_t *value);
void avro_optional_text(struct avro *self, char **text);
/* Gives the count of items, each of which must take at least one byte. The second takes that count. */
size_t avro_array_begin(struct avro *self, size_t count);
void avro_array_end(struct avro *self, size_t count);

/* Appends a whole file. `header` has names and values by turns. */
void avro_file_write(const char *schema, const struct text_list *header, size_t count, struct slice records,
                     struct buffer *file);

enum avro_file {
    AVRO_FILE_OK,
    AVRO_FILE_DAMAGED,
    AVRO_FILE_FOREIGN, /* it has another schema, or compression */
};

enum avro_file avro_file_open(struct slice file, const char *schema, struct avro *records, size_t *count);
