/* The feeds that came to this node and could not start here, as for want of credentials. Another node may
 * have what this one lacks, so such a job declines its feed, and the placer moves it. The error pauses the
 * feed only if no node is left to try. */
#pragma once

#include "control/appliance/registry.h"
#include "control/cluster/member/roster.h"

/* All zeros to begin with. */
struct misfits {
    json_t *feeds; /* by name: "error", and "since" when; may be NULL */
};

void misfits_free(struct misfits *self);
void misfits_follow(struct misfits *self, const struct roster *roster, const struct registry *registry,
                    int64_t now_ns);
/* An object with `true` for each. */
json_t *misfits_names(const struct misfits *self);
