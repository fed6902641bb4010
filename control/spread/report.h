/* What a leader and a part tell each other many times a second. None of it is stored. */
#pragma once

#include <jansson.h>

#include "control/feed/feed.h"

struct job;

struct briefing {
    struct peers peers;
    int64_t offered; /* for the next RESOLVED; or 0 */
};

/* All zeros is that of a part which does not exist. */
struct part_report {
    uint64_t revision; /* of the last order that it has taken */
    bool is_settling;
    bool is_open;     /* its feed may still commit or deliver */
    bool is_running;  /* only then are the rest set, but for the next */
    int64_t recorded; /* its last RESOLVED: all its files before that are published, and no more can come */
    int64_t taken;    /* the same, with what is yet to be recorded */
    int64_t reached;  /* what its head and every later one could take, but for the holes; or 0 */
    VECTOR(struct hole) holes;
    int64_t greatest_wall;
    int64_t followed_wall; /* the peers' greatest, as it has heard that */
    bool is_idle;          /* all that it has is published */
    bool is_at_rest;
    bool is_set_aside; /* each of its sources */
    bool has_ended;    /* each that is not set aside */
    bool has_finished; /* and the others hold nothing back */
};

void briefing_write(const struct briefing *self, json_t *request);
struct briefing briefing_read(const json_t *request);

void part_report_free(struct part_report *self);
struct part_report part_report_of(struct job *part);
json_t *part_report_json(const struct part_report *self);
struct part_report part_report_read(const json_t *object);
