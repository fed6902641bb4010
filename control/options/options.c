#include "control/options/options.h"

#include <strings.h>

#include "dataplane/format/choice.h"
#include "drivers/source/table/sources.h"
#include "frontier/base/option.h"

#define FILE_SIZE_MAX (1024 * (1024 * MIB))
#define RESOLVED_INTERVAL "5s"
#define ROW_SIZE_MAX (1024 * MIB)

#define FIELD(name) offsetof(struct feed_options, name)

static const struct option_spec option_table[] = {
    {"initial_scan", OPTION_CHOICE, FIELD(source.initial_scan), "yes", "yes|no|only", 0,
     "copy the rows that exist; only: export them and release the source"},
    {"min_checkpoint_frequency", OPTION_DURATION, FIELD(checkpoint_interval_ns), "5s", NULL, 0,
     "the longest a row waits for a commit"},
    {"resolved", OPTION_DURATION, FIELD(resolved_interval_ns), RESOLVED_INTERVAL, NULL, 0,
     "the least feed time between RESOLVED files"},
    {"cursor", OPTION_TIMESTAMP, FIELD(source.cursor), NULL, NULL, 0, "take only changes after this time"},
    {"end_time", OPTION_END, FIELD(source.end_time), NULL, NULL, 0,
     "take only changes before this time, then exit"},
    {"file_size", OPTION_SIZE, FIELD(file_size), "16MiB", NULL, FILE_SIZE_MAX,
     "seal a file when its rows take this much, before compression"},
    {"partition_format", OPTION_CHOICE, FIELD(partition_format), "daily", "daily|hourly|flat", 0,
     "the folders that files go in"},
    {"compression", OPTION_CHOICE, FIELD(compression), "none", "none|gzip|zstd", 0,
     "compress the files; Parquet's pages have zstd unless this is given"},
    {"diff", OPTION_SWITCH, FIELD(source.diff), "off", NULL, 0,
     "add the old row; PostgreSQL needs REPLICA IDENTITY FULL"},
    {"schema_change_policy", OPTION_CHOICE, FIELD(source.schema_change_policy), "backfill",
     "backfill|nobackfill|stop|minimal", 0, "when rows change with nothing in the log"},
    {"on_error", OPTION_CHOICE, FIELD(on_error), "pause", "pause|fail", 0,
     "after an error that retrying cannot mend; run exits 1 either way"},
    {"on_gap", OPTION_CHOICE, FIELD(on_gap), "stop", "stop|rescan", 0,
     "when a source's log no longer continues the feed"},
    {"async_flush", OPTION_SWITCH, FIELD(async_flush), "on", NULL, 0,
     "go on encoding while a sealed file is synced"},
    {"range_distribution_strategy", OPTION_CHOICE, FIELD(strategy), "default", "default|balanced_simple", 0,
     "keep a source on one core, or even out the ranges"},
    {"balance_sensitivity", OPTION_FRACTION, FIELD(balance_sensitivity), "0.05", NULL, 0,
     "how far above an even share balanced_simple lets a core be"},
    {"rebalance", OPTION_SWITCH, FIELD(rebalance), "on", NULL, 0,
     "move ranges between cores by measured load while running"},
    {"cores", OPTION_CORES, FIELD(cores), "all", NULL, CORES_MAX,
     "confine the feed to these cores, such as 0,2-3"},
    {"lagging_threshold", OPTION_DURATION, FIELD(lagging_threshold_ns), "3m", NULL, 0,
     "a span this far behind is lagging"},
    {"concurrent_catch_ups", OPTION_COUNT, FIELD(concurrent_catch_ups), "16", NULL, 4096,
     "under run, the sources that may scan or catch up at once"},
    {"spool_size", OPTION_SIZE, FIELD(spool_size), "256MiB", NULL, FILE_SIZE_MAX,
     "with {names,} or --sink -, sources wait while this much is not delivered"},
    {"release", OPTION_CHOICE, FIELD(release), "delivered", "delivered|spooled", 0,
     "with S3, or Kafka in a cluster: where rows must be before their log is released; a feed to S3 keeps "
     "what it has unless this is given"},
    {"max_row_size", OPTION_SIZE, FIELD(source.max_row_bytes), "64MiB", NULL, ROW_SIZE_MAX,
     "a larger row stops its source"},
    {"scan_connections", OPTION_COUNT, FIELD(source.scan_connections), "2", NULL, SCAN_LANES_MAX,
     "connections that scan each source"},
    {0},
};

void options_init(struct feed_options *options)
{
    *options = (struct feed_options){.source.end_time = NEVER};
    option_fill(option_table, NULL, options, NULL);
}

void options_free(struct feed_options *options)
{
    source_settings_free(&options->source);
    text_list_free(&options->format_options);
    text_list_free(&options->rescanned_sources);
    text_list_free(&options->dropped_sources);
    VECTOR_FREE(options->source_ids);
    free(options->sink_label);
    options->sink_label = NULL;
}

