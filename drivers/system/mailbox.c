#include "drivers/system/mailbox.h"

void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
    struct letter *newest = __atomic_load_n(&mailbox->posted, __ATOMIC_RELAXED);
    do
        letter->next = newest;
    while (!__atomic_compare_exchange_n(&mailbox->posted, &newest, letter, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
    doorbell_ring(mailbox->bell);
}

struct letter *mailbox_take(struct mailbox *mailbox)
{
    if (mailbox->taken == NULL && __atomic_load_n(&mailbox->posted, __ATOMIC_RELAXED) != NULL) {
        struct letter *newest = __atomic_exchange_n(&mailbox->posted, NULL, __ATOMIC_ACQUIRE);
        while (newest != NULL) {
            struct letter *older = newest->next;
            newest->next = mailbox->taken;
            mailbox->taken = newest;
            newest = older;
        }
    }
    struct letter *letter = mailbox->taken;
    if (letter != NULL)
        mailbox->taken = letter->next;
    return letter;
}
