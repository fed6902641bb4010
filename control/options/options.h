/* A feed's options: one table gives their parsing, their defaults and their help. */
#pragma once

#include <stdio.h>

#include "drivers/source/source.h"
#include "frontier/placement/placement.h"
#include "frontier/progress/checkpoint.h"
#include "frontier/schema/output.h"

#define SOURCES_MAX 4096
#define SOURCE_NAME_MAX 128
#define PARTS_MAX 64 /* of one feed */

enum on_error {
    ON_ERROR_PAUSE,
    ON_ERROR_FAIL,
};

enum on_gap {
    ON_GAP_STOP,
    ON_GAP_RESCAN,
};

/* When a source's log is released: once its rows are in the sink, or in the spool. */
enum release {
    RELEASE_DELIVERED,
    RELEASE_SPOOLED,
};

struct source_ids {
    uint32_t *items;
    size_t count;
};

struct feed_options {
    struct source_settings source;
    int64_t checkpoint_interval_ns;
    int64_t resolved_interval_ns;
    uint64_t file_size;
    enum partition_format partition_format;
    struct text_list format_options; /* NAME=VALUE, from which options_finish works out the next two */
    struct file_format file_format;
    enum row_envelope envelope; /* of messages */
    enum compression compression;
    bool sends_messages; /* its files are a spool of plain wrapped rows, whatever the options above say */
    enum distribution_strategy strategy;
    enum on_error on_error;
    enum on_gap on_gap;
    enum release release;
    double balance_sensitivity;
    uint64_t cores; /* the set that it may use */
    int64_t lagging_threshold_ns;
    uint32_t concurrent_catch_ups;
    uint64_t spool_size;
    bool rebalance;
    bool async_flush;
    bool until_now;
    bool compression_was_given;
    bool policy_was_given;
    bool release_was_given;
    bool is_kept_in_sink; /* so a commit counts only once the sink has it; see feed_note_kept */
    bool is_in_cluster;
    bool initial_scan_was_given;
    char *sink_label; /* see sink_label(); may be NULL */
    struct text_list rescanned_sources;
    struct text_list dropped_sources; /* which the feed may go on without */
    struct source_ids source_ids;     /* of a part's sources, in their order; otherwise empty */
};

void options_init(struct feed_options *options);
void options_free(struct feed_options *options);
/* Takes NAME=VALUE, or NAME alone for a switch. */
bool options_set(struct feed_options *options, const char *assignment, struct error *error);
/* Takes "now" or a time. */
bool options_set_until(struct feed_options *options, const char *text, struct error *error);
/* Checks the options against each other, and works out what follows from them. */
bool options_finish(struct feed_options *options, struct error *error);
bool options_rescan(const struct feed_options *options, const char *source);
bool options_check_cores(const struct feed_options *options, uint32_t cores, struct error *error);
void options_print_help(FILE *output);

const char *partition_format_name(enum partition_format format);

/* The feed's rows reach the sink before their commit is safe, so another machine may have to give them again.
 */
static inline bool options_send_ahead(const struct feed_options *options)
{
    return options->is_kept_in_sink && options->sends_messages;
}
