/* A leader's calls to its parts, and the last that each has answered. */
#pragma once

#include "control/api/switchboard.h"
#include "control/spread/resolver.h"

struct crew_member {
    char *name;
    uint32_t id;
    uint32_t calls;
    uint32_t heard; /* answers up to this call are out of date */
    int64_t called_ns;
    int64_t awaited_ns; /* since when it owes an answer */
    int64_t viewed_ns;  /* when it was last asked for these: */
    int64_t listed_ns;
    json_t *view;       /* see part_view.h; may be NULL */
    json_t *view_taken; /* the last that the leader has taken in */
    json_t *tables;
    bool has_answered; /* its last call */
    bool has_new_tables;
    char *trouble; /* why it has not; or NULL */
};

struct crew {
    struct switchboard *switchboard;
    VECTOR(struct crew_member) members; /* the lineup's parts, and then those that retire */
    VECTOR(struct part_report) reports; /* one for each */
    size_t parts;
    uint32_t last_id;
    bool has_news;
};

void crew_free(struct crew *self);
/* Its parts retire. */
void crew_dismiss(struct crew *self);
/* Takes over the name. A part comes after those that it has. */
void crew_add(struct crew *self, char *name, bool retires);
/* Forgets those that have retired, and returns whether there were any. */
bool crew_sweep(struct crew *self);
/* A call to a part whose name is also that of one which retires has to wait. */
bool crew_may_call(struct crew *self, size_t index, int64_t interval_ns, int64_t now_ns);
/* Takes over the request. */
void crew_call(struct crew *self, size_t index, const char *verb, json_t *request, int64_t now_ns);

static inline struct part_reports crew_reports(const struct crew *self)
{
    return (struct part_reports){self->reports.items, self->parts};
}

/* It has answered, has taken the order of this revision, and its view is of that. */
bool crew_is_current(const struct crew *self, size_t part, uint64_t revision);
/* So are all its parts, and their feeds have followed. */
bool crew_has_settled(const struct crew *self, uint64_t revision);
