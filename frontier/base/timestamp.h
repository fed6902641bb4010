/* A feed's time: wall nanoseconds since 1970, and a logical part that orders one transaction's changes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX
/* The latest wall that a source may give. Ticks go on from there, and never reach NEVER. */
#define WALL_MAX (INT64_C(9000000000) * SECOND)

#define LOGICAL_MAX UINT64_C(9999999999)
#define TIMESTAMP_TEXT_SIZE 48

struct timestamp {
    int64_t wall;
    uint64_t logical;
};

static inline struct timestamp timestamp_at(int64_t wall, uint64_t logical)
{
    struct timestamp time = {wall, logical};
    return time;
}

static inline bool timestamp_less(struct timestamp a, struct timestamp b)
{
    return a.wall != b.wall ? a.wall < b.wall : a.logical < b.logical;
}

static inline bool timestamp_equal(struct timestamp a, struct timestamp b)
{
    return a.wall == b.wall && a.logical == b.logical;
}

/* Each returns `text`. As rows have it: 1700000000000000123.0000000001 */
char *timestamp_format(struct timestamp time, char text[TIMESTAMP_TEXT_SIZE]);
/* As file names have it: 33 digits that start with the date. */
char *timestamp_format_name(struct timestamp time, char text[TIMESTAMP_TEXT_SIZE]);
/* For people: 2023-11-14T22:13:20.000Z */
char *timestamp_format_iso(int64_t wall, char text[TIMESTAMP_TEXT_SIZE]);

/* Takes the rows' form, with or without its logical part, or RFC 3339. A time without a zone is UTC. */
bool timestamp_parse(const char *text, struct timestamp *time);
