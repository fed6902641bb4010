/* Objects by path, in a folder, under an S3 prefix or in etcd. Any number of threads may share a store. Every
 * call blocks and makes one attempt: a transient error is worth another. A write that fails may have
 * happened. */
#pragma once

#include <stdatomic.h>

#include "drivers/client/pulse.h"
#include "drivers/disk/disk.h"

struct etcd_address;
struct seal;
struct store;
struct store_backend;

/* Fails, with a transient error, unless this process is still the one that may write. For any thread. */
struct store_guard {
    bool (*check)(struct store_guard *self, struct error *error);
};

/* `place` is a folder, which need not exist yet, or s3://BUCKET/PREFIX[?SETTINGS]. It reaches for nothing.
 * Once `must_stop` is set, calls to a server end soon. It is borrowed, and may be NULL. */
struct store *store_open(const char *place, const atomic_bool *must_stop, struct error *error);
/* On a disk that every thread of the store may use, such as shared_disk. */
struct store *store_open_folder(struct disk *disk, const char *root);
/* Under this folder of the address's prefix, for objects that fit in memory and have no # in their paths.
 * Borrows the address and the seal. */
struct store *store_open_etcd(const struct etcd_address *address, const struct seal *seal, const char *folder,
                              const atomic_bool *must_stop);
/* Takes over a backend of any kind. */
struct store *store_open_backend(struct store_backend *backend);
/* These two share the store's connections, so it must outlive them. */
struct store *store_within(struct store *self, const char *folder);
/* Another place of the same kind, with the same settings. */
struct store *store_elsewhere(struct store *self, const char *uri, struct error *error);
void store_close(struct store *self);
/* For a bucket that another writer may take over, and for the stores that are made from it. A listing then
 * has nothing of a later writer's, and store_replace never undoes such a writer's work. Borrows the guard. */
void store_set_guard(struct store *self, struct store_guard *guard);
/* For a bucket, and for the stores that are made from it. */
void store_set_pulse(struct store *self, struct pulse pulse);

/* As other programs take it, with no slash at its end. It has no secret. */
const char *store_uri(const struct store *self);
/* Whether the URI leads here, perhaps by a link. */
bool store_is_at(const struct store *self, const char *uri);

/* Replaces `contents`. With `exists` NULL, a missing object is an error. */
bool store_get(struct store *self, const char *path, struct buffer *contents, bool *exists,
               struct error *error);
/* Appends exactly these bytes. */
bool store_read(struct store *self, const char *path, uint64_t offset, size_t length, struct buffer *bytes,
                struct error *error);
/* -1 if it is missing. */
bool store_size(struct store *self, const char *path, int64_t *bytes, struct error *error);
/* Adds the names directly in a folder ("" for the root), sorted. Either list may be NULL. */
bool store_list(struct store *self, const char *folder, struct text_list *objects, struct text_list *folders,
                struct error *error);

/* For a name that nobody reads yet. It is durable after store_sync of its folder. */
bool store_put(struct store *self, const char *path, struct slice bytes, struct error *error);
bool store_sync(struct store *self, const char *folder, struct error *error);
/* These two are atomic and durable. The second leaves an object that is there, and sets `was_there`. A crash
 * may leave a file beside it whose name starts with STORE_TEMPORARY. */
bool store_replace(struct store *self, const char *path, struct slice bytes, struct error *error);
bool store_put_new(struct store *self, const char *path, struct slice bytes, bool *was_there,
                   struct error *error);
#define STORE_TEMPORARY ".tidemark-new-"
/* These two are not for a folder. `*version` is to be freed, and is NULL for an object that is missing.
 * `contents` may be NULL. */
bool store_get_version(struct store *self, const char *path, struct buffer *contents, char **version,
                       struct error *error);
/* Writes only if the object has that version, and then replaces `*version` by the new one. */
bool store_swap(struct store *self, const char *path, struct slice bytes, char **version, bool *is_refused,
                struct error *error);
/* It need not exist. */
bool store_remove(struct store *self, const char *path, struct error *error);

/* A large object, for a name that nobody reads yet. It holds at most STORE_PART_SIZE bytes in memory. */
#define STORE_PART_SIZE (8 * MIB)
struct store_writer *store_writer_open(struct store *store, const char *path);
bool store_writer_add(struct store_writer *self, struct slice bytes, struct error *error);
/* The object is then durable. */
bool store_writer_finish(struct store_writer *self, struct error *error);
/* Removes what it can of an unfinished one. Takes NULL. */
void store_writer_close(struct store_writer *self);
/* Drops the unseen parts that a crash has left of objects in this folder. */
bool store_abort_writers(struct store *self, const char *folder, bool (*is_dead)(void *, const char *name),
                         void *context, struct error *error);
