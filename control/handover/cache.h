/* A state folder as a cache of what its sink holds. `.tidemark/cache` says which image it goes on from.
 *
 * The note is written before the head that it announces. So a folder whose note has the head's token holds
 * that image, and perhaps later commits, of which nothing has been published. */
#pragma once

#include "control/handover/head.h"
#include "drivers/disk/spool_folder.h"

#define CACHE_NOTE_PATH STATE_FOLDER "/cache"

struct cache_note {
    char *sink;      /* its store's URI; NULL if there is no note */
    uint64_t folder; /* another whenever the folder is filled afresh */
    uint64_t number; /* of the newest image that the sink is known to have had; 0 for none */
    uint64_t token;
    uint64_t next_token; /* of one that it may have got since */
    bool is_spooled;     /* the folder holds the feed, and is no cache any more */
};

/* What a state folder has, before its feed is opened. */
struct cache {
    struct cache_note note;
    bool is_of_another_sink;
    bool is_damaged; /* its checkpoint cannot be read, or is missing among other files */
    uint64_t commit; /* 0 if it has no feed */
    uint64_t feed_id;
    bool has_begun;
    bool is_cache; /* by its note, or else by its delivery's record */
};

/* A note that is damaged, or is for another sink, counts as none. */
struct cache cache_examine(struct spool spool, const char *sink);
/* The head is this folder's own: it was written from here, and has an image that the note knows. */
bool cache_is_of(const struct cache *self, const struct head *head);
/* The head is of the folder's feed, and has gone back to an older image. */
bool cache_is_ahead_of(const struct cache *self, const struct head *head);
/* Whether its feed can be opened and delivered with no loss, but for one in the sink. */
bool cache_is_whole(struct spool spool);
/* Whether it has lost files that the sink may still have. */
bool cache_has_own_loss(struct spool spool);

bool cache_note_decode(struct cache_note *note, struct slice file);
bool cache_note_store(struct cache_note *note, struct spool spool, struct error *error);
void cache_note_free(struct cache_note *note);

static inline bool cache_note_has(const struct cache_note *note, uint64_t token)
{
    return token != 0 && (token == note->token || token == note->next_token);
}
