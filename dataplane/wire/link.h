/* One end of a control link: messages over a channel, each after its length:32 and the wire's version:8. */
#pragma once

#include "dataplane/wire/link_watch.h"
#include "dataplane/wire/message.h"
#include "drivers/system/channel.h"

struct link {
    struct channel *channel;
    uint8_t version; /* that its ends have agreed on */
    struct buffer incoming;
    struct buffer outgoing;
    bool broken;              /* the peer went away, or sent what is not a message */
    struct link_watch *watch; /* may be NULL */
    bool is_quiet;            /* it was read to its end, and the watch has seen nothing since */
};

/* Takes over the channel. */
struct link *link_create(struct channel *channel, uint8_t version);
void link_destroy(struct link *link);
/* From now on it is read only when the watch has seen bytes come. Returns the link. */
struct link *link_join(struct link *link, struct link_watch *watch);

void link_send(struct link *link, struct message *message);
/* Also passes on what link_send had to leave waiting. The caller frees a message that it gets. */
bool link_receive(struct link *link, struct message *message);
void link_prepare_sleep(const struct link *link, struct wait_set *set);
