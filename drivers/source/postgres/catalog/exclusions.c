#include "drivers/source/postgres/catalog/exclusions.h"

#include "drivers/source/postgres/catalog/types.h"

struct exclusion *exclusions_find(const struct exclusions *self, uint32_t oid)
{
    return self->count > 0 ? bsearch(&oid, self->items, self->count, sizeof *self->items, compare_oids)
                           : NULL;
}

bool exclusions_have_topic(const struct exclusions *self, const char *topic)
{
    VECTOR_EACH (exclusion, *self)
        if (strcmp(exclusion->topic, topic) == 0)
            return true;
    return false;
}

struct exclusions exclusions_copy(const struct exclusions *self)
{
    struct exclusions copy = {.is_changed = self->is_changed};
    VECTOR_EACH (exclusion, *self)
        *VECTOR_PUSH(copy) =
            (struct exclusion){exclusion->oid, text_copy(exclusion->topic), exclusion->is_reported};
    return copy;
}

void exclusions_free(struct exclusions *self)
{
    VECTOR_EACH (exclusion, *self)
        free(exclusion->topic);
    VECTOR_FREE(*self);
}
