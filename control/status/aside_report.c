#include "control/status/aside_report.h"

void aside_report_add(struct aside_report *self, const char *source, const char *topic, const char *reason)
{
    if (self->total++ < ASIDE_LISTED_MAX)
        *VECTOR_PUSH(self->listed) =
            (struct aside_entry){text_copy(source), text_copy(topic), text_copy(reason)};
}

struct aside_report aside_report_copy(const struct aside_report *self)
{
    struct aside_report copy = {0};
    VECTOR_EACH (entry, self->listed)
        aside_report_add(&copy, entry->source, entry->topic, entry->reason);
    copy.total = self->total;
    return copy;
}

void aside_report_free(struct aside_report *self)
{
    VECTOR_EACH (entry, self->listed) {
        free(entry->source);
        free(entry->topic);
        free(entry->reason);
    }
    VECTOR_FREE(self->listed);
    self->total = 0;
}
