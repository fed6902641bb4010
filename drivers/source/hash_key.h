/* The key of --hash-column, and HMAC-SHA256 under it. The key never leaves its process. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"
#include "frontier/schema/layout.h"

/* Every byte of the file counts. Free the key either way. */
bool hash_key_read(struct buffer *key, const char *path, struct error *error);
void hash_key_free(struct buffer *key);

/* For one thread. The key must not be empty. */
struct value_hasher *value_hasher_create(struct slice key);
void value_hasher_destroy(struct value_hasher *self);
/* In lower-case hex, with no zero after it. */
void value_hasher_write(struct value_hasher *self, struct slice text, uint8_t hex[HASHED_LENGTH]);
/* Tells keys apart, and shows no more of one than a hashed value does. It is not 0. */
uint64_t value_hasher_mark(struct value_hasher *self);
