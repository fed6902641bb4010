/* A kind of sink: one entry of the table in sink_table.c. */
#pragma once

#include "control/sinks/destination.h"
#include "frontier/base/option.h"

enum overlap {
    OVERLAP_NONE,
    OVERLAP_SAME,
    OVERLAP_NESTED, /* one lies inside the other */
};

/* Of a sink that cannot hold a feed's state, but can shut out the feed's earlier writers. */
struct sink_fencing {
    /* Tries whether the sink answers. With a name, it also fences the writers of that name. */
    bool (*reach)(const char *uri, const char *fence_name, const atomic_bool *must_stop, struct error *error);
    /* These two are for a destination whose host has a fence_name, and whose `send` so only confirms RESOLVED
     * files. The first adds to the record what sending the files will need. The second sends a resolved time.
     */
    bool (*prepare)(struct destination *self, const struct spooled_files *files, struct error *error);
    bool (*resolve)(struct destination *self, int64_t wall, struct error *error);
};

struct sink_kind {
    /* The rest of its sinks is ://AUTHORITY[/PATH][?NAME=VALUE&...]. NULL unless it has a destination. */
    const char *scheme;
    /* For the help texts and errors that list the schemes. */
    const char *name;      /* S3 */
    const char *article;   /* an */
    const char *form;      /* s3://BUCKET/PREFIX */
    const char *place;     /* a bucket */
    const char *the_place; /* the bucket */
    const char *owner;     /* a bucket's */

    bool has_spool; /* its files wait in a folder of Tidemark's own, and sources wait while that is full */
    bool sends_messages;        /* it takes rows one by one, from a spool of plain wrapped ones */
    bool is_plain;              /* it cannot be compressed */
    bool takes_tables;          /* with a format that makes them, the table stage is its destination */
    const char *exclusive_part; /* what no two feeds may share, such as "prefix"; NULL if they may */

    const struct option_spec *options; /* for --with; may be NULL */
    const struct sink_metric *metrics; /* at most SINK_METRICS_MAX; may be NULL */

    /* Needs nothing but the URI, and quotes none of its settings. */
    bool (*check_uri)(const struct remote_uri *uri, struct error *error);
    /* Of two sound sinks of this kind, without reaching for them. NULL unless it has an exclusive part. */
    enum overlap (*overlap)(const char *one, const char *other);
    /* For a new feed, once it has connected: looks for other feeds around and inside the sink. May be NULL.
     */
    bool (*check_apart)(const char *sink, const atomic_bool *must_stop, struct error *error);
    /* Checks the settings. It changes nothing, and does not reach for the sink. Borrows the host. */
    struct destination *(*open)(struct destination_host *host, const struct destination_settings *settings,
                                struct error *error);
    /* NULL unless the sink can hold a feed's state. As store_open. */
    struct store *(*open_store)(const char *uri, const atomic_bool *must_stop, struct error *error);
    const struct sink_fencing *fencing; /* NULL unless a cluster can keep its feeds' state */
    /* NULL unless its destination has files of its own in the spool. Whether none of those is lost. */
    bool (*has_whole_state)(struct spool spool);
};

/* Ends in NULL. */
extern const struct sink_kind *const sink_table[];
