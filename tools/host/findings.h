/* What `doctor` finds, each thing with its remedy. */
#pragma once

#include "frontier/base/error.h"

enum finding_verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* it works, but worse than it could */
    VERDICT_FAILURE,
};

struct finding {
    enum finding_verdict verdict;
    const char *topic;
    char *text;
    char *remedy; /* NULL if all is well */
};

struct findings {
    struct finding *items;
    size_t count;
};

/* As in an error, the remedy follows the first semicolon. */
void findings_add(struct findings *self, enum finding_verdict verdict, const char *topic, const char *format,
                  ...) PRINTF_LIKE(4);
void findings_print(const struct findings *self, bool as_json);
size_t findings_failures(const struct findings *self);
void findings_free(struct findings *self);
