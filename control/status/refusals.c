#include "control/status/refusals.h"

static const struct {
    const char *name;
    const char *text;
} reasons[REFUSALS] = {
    [REFUSED_UNKNOWN_KEY] = {"unknown_key",
                             "its key is not of this appliance; give it one from `key create`"},
    [REFUSED_WRONG_KEY] = {"wrong_key", "its key has the wrong secret; give it a new one"},
    [REFUSED_REVOKED_KEY] = {"revoked_key", "its key is revoked; give it a new one"},
    [REFUSED_FOREIGN_SOURCE] = {"foreign_source",
                                "its key does not allow that source; give it one that does"},
    [REFUSED_FENCED] = {"fenced", "a newer relay has that source, so it stands by"},
    [REFUSED_BAD_HANDSHAKE] = {"bad_handshake", "it hung up, or is no relay"},
    [REFUSED_BAD_CLAIM] = {"bad_claim", "its claim cannot be read; upgrade the appliance before its relays"},
    [REFUSED_TIMED_OUT] = {"timed_out", "it claimed no source in time"},
    [REFUSED_CROWDED_OUT] = {"crowded_out", "too many callers had claimed no source"},
};

const char *refusal_name(enum refusal refusal)
{
    return reasons[refusal].name;
}

const char *refusal_text(enum refusal refusal)
{
    return reasons[refusal].text;
}

static bool is_same(const struct refused_caller *a, const struct refused_caller *b)
{
    return a->reason == b->reason && a->key == b->key && strcmp(a->host, b->host) == 0 &&
           strcmp(a->source, b->source) == 0;
}

void refusals_add(struct refusals *self, struct refused_caller caller)
{
    self->totals[caller.reason]++;
    size_t place = 0;
    while (place < self->count && !is_same(&self->latest[place], &caller))
        place++;
    caller.count = place < self->count ? self->latest[place].count + 1 : 1;
    place = LESSER(place, REFUSALS_LISTED_MAX - 1);
    self->count = GREATER(self->count, place + 1);
    memmove(self->latest + 1, self->latest, place * sizeof caller);
    self->latest[0] = caller;
}
