/* Every metric, and the field of the overview that it shows. A field that is missing or null gives no sample.
 */
#pragma once

/* Whose field it is, and so which labels the metric has. */
enum metric_scope {
    SCOPE_PROCESS,
    SCOPE_RELAYS,
    SCOPE_CLUSTER, /* outside one, the metric is left out */
    SCOPE_FEED,
    SCOPE_DELIVERY,
    SCOPE_SOURCE,
    SCOPE_SET_ASIDE, /* a table that is; without any, the metric is left out */
    SCOPE_TABLE,     /* likewise */
    SCOPE_ICEBERG,   /* an Iceberg table; likewise */
    SCOPE_CORE,
};

enum metric_form {
    FORM_GAUGE,        /* of a number, a truth or a timestamp */
    FORM_COUNTER,      /* with a label: one for each field whose name starts with `field` */
    FORM_TIME_COUNTER, /* of nanoseconds */
    FORM_GAUGES, /* of an object: one for each field, whose name is a label. Without any, it is left out */
    FORM_TEXT,   /* always 1, with the text as a label */
    FORM_HISTOGRAM,
};

struct metric {
    enum metric_scope scope;
    enum metric_form form;
    const char *name; /* after "tidemark_"; NULL ends the table */
    const char *field;
    const char *help;
    const char *label;
};

extern const struct metric metric_table[];
