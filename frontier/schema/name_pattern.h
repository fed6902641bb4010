/* A name as SQL writes it, such as sales."Order".total or sales.`Order`.total. Outside quotes, * stands for
 * any characters within one of its parts. */
#pragma once

#include "frontier/base/bytes.h"

#define NAME_PARTS_MAX 3

struct name_part {
    char *text; /* the name itself, or a pattern for fnmatch */
    bool is_pattern;
};

struct name_pattern {
    struct name_part parts[NAME_PARTS_MAX];
    size_t count;
};

/* False unless it has from `least` to `most` parts. Free it either way. */
bool name_pattern_parse(struct name_pattern *self, const char *written, size_t least, size_t most);
void name_pattern_free(struct name_pattern *self);
/* Whether it has a * outside quotes. */
bool name_is_pattern(const char *written);

bool name_part_matches(const struct name_part *part, const char *name);
/* For [SCHEMA.]TABLE. Without a schema it matches in all. */
bool name_pattern_matches_table(const struct name_pattern *self, const char *schema, const char *table);
/* The same for a table's name as topic_of_table gives it. */
bool name_pattern_matches_topic(const struct name_pattern *self, struct slice topic);
