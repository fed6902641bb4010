#include "control/appliance/reviews.h"

#include "drivers/system/clock.h"

#define OPEN_MAX 256
#define POLL_INTERVAL_NS (50 * MILLISECOND)

static void close_call(struct review_call *call)
{
    json_decref(call->request);
    inquiry_close(&call->inquiry);
}

void reviews_free(struct reviews *self)
{
    VECTOR_EACH (call, self->open)
        close_call(call);
    VECTOR_FREE(self->open);
}

static struct job *require_part(const struct reviews *self, const json_t *request, struct error *error)
{
    struct job *part = registry_find(self->registry, field_text(request, "name"));
    if (part == NULL)
        error_set(error, ERROR_TRANSIENT, "there is no such part here");
    return part;
}

unsigned reviews_poll(struct reviews *self, int64_t now_ns)
{
    unsigned work = 0;
    for (size_t index = self->open.count; index-- > 0;) {
        struct error error = {0};
        struct review_call *call = &self->open.items[index];
        const struct job *part = require_part(self, call->request, &error);
        if (part != NULL && !inquiry_poll(&call->inquiry, part, self->registry->reviewers, now_ns))
            continue;
        switchboard_answer(self->registry->switchboard, call->request,
                           part != NULL ? inquiry_replies_json(&call->inquiry, part) : NULL, &error);
        close_call(call);
        VECTOR_REMOVE(self->open, index);
        work++;
    }
    return work;
}

int64_t reviews_prepare_sleep(const struct reviews *self, struct wait_set *set)
{
    VECTOR_EACH (call, self->open)
        inquiry_prepare_sleep(&call->inquiry, set);
    return self->open.count > 0 ? POLL_INTERVAL_NS : NEVER;
}

static json_t *review(void *context, const json_t *request, struct error *error)
{
    struct reviews *self = context;
    const struct job *part = require_part(self, request, error);
    struct review_call call = {0};
    if (part == NULL ||
        (self->open.count == OPEN_MAX && !error_set(error, ERROR_TRANSIENT, "too many reviews are open")) ||
        !inquiry_open_for_leader(&call.inquiry, part, request, clock_steady_ns(), error)) {
        close_call(&call);
        return NULL;
    }
    call.request = json_incref((json_t *)request);
    *VECTOR_PUSH(self->open) = call;
    return ANSWER_FOLLOWS;
}

const struct verb review_verbs[] = {{"part.review", review}, {0}};
