/* Thrift's compact protocol, as far as Parquet's metadata uses it. */
#pragma once

#include "frontier/base/bytes.h"

#define THRIFT_DEPTH_MAX 8

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I32 = 5,
    THRIFT_I64,
    THRIFT_BINARY = 8,
    THRIFT_LIST,
    THRIFT_STRUCT = 12,
};

/* In place of a field's id: an item of a list, or the outermost struct. */
#define THRIFT_ITEM 0

/* It starts with only `out` set. A struct's fields are put in rising order, at most 15 apart. */
struct thrift_writer {
    struct buffer *out;
    unsigned depth;
    uint8_t last_ids[THRIFT_DEPTH_MAX];
};

void thrift_put_bool(struct thrift_writer *self, unsigned id, bool value);
void thrift_put_i32(struct thrift_writer *self, unsigned id, int32_t value);
void thrift_put_i64(struct thrift_writer *self, unsigned id, uint64_t value);
void thrift_put_binary(struct thrift_writer *self, unsigned id, struct slice value);
void thrift_put_text(struct thrift_writer *self, unsigned id, const char *text);
/* Its items follow. */
void thrift_put_list(struct thrift_writer *self, unsigned id, enum thrift_type items, size_t count);
void thrift_begin(struct thrift_writer *self, unsigned id);
void thrift_end(struct thrift_writer *self);
void thrift_put_empty(struct thrift_writer *self, unsigned id);

/* It starts with only `rest` set. After a fault every loop ends, so a caller checks once. */
struct thrift_reader {
    struct slice rest;
    enum thrift_type type; /* of the value that comes next */
    bool failed;
};

/* Runs for each field of a struct. The body must take or skip the value. */
#define THRIFT_FIELDS(reader, id) \
    for (unsigned id = thrift_next_field(reader, 0); (id) != 0; (id) = thrift_next_field(reader, id))
/* Runs for each item of a list of structs. */
#define THRIFT_STRUCTS(reader, left) \
    for (size_t left = thrift_take_list(reader, THRIFT_STRUCT); (left) > 0 && !(reader)->failed; (left)--)

/* 0 at the struct's end. */
unsigned thrift_next_field(struct thrift_reader *self, unsigned last_id);
bool thrift_take_bool(struct thrift_reader *self);
int64_t thrift_take_integer(struct thrift_reader *self);
/* An integer from 0 to `most`. */
uint64_t thrift_take_count(struct thrift_reader *self, uint64_t most);
struct slice thrift_take_binary(struct thrift_reader *self);
/* Frees the old text, and puts a new one in its place. */
void thrift_take_text(struct thrift_reader *self, char **text);
/* Gives the number of items, which is at most that of the bytes left. */
size_t thrift_take_list(struct thrift_reader *self, enum thrift_type items);
void thrift_skip(struct thrift_reader *self);
