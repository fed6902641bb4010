/* All that a job asks of its machine, so that a simulator can stand in for it. */
#pragma once

#include "control/commit/folder/sink_claim.h"
#include "control/commit/folder/sink_folder.h"
#include "control/sinks/delivery.h"

struct platform {
    int64_t (*wall_ns)(void);
    /* For spools and other small reads and writes, which block. Deliveries use it too. */
    struct disk *disk;
    const struct delivery_runner *deliveries;

    /* As in sink_claim.h; it makes the folders that are missing, and refuses new ones that are inside or
     * around another feed's. A claim's lock is -1 while there is none. */
    bool (*claim)(struct sink_claim *claim, const char *folder, struct error *error);
    bool (*is_claimed)(const struct sink_claim *claim);
    void (*release)(struct sink_claim *claim);
    /* A claimed folder, with a disk of its own for one run's commits. */
    struct sink_folder (*open_folder)(const char *root);
    void (*close_folder)(struct sink_folder *folder);
    void (*remove_spool)(const char *root); /* only a cluster calls it */
    /* Keeps `feed tail` out of a spool. Negative while one reads it. */
    int (*lock_reader)(const char *root);
    void (*unlock_reader)(int lock);
    /* As secret_file_replace. Only a job with a state folder calls it. */
    int (*replace_secret)(const char *path, const char *text);
    char *(*label_sink)(const char *sink);
};

extern const struct platform system_platform;
