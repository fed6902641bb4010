/* File operations that must happen one after another, run without blocking. The first failure ends it. */
#pragma once

#include "drivers/disk/disk.h"

struct script_step {
    struct disk_operation operation;
    struct buffer contents;
    bool done;
};

struct script {
    struct disk *disk; /* which does nothing else meanwhile */
    VECTOR(struct script_step) steps;
    size_t next;
    bool in_flight;
    int descriptor; /* of the file or folder that is open, or -1 */
    unsigned folder_retries;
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
void script_sync_folder(struct script *script, char *path);
/* A reader may remove a folder that it has emptied: a rename then makes it again, and its sync is skipped. */
void script_make_folder(struct script *script, char *path);
void script_rename(struct script *script, char *path, char *new_path);
void script_remove(struct script *script, char *path);

enum script_status script_poll(struct script *script);
/* Runs it to its end, and clears it. */
bool script_finish(struct script *script, struct error *error);