bool options_set(struct feed_options *options, const char *assignment, struct error *error)
{
    const struct option_spec *of_source = source_option_find(assignment);
    if (of_source != NULL) {
        if (!option_assign(of_source, assignment, NULL, error))
            return false;
        source_settings_assign(&options->source, of_source, assignment);
        return true;
    }
    if (format_has_option(assignment)) {
        if (!format_check_option(assignment, error))
            return false;
        text_list_add(&options->format_options, assignment);
        return true;
    }
    const struct option_spec *option = option_find(option_table, assignment);
    if (option == NULL)
        return error_set(error, ERROR_USAGE,
                         "there is no option \"%.*s\"; `tidemark run --help` lists the options",
                         (int)strcspn(assignment, "="), assignment);
    options->initial_scan_was_given |= option->offset == FIELD(source.initial_scan);
    options->compression_was_given |= option->offset == FIELD(compression);
    options->policy_was_given |= option->offset == FIELD(source.schema_change_policy);
    options->release_was_given |= option->offset == FIELD(release);
    bool is_bare_resolved = option->offset == FIELD(resolved_interval_ns) && strchr(assignment, '=') == NULL;
    return option_assign(option, is_bare_resolved ? "resolved=" RESOLVED_INTERVAL : assignment, options,
                         error);
}

bool options_set_until(struct feed_options *options, const char *text, struct error *error)
{
    struct timestamp time = {NEVER, 0};
    options->until_now = strcasecmp(text, "now") == 0;
    if (!options->until_now && !timestamp_parse(text, &time))
        return error_set(error, ERROR_USAGE, "--until cannot be \"%s\"; it takes now, " TIME_FORMS, text);
    options->source.end_time = LESSER(options->source.end_time, time.wall);
    return true;
}

static bool choose_format(struct feed_options *options, struct error *error)
{
    struct format_choice choice;
    bool is_sound =
        format_choose((struct format_request){.options = &options->format_options,
                                              .sends_messages = options->sends_messages,
                                              .is_export = options->source.initial_scan == INITIAL_SCAN_ONLY,
                                              .diff = options->source.diff},
                      &choice, error);
    options->file_format = choice.files;
    options->envelope = choice.messages;
    return is_sound;
}

bool options_finish(struct feed_options *options, struct error *error)
{
    struct source_settings *source = &options->source;
    if (!choose_format(options, error))
        return false;
    if (!options->compression_was_given && format_of(&options->file_format)->compresses_itself)
        options->compression = COMPRESSION_ZSTD;
    if (!options->policy_was_given && format_of(&options->file_format)->needs_types)
        source->schema_change_policy = SCHEMA_CHANGE_MINIMAL;
    source->deletes_by_value = source->schema_change_policy == SCHEMA_CHANGE_MINIMAL &&
                               format_of(&options->file_format)->deletes_by_value;
    source->needs_layouts = format_of(&options->file_format)->makes_tables;
    if (source->cursor.wall != 0) {
        if (options->initial_scan_was_given && source->initial_scan != INITIAL_SCAN_NO)
            return error_set(error, ERROR_USAGE,
                             "a source cannot be scanned as of a cursor; leave out cursor or initial_scan");
        source->initial_scan = INITIAL_SCAN_NO;
    }
    if (source->end_time <= source->cursor.wall && source->cursor.wall != 0)
        return error_set(error, ERROR_USAGE, "the feed would end before its cursor; give a later end");
    if (source->initial_scan == INITIAL_SCAN_ONLY && source->end_time != NEVER)
        return error_set(error, ERROR_USAGE,
                         "initial_scan=only ends when the export does; leave out end_time and --until TIME");
    options->checkpoint_interval_ns = GREATER(options->checkpoint_interval_ns, MILLISECOND);
    /* A heartbeat is a write to the source, so there are no more of them than RESOLVED files can use. */
    int64_t resolved_pace_ns = GREATER(options->resolved_interval_ns, options->checkpoint_interval_ns);
    source->heartbeat_ns = CLAMPED(resolved_pace_ns / 2, 20 * MILLISECOND, SECOND);
    source->chunk_bytes = options->file_size;
    /* An export has no changes to give, and a feed cannot reach its end_time while RESOLVED waits. */
    bool has_end = source->initial_scan == INITIAL_SCAN_ONLY || source->end_time != NEVER;
    source->slice_ns = has_end ? 0 : LESSER(options->checkpoint_interval_ns, SECOND) / 2;
    return true;
}

bool options_check_cores(const struct feed_options *options, uint32_t cores, struct error *error)
{
    return options->cores == UINT64_MAX || (options->cores & ~core_set_first(cores)) == 0 ||
           error_set(error, ERROR_USAGE,
                     "the option cores names a core that does not exist; they run from 0 to %u", cores - 1);
}

bool options_rescan(const struct feed_options *options, const char *source)
{
    return text_list_has(&options->rescanned_sources, source);
}

void options_print_help(FILE *output)
{
    fputs("\nOptions for --with:\n", output);
    option_print_help(option_table, output);
    format_print_help(output);
    source_options_print_help(output);
}

const char *partition_format_name(enum partition_format format)
{
    return format == PARTITION_DAILY ? "daily" : format == PARTITION_HOURLY ? "hourly" : "flat";
}
