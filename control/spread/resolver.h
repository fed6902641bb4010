/* Chooses a spread feed's RESOLVED times from its parts' reports. It does no I/O.
 *
 *   1. It offers the greatest wall that every part's head has reached, and that is in no part's hole.
 *   2. Each part takes the offer if its own checkpoint allows that, as the RESOLVED of its next commit. Its
 * later files are named after that wall. It records the RESOLVED once all its earlier files are published.
 *   3. A wall that every part has recorded is agreed, and may be written.
 *
 * What a part has recorded stays true unless the sink loses files. So a report may be stale, and there may be
 * two leaders. */
#pragma once

#include "control/spread/report.h"

struct resolver {
    int64_t offered;
    int64_t agreed;
    int64_t offered_ns;
};

struct part_reports {
    const struct part_report *items;
    size_t count;
};

/* With an interval of 0 it offers whatever is new. */
void resolver_follow(struct resolver *self, struct part_reports parts, int64_t interval_ns, int64_t now_ns);
/* Every part runs, has published all that it has, and has heard how far the others are. */
bool parts_are_still(struct part_reports parts);
/* 0 if there is none, or a part does not run. */
int64_t parts_resolvable(struct part_reports parts);
struct peers peers_of_part(struct part_reports parts, size_t part);
