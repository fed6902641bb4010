/* The writes of a takeover, once it has decided to take a head. They are safe whoever else is writing. */
#pragma once

#include "control/handover/keeper.h"

/* The head, as one step of a takeover has read it. */
struct found_head {
    struct head head;
    char *version;
    struct checkpoint checkpoint;
};

/* Raises the epoch, and fills the folder from the head's image unless it can go on as it is. It takes that
 * image from the finding. `is_whole` judges the files that the destination keeps there, and may be NULL. */
bool succession_take(struct keeper *keeper, struct found_head *found, bool (*is_whole)(struct spool spool),
                     struct error *error);
/* After that, for release=spooled: leaves the feed to this folder alone. `was_own` is of the head that was
 * found. */
bool succession_end(struct keeper *keeper, bool was_own, struct error *error);
