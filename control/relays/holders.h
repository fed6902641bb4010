/* Which relay holds each source, and the links that it has open for it.
 * Of two relays, the one that started later holds the source. The other is fenced until that one is gone. */
#pragma once

#include "control/relays/key_store.h"
#include "dataplane/wire/claim.h"

/* A channel that can be broken from here even after a feed has taken it. */
struct held_link {
    struct channel channel;
    struct channel *inner;
    struct holder *holder; /* NULL once it is broken */
};

struct holder {
    char *source;
    uint64_t instance;
    uint8_t version; /* of its links */
    int64_t started_ns;
    int64_t last_seen_ns;    /* with a link open */
    unsigned silent_seconds; /* on all its links */
    uint8_t key_identity[TLS_IDENTITY_SIZE];
    const char *key_name; /* the store's, which never forgets a key */
    struct endpoint peer;
    VECTOR(struct held_link *) links;
    struct held_link *spare; /* one of them, which no feed has taken yet */
    VECTOR(uint64_t) fenced; /* instances */
};

struct holders {
    struct holder **items; /* in order of their sources */
    size_t count;
};

/* After the feeds have let go of their links. */
void holders_free(struct holders *self);
struct holder *holders_find(const struct holders *self, const char *source);
/* Call it about once a second. */
void holders_note_living(struct holders *self, int64_t now_ns);
/* Breaks the links of the source's holder, unless it has lately spoken on one. */
void holders_dismiss(struct holders *self, const char *source);
void holders_revoke(struct holders *self, const struct relay_key *key);

/* Returns the source's holder after the claim. The claim has won if the holder has its instance. */
struct holder *holders_judge(struct holders *self, const struct claim *claim, const struct relay_key *key,
                             const struct endpoint *peer, int64_t now_ns);
/* Takes over the channel, in place of any earlier spare. */
void holder_add_spare(struct holder *self, struct channel *channel);
void holder_drop_spare(struct holder *self);
/* A spare says nothing, so whatever comes is its end. */
void holder_check_spare(struct holder *self);
/* For a feed. NULL if there is no holder, or it has no spare. */
struct channel *holder_take_spare(struct holder *self);
