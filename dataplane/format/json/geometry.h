/* The GeoJSON of a PostGIS geometry, digit for digit as its cast to json gives it. */
#pragma once

#include "frontier/base/bytes.h"

/* Consecutive SRIDs that one authority numbers consecutively. */
struct srid_run {
    int32_t first;
    int32_t last;
    int32_t offset;          /* from an SRID to the authority's number */
    struct buffer authority; /* a JSON string without its closing quote */
};

/* Sorted. */
struct srid_runs {
    struct srid_run *items;
    size_t count;
};

/* Takes extended WKB in hex. False, with part of it appended, if that is not what it is, or if GeoJSON has no
 * form for it: a curve, a polyhedral surface, a collection in a collection, or a number that is not finite.
 */
bool geometry_append(struct buffer *json, struct slice hex, const struct srid_runs *names);
