/* File operations that must happen one after another, run without blocking. The first failure ends it. */
#pragma once

#include "drivers/disk/disk.h"

struct script_step {
    struct disk_operation operation;
    struct buffer contents;
    uint64_t expected_length; /* of a file that is examined */
    bool done;
};

struct script {
    struct disk *disk; /* which does nothing else meanwhile */
    VECTOR(struct script_step) steps;
    size_t next;
    bool in_flight;
    int descriptor; /* of the file or folder that is open, or -1 */
    unsigned folder_retries;
    int failure; /* the errno that ended it */
    struct error error;
};

enum script_status {
    SCRIPT_RUNNING,
    SCRIPT_DONE,
    SCRIPT_FAILED,
};

void script_init(struct script *script, struct disk *disk);
/* Only while it is not running. It can be used again. */
void script_clear(struct script *script);

/* These take over their paths and contents. */
void script_write_file(struct script *script, char *path, struct buffer contents); /* and sync it */
void script_append(struct script *script, char *path, struct buffer contents);     /* with no sync */
void script_make_empty(struct script *script, char *path);
/* A file of another length counts as missing. */
void script_examine(struct script *script, char *path, uint64_t length);
void script_sync_folder(struct script *script, char *path);
/* A reader may remove a folder that it has emptied: a rename then makes it again, and its sync is skipped. */
void script_make_folder(struct script *script, char *path);
void script_rename(struct script *script, char *path, char *new_path);
void script_remove(struct script *script, char *path);

enum script_status script_poll(struct script *script);
/* Runs it to its end, and clears it. */
bool script_finish(struct script *script, struct error *error);

/* Until it is cleared. */
size_t script_count_done(const struct script *script, enum disk_verb verb);
const char *script_failed_path(const struct script *script);
/* Of the file that its last step examined. */
uint64_t script_last_identity(const struct script *script);
