/* One thread's way to the simulated file system. Operations take time, finish in any order, and fail. */
#pragma once

#include "drivers/disk/disk.h"
#include "tests/simulation/checker.h"

/* What the disks of one process share. */
struct storage {
    struct filesystem *filesystem;
    struct checker *checker;
    int64_t latency_ns;
    bool has_direct;
    bool is_cache;              /* so the checker does not look at it */
    uint64_t errors;            /* that it was given */
    unsigned operations_left;   /* until the process dies; 0 for no end */
    int64_t no_bucket_until_ns; /* its machine is cut off from that */
    bool is_fenced;             /* another writer has taken the sink */
    bool dead;                  /* nothing reaches the file system any more */
};

struct timed_operation {
    struct disk_operation *operation;
    int64_t due_ns;
};

struct open_file {
    struct node *node; /* NULL once closed */
    bool direct;
    bool appends;
};

struct fake_disk {
    struct disk disk;
    struct storage *storage;
    VECTOR(struct timed_operation) in_flight; /* the next to finish is last */
    VECTOR(struct open_file) descriptors;
    int64_t asked_in_vain_ns;
};

void fake_disk_init(struct fake_disk *self, struct storage *storage);
void fake_disk_free(struct fake_disk *self);
/* When the next operation finishes, or NEVER. */
int64_t fake_disk_due(const struct fake_disk *self);
/* For a process that dies: some of what is in flight still happens, and nobody learns of it. */
void fake_disk_abandon(struct fake_disk *self);
unsigned fake_disk_open_descriptors(const struct fake_disk *self);
