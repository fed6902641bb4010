/* File operations that must happen one after another, run without blocking. The first failure ends it. */
#pragma once

#include "drivers/disk/disk.h"

struct sequence_step {
    struct disk_operation operation;
    struct buffer contents;
    uint64_t expected_length; /* of a file that is examined */
    bool done;
};

struct sequence {
    struct disk *disk; /* which does nothing else meanwhile */
    VECTOR(struct sequence_step) steps;
    size_t next;
    bool in_flight;
    int descriptor; /* of the file or folder that is open, or -1 */
    unsigned folder_retries;
    int failure; /* the errno that ended it */
    struct error error;
};

enum sequence_status {
    SEQUENCE_RUNNING,
    SEQUENCE_DONE,
    SEQUENCE_FAILED,
};

void sequence_init(struct sequence *sequence, struct disk *disk);
/* Only while it is not running. It can be used again. */
void sequence_clear(struct sequence *sequence);

/* These take over their paths and contents. */
void sequence_write_file(struct sequence *sequence, char *path, struct buffer contents); /* and sync it */
void sequence_append(struct sequence *sequence, char *path, struct buffer contents);     /* with no sync */
void sequence_make_empty(struct sequence *sequence, char *path);
/* A file of another length counts as missing. */
void sequence_examine(struct sequence *sequence, char *path, uint64_t length);
void sequence_sync_folder(struct sequence *sequence, char *path);
/* A reader may remove a folder that it has emptied: a rename then makes it again, and its sync is skipped. */
void sequence_make_folder(struct sequence *sequence, char *path);
void sequence_rename(struct sequence *sequence, char *path, char *new_path);
void sequence_remove(struct sequence *sequence, char *path);

enum sequence_status sequence_poll(struct sequence *sequence);
/* Runs it to its end, and clears it. */
bool sequence_finish(struct sequence *sequence, struct error *error);

/* Until it is cleared. */
size_t sequence_count_done(const struct sequence *sequence, enum disk_verb verb);
const char *sequence_failed_path(const struct sequence *sequence);
/* Of the file that its last step examined. */
uint64_t sequence_last_identity(const struct sequence *sequence);
