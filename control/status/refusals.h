/* The relays' links that were refused: how many for each reason, and the latest callers. */
#pragma once

#include "dataplane/wire/claim.h"

#define REFUSALS_LISTED_MAX 32

enum refusal {
    REFUSED_UNKNOWN_KEY,
    REFUSED_WRONG_KEY, /* a known identity without its secret */
    REFUSED_REVOKED_KEY,
    REFUSED_FOREIGN_SOURCE,
    REFUSED_FENCED,
    REFUSED_BAD_HANDSHAKE,
    REFUSED_BAD_CLAIM,
    REFUSED_TIMED_OUT,
    REFUSED_CROWDED_OUT,
    REFUSALS,
};

struct refused_caller {
    enum refusal reason;
    char host[ENDPOINT_TEXT_SIZE];
    const char *key;                   /* borrowed for good; NULL if it is not known */
    char source[CLAIMED_NAME_MAX + 1]; /* empty if it claimed none */
    uint64_t count;
    int64_t last_ns;
};

/* All zeros to begin with. */
struct refusals {
    uint64_t totals[REFUSALS];
    struct refused_caller latest[REFUSALS_LISTED_MAX]; /* the newest first */
    size_t count;
};

/* Counts the caller once more, whatever its `count` says. */
void refusals_add(struct refusals *self, struct refused_caller caller);
const char *refusal_name(enum refusal refusal);
/* Its cause and remedy, as a clause about the caller. */
const char *refusal_text(enum refusal refusal);
