#include "control/commit/completeness.h"

struct topic_hole {
    const char *topic;
    int64_t start;
    int64_t end;
};

static int by_topic_then_latest(const void *a, const void *b)
{
    const struct topic_hole *left = a;
    const struct topic_hole *right = b;
    int order = strcmp(left->topic, right->topic);
    return order != 0 ? order : (left->start < right->start) - (left->start > right->start);
}

static int64_t zero_unless_begun(const struct checkpoint *checkpoint, int64_t wall)
{
    return wall == NEVER || wall <= checkpoint->start ? 0 : wall;
}

struct completeness completeness_find(const struct checkpoint *checkpoint,
                                      const struct table_summaries *tables)
{
    int64_t wall = frontier_minimum(checkpoint->spans).wall;
    VECTOR(struct topic_hole) holes = {0};
    VECTOR_EACH (source, checkpoint->sources) {
        if (checkpoint_lacks_whole_source(source))
            wall = LESSER(wall, source->hole_start);
        VECTOR_EACH (hole, source->table_holes)
            VECTOR_EACH (table, tables[source->id])
                if (span_set_covers(&hole->tables, span_of(table->id, table->id + 1)))
                    *VECTOR_PUSH(holes) = (struct topic_hole){table->topic, hole->start, hole->end};
    }
    struct completeness self = {.wall = zero_unless_begun(checkpoint, wall)};
    VECTOR_SORT(holes, by_topic_then_latest);
    /* Holes of several sources overlap, so stepping out of one can land in another. */
    int64_t own = wall;
    VECTOR_EACH (hole, holes) {
        if (hole->start < own && own < hole->end)
            own = hole->start;
        if (hole + 1 < holes.items + holes.count && strcmp(hole[1].topic, hole->topic) == 0)
            continue;
        if (zero_unless_begun(checkpoint, own) < self.wall)
            *VECTOR_PUSH(self.lagging) =
                (struct lagging_table){text_copy(hole->topic), zero_unless_begun(checkpoint, own)};
        own = wall;
    }
    VECTOR_FREE(holes);
    return self;
}

static int compare_topic(const void *topic, const void *table)
{
    return strcmp(topic, ((const struct lagging_table *)table)->topic);
}

int64_t completeness_of(const struct completeness *self, const char *topic)
{
    const struct lagging_table *table =
        self->lagging.count > 0
            ? bsearch(topic, self->lagging.items, self->lagging.count, sizeof *table, compare_topic)
            : NULL;
    return table != NULL ? table->wall : self->wall;
}

struct completeness completeness_copy(const struct completeness *self)
{
    struct completeness copy = {.wall = self->wall};
    VECTOR_EACH (table, self->lagging)
        *VECTOR_PUSH(copy.lagging) = (struct lagging_table){text_copy(table->topic), table->wall};
    return copy;
}

void completeness_free(struct completeness *self)
{
    VECTOR_EACH (table, self->lagging)
        free(table->topic);
    VECTOR_FREE(self->lagging);
    self->wall = 0;
}
