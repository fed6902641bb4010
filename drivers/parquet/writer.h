/* Writes a Parquet file: v1 pages with checksums, statistics, offset indexes, and for each chunk a
 * dictionary, deltas or plain values. It does no I/O: bytes are appended to `out`, which the caller may empty
 * between calls. The open row group is held in memory, compressed. */
#pragma once

#include "drivers/compression/compressor.h"
#include "drivers/parquet/reader.h"

/* It copies the schema. The compressor, which may serve other writers of the thread, must outlive it. */
struct parquet_writer *parquet_writer_create(const struct parquet_field *schema, enum compression compression,
                                             struct compressor *compressor);
/* It takes NULL. */
void parquet_writer_destroy(struct parquet_writer *self);

/* A value for each top-level field; see value.h. They are copied, and must have their field's form. */
void parquet_writer_put_row(struct parquet_writer *self, const struct slice *values);

/* Or field by field, which is faster. Each must have as many values as the others when the group ends. */
void parquet_writer_put(struct parquet_writer *self, size_t field, const struct slice *values, size_t count);
void parquet_writer_repeat(struct parquet_writer *self, size_t field, struct slice value, size_t count);

/* About how much memory the open row group takes. */
size_t parquet_writer_held(const struct parquet_writer *self);
/* Does nothing if the group has no rows. */
void parquet_writer_end_group(struct parquet_writer *self, struct buffer *out);

/* Ends the open group, and adds one of another file without decoding it. `from` has, for each top-level
 * field, the place of one with the same type in that file, or -1 for nulls. After an error, destroy the
 * writer. */
bool parquet_writer_copy_group(struct parquet_writer *self, struct parquet_reader *reader, size_t group,
                               const int *from, struct buffer *out, struct error *error);

void parquet_writer_set_property(struct parquet_writer *self, const char *key, const char *value);
/* Ends the open group and the file. */
void parquet_writer_finish(struct parquet_writer *self, struct buffer *out);

/* Of the groups that have ended. */
const struct parquet_footer *parquet_writer_footer(const struct parquet_writer *self);
/* All that has been appended to `out`. */
uint64_t parquet_writer_size(const struct parquet_writer *self);
