/* For ThreadSanitizer: several cores post to one, which answers each. All sleep on their bells, without a
 * timeout that matters, so a lost ring hangs. */
#include <pthread.h>
#include <stdio.h>

#include "drivers/system/mailbox.h"
#include "frontier/base/timestamp.h"

#define CORES 3
#define ROUNDS 5000
#define BURST 4

struct note {
    struct letter letter;
    unsigned core;
    unsigned number;
};

static struct mailbox mailboxes[CORES + 1];
static struct mailbox *const control = &mailboxes[CORES];

static struct note *await_note(struct mailbox *mailbox)
{
    struct wait_set set = {0};
    struct letter *letter = NULL;
    while (doorbell_arm(mailbox->bell), (letter = mailbox_take(mailbox)) == NULL)
        doorbell_wait(mailbox->bell, &set, 3600 * SECOND);
    doorbell_disarm(mailbox->bell);
    VECTOR_FREE(set);
    return (struct note *)letter;
}

static void *run_core(void *argument)
{
    struct mailbox *own = argument;
    for (unsigned first = 0; first < ROUNDS * BURST; first += BURST) {
        for (unsigned number = first; number < first + BURST; number++) {
            struct note *note = NEW(struct note);
            *note = (struct note){.core = (unsigned)(own - mailboxes), .number = number};
            mailbox_post(control, &note->letter);
        }
        for (unsigned number = first; number < first + BURST; number++) {
            struct note *answer = await_note(own);
            INVARIANT(answer->number == number + 1);
            free(answer);
        }
    }
    return NULL;
}

int main(void)
{
    struct error error;
    pthread_t threads[CORES];
    unsigned expected[CORES] = {0};
    for (unsigned index = 0; index <= CORES; index++)
        mailboxes[index].bell = doorbell_create(&error);
    for (unsigned core = 0; core < CORES; core++)
        INVARIANT(pthread_create(&threads[core], NULL, run_core, &mailboxes[core]) == 0);
    for (unsigned count = 0; count < CORES * ROUNDS * BURST; count++) {
        struct note *note = await_note(control);
        INVARIANT(note->number++ == expected[note->core]++);
        mailbox_post(&mailboxes[note->core], &note->letter);
    }
    for (unsigned core = 0; core < CORES; core++)
        pthread_join(threads[core], NULL);
    puts("every letter came once, in order");
    return 0;
}
