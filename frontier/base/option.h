/* Options of the form NAME=VALUE. One table gives their parsing, their defaults and their help, and says
 * where each value goes in its owner's structure. A table ends in an entry with no name. */
#pragma once

#include <stdio.h>

#include "frontier/base/error.h"

#define TIME_FORMS "a time such as 2030-01-31T12:00:00Z, or a timestamp as rows have it"

enum option_type {
    OPTION_CHOICE,    /* an enum */
    OPTION_SWITCH,    /* bool */
    OPTION_DURATION,  /* int64_t, in nanoseconds */
    OPTION_SIZE,      /* uint64_t, up to `most` */
    OPTION_COUNT,     /* uint32_t, from 1 to `most` */
    OPTION_TIMESTAMP, /* struct timestamp */
    OPTION_END,       /* int64_t: a wall, which can only be lowered */
    OPTION_TEXT,      /* char *, to be freed */
    OPTION_FRACTION,  /* double */
    OPTION_CORES,     /* uint64_t: a set of numbers below `most` */
};

struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;
    const char *initial; /* NULL leaves the field as it is */
    const char *choices; /* separated by |, in the enum's order */
    uint64_t most;
    const char *help;
};

/* The option that an assignment names, or NULL. */
const struct option_spec *option_find(const struct option_spec *table, const char *assignment);
/* Takes NAME=VALUE, or NAME alone for a switch. With no `owner` it only checks the value. */
bool option_assign(const struct option_spec *option, const char *assignment, void *owner,
                   struct error *error);
/* Gives the owner the table's defaults, and then those of these assignments that name its options. They may
 * be NULL. */
bool option_fill(const struct option_spec *table, const struct text_list *assignments, void *owner,
                 struct error *error);
void option_print_help(const struct option_spec *table, FILE *output);
