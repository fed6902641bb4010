/* Where feeds get their relays. A link serves one source of one feed, so a relay keeps a spare one open for
 * each source that it has claimed. To fence or revoke a relay, the supply breaks its links. */
#pragma once

#include "control/status/relays_status.h"
#include "dataplane/wire/link.h"

struct link_supply {
    /* Hands over a link to the relay that holds this source now, or gives NULL. */
    struct link *(*take)(struct link_supply *self, const char *source);
    /* The version of that relay's links, or 0 if no relay holds the source. */
    unsigned (*version_of)(struct link_supply *self, const char *source);
    /* A feed has dropped its link for silence. If the relay is silent on all others too, it loses the source.
     * NULL where no other relay could take it. */
    void (*dismiss)(struct link_supply *self, const char *source);
    struct relays_status (*describe)(struct link_supply *self);
    struct link_watch *watch; /* that the links join; whoever takes them sets it */
};
