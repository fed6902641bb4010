/* All that a feed needs to resume, and its encoding. Replacing the stored checkpoint is the commit point. */
#pragma once

#include "frontier/error.h"
#include "frontier/form.h"
#include "frontier/frontier.h"

enum partition_format {
    PARTITION_DAILY,
    PARTITION_HOURLY,
    PARTITION_FLAT,
};

/* A place between two transactions of a source's log. A replay from here gives the same timestamps. */
struct log_mark {
    uint64_t position;
    int64_t clock; /* the last wall that was given out */
};

/* A transaction by which a source's history is known again. A log that still has it also has all before it.
 */
struct witness {
    uint64_t position; /* reading the log from here gives the transaction first; it rises with each one */
    uint64_t digest;   /* tells it from any other that could be in its place; 0 if there is no witness */
};

struct source_checkpoint {
    uint32_t id;
    char *name;    /* empty for a feed's only source, if it was given none */
    bool begun;    /* it has a position and a catalog */
    bool dropped;  /* its hold on the database was released */
    bool scanning; /* it owes a scan, so no RESOLVED may be above `hole_start` */
    int64_t hole_start;
    struct log_mark mark;    /* at or below all of its spans */
    struct span_set chunks;  /* the numbers of the scan's committed chunks */
    uint64_t catalog_commit; /* names the file that holds its catalog */
    uint64_t catalog_checksum;
};

/* No RESOLVED may fall strictly between these walls: a scan was incomplete there. */
struct hole {
    int64_t start;
    int64_t end;
};

struct committed_file {
    char *staged_name;
    char *final_path; /* relative to the sink */
    uint64_t bytes;
    uint64_t checksum;
};

struct checkpoint {
    uint64_t feed_id;
    uint64_t commit;
    enum partition_format partition_format;
    struct line_form form;
    bool is_export;
    struct timestamp cursor;
    int64_t start;    /* below every row; 0 until a source has begun */
    int64_t resolved; /* of the last RESOLVED file; 0 before the first */
    struct frontier *spans;
    VECTOR(struct source_checkpoint) sources;
    VECTOR(struct hole) holes;
    VECTOR(struct committed_file) files; /* this commit's, in name order */
};

void checkpoint_init(struct checkpoint *checkpoint);
void checkpoint_clear_files(struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint);

void checkpoint_encode(struct checkpoint *checkpoint, struct buffer *file);
/* Fills a checkpoint fresh from checkpoint_init. The error's text is a clause to follow the file's name. */
bool checkpoint_decode(struct checkpoint *checkpoint, struct slice file, struct error *error);

/* The greatest wall that a RESOLVED may carry: at most the high-water, and in no hole. 0 if there is none. */
int64_t checkpoint_resolvable(const struct checkpoint *checkpoint);
/* Records a RESOLVED, and forgets the holes below it. */
void checkpoint_resolve(struct checkpoint *checkpoint, int64_t wall);
