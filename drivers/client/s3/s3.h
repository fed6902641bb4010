/* The objects under one prefix of a bucket. Every call blocks, and makes one attempt: an error that is
 * transient is worth another. Paths are relative to the prefix. */
#pragma once

#include "drivers/client/s3/s3_request.h"

#define S3_PARTS_MAX 10000

/* A page of the paths that begin with `start` and sort after `after`. `*page` is NULL for the first, and is
 * replaced by the token of the next, or by NULL after the last. Any page may be empty. */
bool s3_list(struct s3_client *self, const char *start, const char *after, char **page,
             struct text_list *paths, struct error *error);
/* All the paths that begin with `start`. Those with a further slash are cut after it, and come once. */
bool s3_list_folder(struct s3_client *self, const char *start, struct text_list *paths, struct error *error);
/* Appends a range, or as much of it as there is. A `length` of 0 takes the whole object. */
bool s3_read(struct s3_client *self, const char *path, uint64_t offset, size_t length, struct buffer *bytes,
             bool *exists, struct error *error);
/* -1 if there is none. */
bool s3_size(struct s3_client *self, const char *path, int64_t *bytes, struct error *error);
/* It need not exist. */
bool s3_delete(struct s3_client *self, const char *path, struct error *error);
/* For a small object. `contents` is empty if there is none. */
bool s3_get(struct s3_client *self, const char *path, struct buffer *contents, struct error *error);
/* Reads the object into the hasher. */
bool s3_hash(struct s3_client *self, const char *path, struct hasher *hasher, bool *exists,
             struct error *error);
/* The server checks the bytes against their MD5. `is_verified` says whether its answer shows that it has. */
bool s3_put(struct s3_client *self, const char *path, struct slice bytes, bool *is_verified,
            struct error *error);
/* Leaves an object that is there as it is, on servers that can. */
bool s3_put_new(struct s3_client *self, const char *path, struct slice bytes, struct error *error);
/* `*etag` is to be freed, and stays as it is if there is no object. `contents` may be NULL. */
bool s3_get_version(struct s3_client *self, const char *path, struct buffer *contents, char **etag,
                    struct error *error);
/* Asks for a write only if the object has this ETag, or with NULL if there is none. Replaces `*etag` then. */
bool s3_swap(struct s3_client *self, const char *path, struct slice bytes, char **etag, bool *is_refused,
             struct error *error);

/* An object in parts, which nobody sees until it is completed. */
struct s3_upload {
    const char *path;
    char *id; /* NULL until it is begun, and again if the server has lost or spoilt it */
    struct text_list etags;
    struct buffer digests;
};

bool s3_upload_begin(struct s3_client *self, struct s3_upload *upload, struct error *error);
/* Each but the last has at least 5 MiB. */
bool s3_upload_add(struct s3_client *self, struct s3_upload *upload, struct slice part, struct error *error);
bool s3_upload_complete(struct s3_client *self, struct s3_upload *upload, bool *is_verified,
                        struct error *error);
/* Back to not begun. It tells the server nothing. */
void s3_upload_forget(struct s3_upload *upload);
/* Every unfinished upload of this path, whoever began it. */
bool s3_abort_uploads(struct s3_client *self, const char *path, struct error *error);
/* The same for paths that begin with `start`. `is_dead` gets the rest of each. */
bool s3_abort_uploads_if(struct s3_client *self, const char *start, bool (*is_dead)(void *, const char *rest),
                         void *context, struct error *error);
