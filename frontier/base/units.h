/* Durations, sizes and counts as people write and read them. */
#pragma once

#include "frontier/base/memory.h"

#define UNITS_TEXT_SIZE 32

/* 250ms, 1.5s, 1h30m; 0 needs no unit. */
bool parse_duration(const char *text, int64_t *duration_ns);
/* 16MiB, 16MB, or a number of bytes. */
bool parse_size(const char *text, uint64_t *bytes);
bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count);

/* Each returns `text`. */
char *format_duration(int64_t duration_ns, char text[UNITS_TEXT_SIZE]);
char *format_size(uint64_t bytes, char text[UNITS_TEXT_SIZE]);
char *format_count(uint64_t count, char text[UNITS_TEXT_SIZE]);

/* What ends a noun after this count. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
