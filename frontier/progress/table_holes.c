#include "frontier/progress/table_holes.h"

/* Takes over the set. */
static void add_hole(struct table_holes *self, int64_t start, int64_t end, struct span_set tables)
{
    if (tables.count > 0)
        *VECTOR_PUSH(*self) = (struct table_hole){start, end, tables};
}

static void subtract(struct span_set *set, const struct span_set *other)
{
    struct span_set rest = span_set_without(set, other);
    VECTOR_FREE(*set);
    *set = rest;
}

void table_holes_update(struct table_holes *self, const struct span_set *incomplete, int64_t start,
                        int64_t end)
{
    struct table_holes old = *self;
    struct span_set opened = {0};
    VECTOR_COPY(opened, *incomplete);
    *self = (struct table_holes){0};
    VECTOR_EACH (hole, old) {
        if (hole->end == NEVER) {
            struct span_set closed = span_set_without(&hole->tables, incomplete);
            subtract(&opened, &hole->tables);
            subtract(&hole->tables, &closed);
            add_hole(self, hole->start, end, closed);
        }
        add_hole(self, hole->start, hole->end, hole->tables);
    }
    add_hole(self, start, NEVER, opened);
    VECTOR_FREE(old);
}

void table_holes_forget(struct table_holes *self, int64_t wall)
{
    for (size_t index = self->count; index-- > 0;)
        if (self->items[index].end <= wall) {
            VECTOR_FREE(self->items[index].tables);
            VECTOR_REMOVE(*self, index);
        }
}

void table_holes_code(struct codec *codec, struct table_holes *self)
{
    CODEC_EACH (codec, hole, *self) {
        codec_i64(codec, &hole->start);
        codec_i64(codec, &hole->end);
        codec_span_set(codec, &hole->tables);
    }
}

void table_holes_free(struct table_holes *self)
{
    table_holes_forget(self, NEVER);
    VECTOR_FREE(*self);
}
