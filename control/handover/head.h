/* The head: the one object of a sink that says who writes its feed, and what state the feed has. It is only
 * ever replaced by a conditional write, so the writes to it form one line. */
#pragma once

#include "control/commit/folder/sink_folder.h"
#include "drivers/client/store/store.h"

#define HEAD_PATH STATE_FOLDER "/head"
/* Of the objects that hold an image's files. Each is written once, under a name that is never used again. */
#define KEPT_FOLDER STATE_FOLDER "/kept"

struct image_file {
    char *path; /* in the state folder */
    uint64_t bytes;
    uint64_t checksum;
    char *object; /* in KEPT_FOLDER; empty for the image's `small` */
    uint64_t offset;
};

struct image_files {
    struct image_file *items;
    size_t count;
};

/* All that a state folder needs to go on from one commit. */
struct image {
    uint64_t number; /* rises with each; 0 for none */
    uint64_t token;  /* tells it from another of that number */
    struct buffer checkpoint;
    struct buffer record; /* the delivery's */
    struct image_files files;
    struct buffer small;
};

enum writer_state {
    WRITER_RUNNING,
    WRITER_GONE,    /* it has stopped, so nobody need wait for it */
    WRITER_SPOOLED, /* it has taken the state into its folder for good, and the image has only a token */
};

/* A cluster's word that one of its nodes is to write the feed. All zeros is none. */
struct mandate {
    uint64_t cluster; /* and the feed's name in it */
    uint64_t term;    /* rises whenever the cluster gives the feed to another node */
};

struct head_writer {
    uint64_t id;     /* another at each takeover */
    uint64_t folder; /* see struct cache_note */
    char *name;      /* for people */
    int64_t beat_ns; /* while it runs, it writes the head this often */
    enum writer_state state;
    struct mandate mandate;
};

struct head {
    char *sink; /* its store's URI, by which a copy is known */
    uint64_t feed_id;
    uint64_t epoch;
    uint64_t turn; /* rises with each try to write it, so that no version can come back */
    struct head_writer writer;
    struct image image;
    struct buffer lineup; /* empty unless the feed's state is now with parts; see control/spread/ */
};

struct image_file image_file_copy(const struct image_file *file);
void image_files_sort(struct image_files *files);
/* Among sorted ones. NULL if it is not there. */
const struct image_file *image_files_find(const struct image_files *files, const char *path);
void image_files_free(struct image_files *files);
struct image image_copy(const struct image *image);
void image_free(struct image *image);
/* Of all but its number and token. */
uint64_t image_digest(struct image *image);

struct buffer head_encode(struct head *head);
/* Fills a zeroed head, which is to be freed either way. The error is a clause to follow its name. */
bool head_decode(struct head *head, struct slice file, struct error *error);
/* Likewise. `*version` is to be freed, and is NULL if the store has none. */
bool head_read(struct head *head, char **version, struct store *store, struct error *error);
void head_free(struct head *head);
