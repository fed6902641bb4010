/* What a delivery is opened with. */
#pragma once

#include "control/handover/keeper.h"
#include "control/sinks/sink.h"
#include "drivers/system/doorbell.h"

struct delivery;

/* Calls delivery_step whenever delivery_due says so, until the delivery has ended. */
struct delivery_runner {
    int64_t (*steady_ns)(void);
    uint64_t (*random_id)(void);
    /* Returns what `join` takes, or NULL with an error. */
    void *(*start)(struct delivery *delivery, struct error *error);
    /* After delivery_stop. Returns once the delivery has ended. */
    void (*join)(void *started);
    /* As lanes_run. */
    void (*in_lanes)(size_t count, void (*work)(void *context, size_t number), void *context);
    uint64_t small_size; /* of a keeper's head */
};

struct delivery_settings {
    const struct sink_kind *kind;
    const char *uri;
    const struct text_list *options; /* the feed's NAME=VALUE; may be NULL */
    struct spool spool;              /* which the caller has locked */
    const char *label;               /* before each line that it logs */
    enum row_envelope envelope;
    enum compression compression;
    struct file_format format;
    uint64_t spool_size;
    const struct text_list *sources; /* may be NULL */
    /* A feed that has run before then waits for one try to reach the sink, and may have lost its record. */
    bool is_rescanning;
    struct doorbell *bell; /* rung when it is ready and when it has ended; may be NULL */
    const struct delivery_runner *runner;
    struct keeper *keeper;   /* NULL unless the feed is kept in its sink, or apart from it */
    struct head_place apart; /* only for delivery_open_keeper */
};
