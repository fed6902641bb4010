/* What a kind of store provides. Paths are relative to its root. store.h says what each function does. */
#pragma once

#include <stdatomic.h>

#include "drivers/client/pulse.h"
#include "drivers/disk/disk.h"

struct etcd_address;
struct seal;

struct store_writer {
    bool (*add)(struct store_writer *self, struct slice bytes, struct error *error);
    bool (*finish)(struct store_writer *self, struct error *error);
    void (*close)(struct store_writer *self);
};

struct store_backend {
    const struct store_kind *kind;
    char *uri;
    struct pulse pulse;
};

struct store_kind {
    struct store_backend *(*elsewhere)(struct store_backend *self, const char *uri, struct error *error);
    bool (*is_same_place)(const char *uri, const char *other);
    bool (*get)(struct store_backend *self, const char *path, struct buffer *contents, bool *exists,
                struct error *error);
    /* Appends fewer where the object ends, and none if it is missing. */
    bool (*read)(struct store_backend *self, const char *path, uint64_t offset, size_t length,
                 struct buffer *bytes, struct error *error);
    bool (*size)(struct store_backend *self, const char *path, int64_t *bytes, struct error *error);
    bool (*list)(struct store_backend *self, const char *folder, struct text_list *objects,
                 struct text_list *folders, struct error *error);
    bool (*put)(struct store_backend *self, const char *path, struct slice bytes, struct error *error);
    bool (*sync)(struct store_backend *self, const char *folder, struct error *error); /* may be NULL */
    /* With `was_there` NULL it replaces. */
    bool (*publish)(struct store_backend *self, const char *path, struct slice bytes, bool *was_there,
                    struct error *error);
    /* These two may be NULL. */
    bool (*get_version)(struct store_backend *self, const char *path, struct buffer *contents, char **version,
                        struct error *error);
    bool (*swap)(struct store_backend *self, const char *path, struct slice bytes, char **version,
                 bool *is_refused, struct error *error);
    bool (*remove)(struct store_backend *self, const char *path, struct error *error);
    struct store_writer *(*open_writer)(struct store_backend *self, const char *path);
    /* May be NULL. */
    bool (*abort_writers)(struct store_backend *self, const char *folder,
                          bool (*is_dead)(void *, const char *name), void *context, struct error *error);
    void (*destroy)(struct store_backend *self);
};

struct store_backend *folder_backend_open(struct disk *disk, const char *root);
struct store_backend *bucket_backend_open(const char *place, const atomic_bool *must_stop,
                                          struct error *error);
struct store_backend *etcd_backend_open(const struct etcd_address *address, const struct seal *seal,
                                        const char *folder, const atomic_bool *must_stop);

/* To be freed. Either part may be empty. */
static inline char *store_path_join(const char *folder, const char *name)
{
    return text_format("%s%s%s", folder, *folder != '\0' && *name != '\0' ? "/" : "", name);
}
