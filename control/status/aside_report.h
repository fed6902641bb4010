/* A feed's tables that are set aside, over all its sources. It owns its texts. */
#pragma once

#include "frontier/base/bytes.h"

#define ASIDE_LISTED_MAX 100
/* In place of a topic, for a source with a gap. No topic has this character. */
#define ASIDE_WHOLE_SOURCE "*"

struct aside_entry {
    char *source;
    char *topic;
    char *reason;
};

struct aside_report {
    VECTOR(struct aside_entry) listed; /* the first of them */
    uint64_t total;
};

void aside_report_add(struct aside_report *self, const char *source, const char *topic, const char *reason);
struct aside_report aside_report_copy(const struct aside_report *self);
void aside_report_free(struct aside_report *self);
