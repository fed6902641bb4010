/* All that a feed needs to resume, and its encoding. Replacing the stored checkpoint is the commit point. */
#pragma once

#include "frontier/base/error.h"
#include "frontier/progress/frontier.h"
#include "frontier/progress/table_holes.h"
#include "frontier/schema/file_name.h"

/* A place between two transactions of a source's log. A replay from here gives the same timestamps. */
struct log_mark {
    uint64_t position;   /* orders the places */
    int64_t clock;       /* the last wall that was given out */
    struct buffer token; /* the source's own name for the place, where a number cannot be that; else empty */
};

void log_mark_assign(struct log_mark *mark, const struct log_mark *other);
void log_mark_free(struct log_mark *mark);

/* A transaction by which a source's history is known again. A log that still has it also has all before it.
 */
struct witness {
    uint64_t position; /* reading the log from here gives the transaction first; it rises with each one */
    uint64_t digest;   /* tells it from any other that could be in its place; 0 if there is no witness */
};

/* In a part's checkpoint, the name of each source that another part has. No source can be given it. */
#define SOURCE_ELSEWHERE "://"

/* How far any core has committed a session's log. Unlike the source's spans, it leaves out a tick that the
 * relay has yet to pass. */
struct log_reach {
    struct timestamp through;
    struct witness witness;
};

struct source_checkpoint {
    uint32_t id;
    char *name;    /* empty for a feed's only source, if it was given none */
    bool begun;    /* it has a position and a catalog */
    bool dropped;  /* its hold on the database was released */
    bool scanning; /* it owes a scan, so no RESOLVED may be above `hole_start` */
    int64_t hole_start;
    struct table_holes table_holes; /* which of its tables this hole and earlier ones are of */
    struct log_mark mark;           /* at or below all of its spans */
    struct span_set chunks;         /* the numbers of the scan's committed chunks */
    uint64_t catalog_commit;        /* names the file that holds its catalog */
    uint64_t catalog_checksum;
    struct witness witness; /* the newest transaction of which anything is committed */
    char *gap;              /* why it needs a rescan, or NULL */
    bool keeps_no_position; /* so it cannot tell that the sink has gone back in time */
    bool scan_follows_gap;  /* the scan that it owes began at a gap */
    struct log_reach reach; /* all zeros unless the feed sends ahead; see options_send_ahead */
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

struct committed_files {
    struct committed_file *items;
    size_t count;
};

struct checkpoint {
    uint64_t feed_id;
    uint64_t epoch; /* of its writer; see state_store.h */
    uint64_t commit;
    uint32_t node; /* in the names of its files, if it is of a spread feed's part; otherwise 0 */
    enum partition_format partition_format;
    struct file_format format;
    bool is_export;
    struct timestamp cursor;
    int64_t start;    /* below every row; 0 until a source has begun */
    int64_t resolved; /* of the last RESOLVED file; 0 before the first */
    int64_t complete; /* the greatest wall up to which a table was said to be complete */
    struct frontier *spans;
    VECTOR(struct source_checkpoint) sources;
    VECTOR(struct hole) holes;
    struct committed_files files; /* this commit's, in name order */
    uint64_t published_files;     /* of this commit and all before it, since format 3 */
    uint64_t published_rows;      /* likewise, as are the bytes of their data files */
    uint64_t published_bytes;
    char *last_path; /* of the newest file, or NULL */
    /* Not 0 once the sink is known to have gone back in time. Readers have seen at least this wall, and maybe
     * all up to the present, so the next source to begin again moves `start` past both. */
    int64_t behind_wall;
    uint32_t version;  /* of the format that it was read from */
    uint64_t identity; /* of the very file that it was written to; 0 before format 3 */
    bool is_copy;      /* it was found in another file, and so may be from a backup */
};

void committed_files_free(struct committed_files *files);

void checkpoint_init(struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint);

void checkpoint_encode(struct checkpoint *checkpoint, struct buffer *file);
/* Changes the identity in what checkpoint_encode gave. */
void checkpoint_set_identity(struct buffer *file, uint64_t identity);
/* Fills a checkpoint fresh from checkpoint_init. The error's text is a clause to follow the file's name. */
bool checkpoint_decode(struct checkpoint *checkpoint, struct slice file, struct error *error);

/* The greatest wall that a RESOLVED may carry: at most the high-water, and in no hole. 0 if there is none. */
int64_t checkpoint_resolvable(const struct checkpoint *checkpoint);
/* Whether a RESOLVED may follow with just this wall. */
bool checkpoint_may_resolve(const struct checkpoint *checkpoint, int64_t wall);
/* The greatest wall up to this one that is in none of the holes. */
int64_t holes_step_out(const struct hole *holes, size_t count, int64_t wall);
/* It owes a scan, and it is not known of which tables. */
bool checkpoint_lacks_whole_source(const struct source_checkpoint *source);
/* Records a RESOLVED, and forgets the holes below it. */
void checkpoint_resolve(struct checkpoint *checkpoint, int64_t wall);

/* The source needs a rescan. The first reason stands. */
void checkpoint_note_gap(struct source_checkpoint *source, const char *reason);
/* The sink lacks rows that the checkpoint counts, or had rows that it does not. So every source has a gap,
 * and no RESOLVED follows until they are scanned. */
void checkpoint_note_loss(struct checkpoint *checkpoint, const char *reason);
void checkpoint_note_loss_of(struct source_checkpoint *source, const char *reason);

/* The log may be released up to here: not past the witness, which the next session has to find. */
uint64_t checkpoint_release_position(const struct source_checkpoint *source);

void witness_code(struct codec *codec, struct witness *witness);

static inline struct witness witness_newer(struct witness a, struct witness b)
{
    return b.digest != 0 && (a.digest == 0 || b.position >= a.position) ? b : a;
}
