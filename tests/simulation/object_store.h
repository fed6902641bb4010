/* The objects of a bucket that holds its feed, as the real keeper and takeover use them. A request can be
 * lost, lose its answer, or be carried out long after its sender has given up or died. */
#pragma once

#include "drivers/client/store/store.h"
#include "tests/simulation/fake_disk.h"

#define BUCKET_URI "sim://bucket"

struct stored_object {
    char *path;
    struct buffer contents;
};

enum request_verb {
    REQUEST_PUT,
    REQUEST_SWAP,
    REQUEST_REMOVE,
};

struct late_request {
    enum request_verb verb;
    struct stored_object object;
    char *version; /* that a swap expects */
};

struct object_store {
    struct checker *checker;
    struct storage *sender; /* of the process that is making requests */
    int64_t down_until_ns;
    bool reader_deletes;
    /* Before each request, so that another writer can come between any two. */
    void (*interleave)(void *context);
    void (*on_head)(void *context, struct slice head); /* as it is replaced; may be NULL */
    void *context;

    VECTOR(struct stored_object) objects;
    VECTOR(struct late_request) late;
    VECTOR(struct node *) seen; /* the published files, as the checker has them */
};

/* The one that BUCKET_URI names, until the next call. */
void object_store_serve(struct object_store *store);
void object_store_free(struct object_store *self);
/* As store_open. */
struct store *object_store_open(const char *uri, const atomic_bool *must_stop, struct error *error);

/* Whether a request, or its answer, gets through. */
bool object_store_answers(struct error *error);
/* The checker sees a file when it first appears. */
bool object_store_put(const char *path, struct slice contents, struct error *error);
/* Carries out one of the late requests, if there is one. */
void object_store_catch_up(struct object_store *self);
