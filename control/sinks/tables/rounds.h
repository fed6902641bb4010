/* The table stage's work after each commit of its feed: snapshots when they are due, the cut, and upkeep. */
#pragma once

#include "control/sinks/tables/cut.h"
#include "control/sinks/tables/journal.h"

struct rounds {
    struct journal *journal;
    struct store *sink;
    /* NULL, or where the cut goes if the sink refuses it, as a bucket that a catalog manages does. */
    struct store *spare;
    bool uses_spare;
    struct cut cut;               /* as the sink has it */
    struct completeness complete; /* of the files that the journal has taken */
    int64_t next_snapshots_ns;
    int64_t snapshots_wall; /* the newest complete time, when they were last made */
};

/* Reads the sink's cut, and refuses another feed's. */
bool rounds_connect(struct rounds *self, struct error *error);
/* A table that is stopped is no error. */
bool rounds_run(struct rounds *self, bool is_last, struct error *error);
/* Tells the delivery how the tables stand. */
void rounds_report(const struct rounds *self, bool is_last);
