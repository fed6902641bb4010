/* Keeps a feed's state in its sink, so that any machine can go on from there. The feed commits to its folder
 * as ever. Each round of its delivery takes the newest commit, saves an image of it, and only then publishes.
 *
 * Invariants:
 *   1. Nothing of a commit can be seen in the sink before the head has had an image with that commit.
 *   2. Each image goes on from the one before, whoever wrote that.
 *   3. The feed acts on its sources only for commits that keeper_read_progress has given.
 *
 * So all that a replaced writer can still publish, or release, is what its successor has taken over.
 *
 * A sink that cannot hold a head has it *apart*, in a cluster's etcd. Then trail.h takes the place of 1. */
#pragma once

#include "control/commit/state_store.h"
#include "control/handover/cache.h"
#include "control/handover/objects.h"
#include "control/handover/tenure.h"
#include "control/spool/record.h"

/* Where a head is, if it is not in the sink. */
struct head_place {
    const struct etcd_address *etcd; /* NULL if it is in the sink */
    const struct seal *seal;
    const char *folder;     /* below etcd's prefix */
    const char *fence_name; /* under which the sink keeps out the feed's earlier writers */
    /* See struct sink_fencing. */
    bool (*reach)(const char *uri, const char *fence_name, const atomic_bool *must_stop, struct error *error);
};

struct keeper_settings {
    struct store *(*open_store)(const char *uri, const atomic_bool *must_stop, struct error *error);
    const char *uri;
    struct head_place apart;
    struct spool spool; /* which the caller has locked */
    const char *label;  /* before each line that is logged */
    const char *name;   /* of this writer */
    int64_t commit_interval_ns;
    uint64_t small_size; /* see struct objects */
    int64_t (*steady_ns)(void);
    uint64_t (*random_id)(void);
    void (*in_lanes)(size_t count, void (*work)(void *context, size_t number), void *context);
};

/* The newest commit that the sink has. */
struct kept_progress {
    uint64_t commit;
    VECTOR(uint64_t) release_positions; /* by source */
};

void kept_progress_set(struct kept_progress *self, const struct checkpoint *checkpoint);
void kept_progress_assign(struct kept_progress *self, const struct kept_progress *other);

/* A commit's state files. */
struct commit_state {
    struct buffer checkpoint;
    struct kept_files catalogs; /* by source */
};

/* The delivery in whose steps it works. */
struct keeper_user {
    const atomic_bool *must_stop;
    void (*note_progress)(void *context); /* bytes have got through */
    void *context;
};

struct keeper {
    struct keeper_settings settings; /* with texts of its own */
    struct tenure tenure;
    struct cache cache;
    struct objects objects;
    struct keeper_user user;
    char *files_uri;      /* of a part, whose head is not beside its files; otherwise NULL */
    bool can_mend_folder; /* the head has an image, which has lost nothing as far as is known */
    bool needs_takeover;  /* a head that is apart has changed in a way that only a takeover can judge */
    _Atomic int64_t
        stuck_ns; /* since then nothing has moved in an unfinished round; NEVER if there is none */

    struct state_store *feed_store;
    struct commit_state news; /* a catalog that a round has taken keeps its name, and has no contents */

    /* Of this round. */
    struct commit_state state;
    struct checkpoint checkpoint;
    int64_t next_survey_ns;
    int64_t next_renewal_ns;

    pthread_mutex_t lock; /* guards the progress */
    struct kept_progress progress;
};

/* Checks the sink's settings and looks at the folder. It changes nothing, and does not reach for the sink. */
struct keeper *keeper_open(struct keeper_settings settings, struct error *error);
/* It takes NULL. */
void keeper_close(struct keeper *self);
/* Before each delivery that uses it. */
bool keeper_connect(struct keeper *self, struct keeper_user user, struct error *error);

static inline bool keeper_is_apart(const struct keeper *self)
{
    return self->settings.apart.etcd != NULL;
}

/* For the control core. */

/* Borrows the store of the feed that was opened after the takeover. */
void keeper_attach(struct keeper *self, struct state_store *store);
/* After a commit or a recovery. It must not run beside keeper_begin_round. */
void keeper_note_commit(struct keeper *self);
/* Replaces the progress, which the caller frees, and returns true, if there is a newer one. */
bool keeper_read_progress(struct keeper *self, struct kept_progress *progress);
/* The head or the sink could not be written for so long that another machine should get the chance. */
bool keeper_is_cut_off(const struct keeper *self, int64_t now_ns);

/* For the delivery, in this order. */

void keeper_begin_round(struct keeper *self);
/* Leaves only the files of this round's commit, and of those before it. */
void keeper_limit(struct keeper *self, struct spooled_files *files);
/* Saves the commit with this record, the files that it has yet to deliver, and `more`. It writes nothing if
 * the sink has all that. A sink that has gone back is stored as the spool's loss. */
bool keeper_save(struct keeper *self, struct delivery_record *record, const struct spooled_files *files,
                 const struct local_files *more, struct error *error);
/* The saved commit is published. */
void keeper_end_round(struct keeper *self);
/* Tells the next writer that it need not wait. */
bool keeper_leave(struct keeper *self, struct error *error);

/* For a trail. The first two are the steps of keeper_save, and the image is to be freed either way. */

bool keeper_make_image(struct keeper *self, struct delivery_record *record, const struct spooled_files *files,
                       const struct local_files *more, struct image *image, struct error *error);
bool keeper_store_image(struct keeper *self, struct image *image, const char *delivered, struct error *error);
/* With the image that it has. */
bool keeper_write_head(struct keeper *self, struct error *error);
/* Returns false. */
bool keeper_ask_for_takeover(struct keeper *self, struct error *error);
/* As keeper_end_round, for an earlier commit. */
void keeper_tell(struct keeper *self, const struct kept_progress *progress);

/* For a takeover. */

/* Stores the cache's note, with a sink and a folder's id if it has none yet. */
bool keeper_store_note(struct keeper *self, struct error *error);
/* Stores that the sink has gone back behind the folder, as the spool's loss. Returns false. */
bool keeper_refuse_older(const struct keeper *self, const char *delivered, struct error *error);
