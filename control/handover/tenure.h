/* One writer's hold on a sink's head. Any thread may use it.
 *
 *   VACANT ──► HELD      it has made the head, or has replaced another writer's under a higher epoch
 *   HELD ────► VACANT    someone has deleted the head
 *   any ─────► LOST      it has met a later writer's head, or another feed's
 *
 * Invariants:
 *   1. Each write names the version that it replaces. So none takes effect after another writer's, however
 *      late it arrives.
 *   2. `head` has an image only once the store is known to have had it.
 *   3. Time decides only when a write is made, never whether it may be. */
#pragma once

#include <pthread.h>

#include "control/handover/head.h"

struct tenure {
    struct store_guard guard; /* for other stores of the same sink */
    struct store *store;
    int64_t (*steady_ns)(void);
    bool has_no_beats; /* nobody watches them */
    atomic_bool has_held;
    atomic_bool is_lost;
    _Atomic int64_t written_ns; /* when its last good write began */
    _Atomic int64_t tried_ns;   /* and its last of any outcome; NEVER unless it is held */

    pthread_mutex_t lock; /* guards what follows. Only the thread that writes images changes the head's */
    struct head head;
    char *version;     /* NULL while it is vacant */
    bool is_in_doubt;  /* the store may have another version */
    struct error loss; /* says who has the feed, once it is lost */
};

enum tenure_outcome {
    TENURE_WRITTEN,
    TENURE_FAILED,    /* as the error says; see also `is_lost` */
    TENURE_DELETED,   /* it is vacant now */
    TENURE_WENT_BACK, /* the store has an older head, which this tenure has adopted under a higher epoch */
};

/* Takes over the store and the writer's name. */
void tenure_init(struct tenure *self, struct store *store, struct head_writer writer,
                 int64_t (*steady_ns)(void));
void tenure_free(struct tenure *self);

/* Its next write replaces this head, under the next epoch. Takes over the head's image and the version. */
void tenure_follow(struct tenure *self, struct head *found, char *version);
/* Writes the head with a new image, which it takes over if that works, or with NULL the same again. */
enum tenure_outcome tenure_write(struct tenure *self, struct image *image, enum writer_state state,
                                 struct error *error);

/* When the head should next be written, to show that its writer lives. */
int64_t tenure_beat_due(const struct tenure *self);
/* Does so if it is time. It fails only once the tenure is lost, and leaves all else to the next write. */
bool tenure_beat(struct tenure *self, struct error *error);
/* Whether it is held, with nothing to show otherwise. */
bool tenure_is_sure(struct tenure *self);

/* Says who has the feed now. Returns false. */
bool tenure_refuse(const struct store *store, const struct head *found, struct error *error);
/* Before it has held the head: another writer was quicker, and the next try will find it. Returns false. */
bool tenure_yield(const struct tenure *self, struct error *error);
