/* Machines that are lost, and those that only seemed to be, under a feed that is kept in its bucket. */
#pragma once

#include "tests/simulation/machine.h"

/* A writer that was frozen and replaced. Its real delivery and keeper go on from its own folder, with a clock
 * that stands still, and it releases whatever they let it. */
struct zombie {
    struct delivery *delivery; /* NULL if there is none */
    struct keeper *keeper;
    struct fake_disk *disk;
    struct storage storage;
    struct kept_progress progress;
    int64_t clock_ns;
    bool is_stepping;
};

struct handover {
    struct filesystem old_folder; /* of the machine that was lost last; its root is NULL if there is none */
    struct zombie zombie;
};

struct simulation;

/* While the process is up: it is frozen, and the feed is started on another machine. */
void freeze_and_replace(struct simulation *self);
/* While it is down: it comes back with an empty folder, or with the one that an earlier machine had. */
void replace_machine(struct simulation *self);
/* Lets a late request arrive, or the zombie take a step, or neither. For the object store. */
void interleave(void *simulation);
/* The rest of those, at the end. */
void handover_finish(struct simulation *self);
