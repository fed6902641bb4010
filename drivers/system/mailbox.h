/* Hands messages from any threads to one, in order and without a lock. A message starts with its
 * `struct letter`, and belongs to the reader once posted. The protocols above bound how many wait. */
#pragma once

#include "drivers/system/doorbell.h"

struct letter {
    struct letter *next;
};

struct mailbox {
    struct letter *posted; /* shared; newest first */
    struct letter *taken;  /* the reader's; oldest first */
    struct doorbell *bell;
};

void mailbox_post(struct mailbox *mailbox, struct letter *letter);
struct letter *mailbox_take(struct mailbox *mailbox);
