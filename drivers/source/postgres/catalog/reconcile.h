/* From what the feed knew and what the catalog shows, to what the feed knows next and which scans it owes. */
#pragma once

#include "drivers/source/postgres/catalog/selection.h"

struct reconciliation {
    struct stored_catalog stored; /* whose new scans have no chunks yet */
    bool differs;                 /* from what was known */
    bool needs_snapshot;          /* some rows have to be read */
    struct buffer story;          /* a line for each table that comes, goes or is scanned again */
    struct error refusal;         /* the policy says stop, or a table to export cannot be read */
};

struct reconcile_input {
    const struct stored_catalog *stored;
    const struct live_catalog *live;
    const struct selection *selection;
    const struct source_settings *settings;
    const struct span_set *chunks_done;
    bool is_first;      /* the source has not begun */
    bool before_cursor; /* so nothing is scanned */
    bool after_gap;     /* the sink may have rows of any table, even of one that is not known */
    bool is_scanning;   /* so this is a trial: that scan goes on, and the story leaves its tables out */
};

void reconcile(struct reconciliation *result, const struct reconcile_input *input);
void reconciliation_free(struct reconciliation *result);

/* The error for schema_change_policy=stop. Returns false. */
bool refuse_schema_change(const struct table *table, struct error *error);
