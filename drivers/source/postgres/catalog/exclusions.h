/* The tables that --exclude has left out, by their oids, so that the feed knows one again under a new name.
 */
#pragma once

#include "frontier/base/codec.h"

struct exclusion {
    uint32_t oid;
    char *topic;      /* by the name that was excluded */
    bool is_reported; /* that it has another, in this session; not stored */
};

struct exclusions {
    struct exclusion *items; /* sorted by oid */
    size_t count;
    bool is_changed; /* since they were stored; not stored */
};

struct exclusion *exclusions_find(const struct exclusions *self, uint32_t oid);
bool exclusions_have_topic(const struct exclusions *self, const char *topic);
struct exclusions exclusions_copy(const struct exclusions *self);
void exclusions_free(struct exclusions *self);
