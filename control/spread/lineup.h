/* Which part of a spread feed has which source. The head of the feed's sink has it in place of an image, and
 * the leader's record has a copy. */
#pragma once

#include <jansson.h>

#include "frontier/progress/checkpoint.h"

struct lineup_source {
    char *name;
    uint32_t part; /* from 0 */
    bool is_dropped;
    bool has_begun; /* as far as was known when the parts' heads were last read */
};

/* All zeros is none. */
struct lineup {
    uint64_t feed_id;
    /* Another for each set of parts. With 0 the state is in the sink's own head if there is one part, and
     * otherwise the feed is new. */
    uint64_t generation;
    uint32_t parts;
    bool is_regrouping; /* the parts' heads may be sealed */
    enum partition_format partition_format;
    int64_t announced;                    /* the newest RESOLVED that may be in the sink */
    int64_t published;                    /* and that is known to be */
    VECTOR(struct lineup_source) sources; /* by id */
    json_t *ids;                          /* by name */
};

void lineup_free(struct lineup *self);
struct lineup lineup_copy(const struct lineup *self);
json_t *lineup_json(const struct lineup *self);
/* Free it either way. */
bool lineup_read(struct lineup *self, const json_t *object);
/* Of an ordinary feed that is about to be spread. */
struct lineup lineup_of_checkpoint(const struct checkpoint *checkpoint);

/* NULL if it has none. */
const struct lineup_source *lineup_find(const struct lineup *self, const char *name);
/* Whether its sources that are not dropped are just these. */
bool lineup_has_just(const struct lineup *self, const struct text_list *sources);
/* Makes that so. A new source goes to the part that has the fewest. */
void lineup_amend(struct lineup *self, const struct text_list *sources);
/* Whether it has as many parts as it can use of these nodes, each with a source. */
bool lineup_fits(const struct lineup *self, uint32_t nodes);
/* Deals the sources out to new parts. */
void lineup_deal(struct lineup *self, uint32_t nodes);

/* Of those that are jobs. */
static inline uint32_t lineup_part_count(const struct lineup *self)
{
    return self->generation != 0 ? self->parts : 0;
}

/* The folder of the sink that is to a part's state what the prefix is to a feed's. Both are to be freed. */
char *lineup_part_folder(const struct lineup *self, uint32_t part);
char *lineup_part_name(const struct lineup *self, const char *feed, uint32_t part);
/* Whether a part could be given this name. */
bool is_name_of_part(const char *name);
