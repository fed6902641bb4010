/* A shape, parsed into a tree. */
#pragma once

#include "dataplane/format/json/geometry.h"
#include "frontier/schema/layout.h"

#define SHAPE_DEPTH_MAX 64

struct shape {
    char kind;
    char delimiter;     /* of an array */
    struct buffer name; /* of a composite's field: "name": */
    VECTOR(struct shape) parts;
    struct srid_runs srids; /* of a geometry */
};

/* Fills a zeroed shape, which the caller frees either way. */
bool shape_parse(struct shape *shape, const char *text);
void shape_free(struct shape *shape);

static inline bool shape_is_nested(const struct shape *shape)
{
    return shape->kind == SHAPE_HSTORE || shape->kind == SHAPE_GEOMETRY || shape->kind == SHAPE_COMPOSITE ||
           shape->parts.count > 0;
}

/* Appends a name as a JSON string. */
void append_json_name(struct buffer *json, struct slice name);
