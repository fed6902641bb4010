/* What comes before a feed whose sink may hold it is opened: it finds out who has the feed, waits while that
 * writer lives, raises the epoch, and brings the state folder up to date. It works in steps, and each starts
 * from what the sink and the folder have.
 *
 * The waiting only keeps two machines from taking a feed from each other. A takeover is safe at any moment.
 * Between the nodes of a cluster their mandates decide, and nobody waits.
 */
#pragma once

#include "control/handover/keeper.h"
#include "control/options/options.h"

/* Asks the feed's databases, which know best whether its writer is still there. */
struct reader_check {
    /* If one of them is being read for this feed, it returns true and says so in `text`, to be freed. */
    bool (*finds_reader)(struct reader_check *self, const struct checkpoint *checkpoint,
                         const atomic_bool *must_stop, char **text);
    bool covers_all; /* every source can tell */
};

enum takeover_aim {
    AIM_RUN,
    AIM_RETURN, /* as the feed's writer, which has lost it if there is another */
    AIM_DROP,   /* which makes no head, and does not wait for a writer that lives */
    AIM_ASK,    /* whether the folder's feed has gone to another writer; it changes nothing */
    AIM_FORGET, /* which removes the state that is apart from the sink, once its feed has ended */
};

struct takeover_request {
    enum takeover_aim aim;
    enum release release;
    struct mandate mandate;
    /* Its term is later than the one under which a head that is apart was found missing, or older. */
    bool is_reconfirmed;
    bool was_kept; /* as the cluster knows; so a sink that does not answer is down, and not mistyped */
    bool release_was_given;
    bool may_be_managed;             /* a catalog may let the sink take only the files of tables */
    const struct text_list *sources; /* NULL for any */
    struct reader_check *readers;    /* may be NULL */
    /* Of the files that the feed's destination keeps in the folder. May be NULL. */
    bool (*is_whole)(struct spool spool);
};

enum takeover_outcome {
    TAKEOVER_FAILED,  /* as the error says */
    TAKEOVER_WAITS,   /* the error says for whom */
    TAKEOVER_KEPT,    /* the keeper can go on, and the feed be opened */
    TAKEOVER_SPOOLED, /* the sink does not hold the feed */
    TAKEOVER_OTHERS,  /* another writer has it, as the error says */
};

struct takeover {
    struct keeper *keeper;
    struct takeover_request request;
    enum takeover_outcome outcome; /* of the last step */
    int64_t pause_ns;              /* before the next, while it waits */
    bool has_met_feed;             /* so the sink is not mistyped */
    uint64_t
        later_term; /* its own must be above this, if that is not 0; the outcome is then TAKEOVER_OTHERS */
    bool needs_reconfirming; /* and that is why; see is_reconfirmed */

    bool is_store_fit;
    uint64_t own_writer; /* the id of an earlier one that has used this folder, once the head has shown it */
    char *watched;       /* the head's version, unchanged since then: */
    int64_t watched_ns;
};

/* If not, the folder holds the feed, and the sink need not be reached before it is opened. */
bool takeover_is_needed(const struct keeper *keeper, const struct takeover_request *request);
void takeover_init(struct takeover *self, struct keeper *keeper, struct takeover_request request);
void takeover_free(struct takeover *self);
/* Blocks for as long as the sink does. It is to be called again after TAKEOVER_WAITS or a transient error. */
enum takeover_outcome takeover_step(struct takeover *self, struct error *error);
