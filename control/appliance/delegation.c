#include "control/appliance/delegation.h"

#include "control/api/switchboard.h"

struct delegation {
    struct switchboard *switchboard;
    size_t awaited;
    json_t *replies; /* by source */
};

static void take_answer(void *delegation, uint64_t tag, json_t *result, const struct error *error)
{
    (void)tag, (void)error;
    struct delegation *self = delegation;
    self->awaited--;
    json_object_update(self->replies, json_object_get(result, "replies"));
}

struct delegation *delegation_open(const struct job *leader, const json_t *request,
                                   const struct text_list *sources)
{
    struct delegation *self = NEW(struct delegation);
    json_t *shares = json_object();
    VECTOR_EACH (source, *sources) {
        const char *part = leader->leader->part_with(leader->leader, *source);
        if (part != NULL && json_object_get(shares, part) == NULL)
            json_object_set_new_nocheck(shares, part, json_array());
        if (part != NULL)
            json_array_append_new(json_object_get(shares, part), json_text(*source));
    }
    *self = (struct delegation){leader->settings->switchboard, json_object_size(shares), json_object()};
    const char *part = NULL;
    json_t *share = NULL;
    json_object_foreach (shares, part, share) {
        json_t *own =
            json_pack("{ss so sO}", "verb", "part.review", "name", json_text(part), "sources", share);
        json_object_update(own, (json_t *)request);
        switchboard_ask(self->switchboard, own, (struct asker){take_answer, self, 0});
    }
    json_decref(shares);
    return self;
}

void delegation_close(struct delegation *self)
{
    if (self == NULL)
        return;
    switchboard_forget(self->switchboard, self);
    json_decref(self->replies);
    free(self);
}

bool delegation_is_over(const struct delegation *self)
{
    return self->awaited == 0;
}

const json_t *delegation_reply(const struct delegation *self, const char *source)
{
    return json_object_get(self->replies, source);
}
