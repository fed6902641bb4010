/* Goes through each key's steps in time order, and finds the rows that are left. */
#include "tools/reader/rebuild.h"

struct replay {
    struct rebuild *rebuild;
    struct step key;  /* its first step */
    struct step last; /* its newest row. That outlasts a delete, for the sake of a move */
    int64_t copies;
    const struct deletion *deletion; /* the next that takes the key's rows, or NULL */
    struct parser parser;
    struct buffer text;
};

static int key_order(const struct step *a, const struct step *b)
{
    return a->source != b->source ? ORDER_OF(a->source, b->source) : digest_compare(a->key, b->key);
}

int step_order(const void *a, const void *b)
{
    const struct step *left = a;
    const struct step *right = b;
    int order = key_order(left, right);
    if (order != 0)
        return order;
    if (!timestamp_equal(left->time, right->time))
        return timestamp_less(left->time, right->time) ? -1 : 1;
    return ORDER_OF(left->kind, right->kind);
}

int survivor_order(const void *a, const void *b)
{
    return ORDER_OF(((const struct survivor *)a)->place, ((const struct survivor *)b)->place);
}

/* A `delete_where` goes by key columns, so it takes all of a key's older rows or none. */
static void find_deletion(struct replay *self)
{
    const struct deletions *deletions = &self->rebuild->sources.items[self->last.source].deletions;
    if (self->deletion != NULL || deletions->count == 0)
        return;
    row_store_fetch(&self->rebuild->rows, self->last.place, &self->text);
    self->deletion = deletions_find(deletions, self->last.time,
                                    (struct row_object){&self->parser, .text = buffer_slice(&self->text)});
}

static void forget_rows(struct replay *self)
{
    self->copies = 0;
    self->last.place = NO_ROW;
    self->deletion = NULL;
}

static void end_key(struct replay *self)
{
    struct rebuild *rebuild = self->rebuild;
    const struct step *last = &self->last;
    rebuild->broken_rows += self->copies < 0;
    if (self->copies > 0 && self->deletion == NULL) {
        rebuild->sources.items[last->source].columns.lists.items[last->columns].is_alive = true;
        *(struct survivor *)sorter_add(rebuild->survivors, sizeof(struct survivor)) =
            (struct survivor){last->place, (uint64_t)self->copies, last->source};
    }
    forget_rows(self);
}

static void apply(struct replay *self, const struct step *step)
{
    if (self->deletion != NULL && timestamp_less(self->deletion->time, step->time))
        forget_rows(self);
    if ((step->kind == STEP_PATCH && self->copies > 0) || step->kind == STEP_MOVE)
        row_store_link(&self->rebuild->rows, step->place, self->last.place);
    switch ((enum step_kind)step->kind) {
    case STEP_PUT:
    case STEP_PATCH:
    case STEP_ADD:
        self->last = *step;
        self->copies = step->kind == STEP_ADD ? self->copies + 1 : 1;
        find_deletion(self);
        break;
    case STEP_DELETE:
        self->last.place = self->copies > 0 ? self->last.place : NO_ROW;
        self->copies = 0;
        break;
    case STEP_MOVE:
        forget_rows(self);
        break;
    case STEP_REMOVE:
        self->copies--;
        break;
    }
}

void rebuild_replay(struct rebuild *self)
{
    struct replay replay = {.rebuild = self, .last.place = NO_ROW};
    for (const struct step *step; (step = sorter_next(self->steps)) != NULL;) {
        if (key_order(step, &replay.key) != 0) {
            end_key(&replay);
            replay.key = *step;
        }
        if (timestamp_less(self->sources.items[step->source].emptied, step->time))
            apply(&replay, step);
    }
    end_key(&replay);
    parser_free(&replay.parser);
    buffer_free(&replay.text);
    sorter_free(self->steps);
    self->steps = NULL;
}
