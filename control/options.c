#include "control/options.h"

#include <strings.h>

#include "control/units.h"

#define FILE_SIZE_MAX (1024 * (1024 * MIB))
#define ROW_SIZE_MAX (1024 * MIB)
#define TIME_FORMS "a time such as 2030-01-31T12:00:00Z, or a timestamp as rows have it"

enum option_type {
    OPTION_CHOICE,
    OPTION_SWITCH,
    OPTION_DURATION,
    OPTION_SIZE,
    OPTION_COUNT,
    OPTION_TIMESTAMP,
    OPTION_END,
    OPTION_TEXT,
    OPTION_FIXED, /* only its default is built */
};

struct option {
    const char *name;
    enum option_type type;
    size_t offset;
    const char *initial;
    const char *choices; /* separated by |, in the enum's order */
    uint64_t most;
    const char *help;
};

#define FIELD(name) offsetof(struct feed_options, name)

static const struct option option_table[] = {
    {"initial_scan", OPTION_CHOICE, FIELD(source.initial_scan), "yes", "yes|no|only", 0,
     "copy the rows that exist; only: export them and release the source"},
    {"min_checkpoint_frequency", OPTION_DURATION, FIELD(checkpoint_interval_ns), "5s", NULL, 0,
     "the longest a row waits for a commit"},
    {"resolved", OPTION_DURATION, FIELD(resolved_interval_ns), "5s", NULL, 0,
     "the least feed time between RESOLVED files"},
    {"cursor", OPTION_TIMESTAMP, FIELD(source.cursor), NULL, NULL, 0, "take only changes after this time"},
    {"end_time", OPTION_END, FIELD(source.end_time), NULL, NULL, 0,
     "take only changes before this time, then exit"},
    {"file_size", OPTION_SIZE, FIELD(file_size), "16MiB", NULL, FILE_SIZE_MAX, "seal a file at this size"},
    {"partition_format", OPTION_CHOICE, FIELD(partition_format), "daily", "daily|hourly|flat", 0,
     "the folders that files go in"},
    {"diff", OPTION_SWITCH, FIELD(source.diff), "off", NULL, 0,
     "add the old row; needs REPLICA IDENTITY FULL"},
    {"schema_change_policy", OPTION_CHOICE, FIELD(source.schema_change_policy), "backfill",
     "backfill|nobackfill|stop", 0, "when rows change with nothing in the log"},
    {"on_error", OPTION_CHOICE, FIELD(on_error), "pause", "pause|fail", 0,
     "after an error that retrying cannot mend; run exits 1 either way"},
    {"async_flush", OPTION_SWITCH, FIELD(async_flush), "on", NULL, 0,
     "go on encoding while a sealed file is synced"},
    {"range_distribution_strategy", OPTION_CHOICE, FIELD(strategy), "default", "default|balanced_simple", 0,
     "keep a source on one core, or even out the ranges"},
    {"max_row_size", OPTION_SIZE, FIELD(source.max_row_bytes), "64MiB", NULL, ROW_SIZE_MAX,
     "a larger row stops its source"},
    {"scan_connections", OPTION_COUNT, FIELD(source.scan_connections), "2", NULL, SCAN_LANES_MAX,
     "connections that scan each source"},
    {"publication", OPTION_TEXT, FIELD(source.publication), NULL, NULL, 0,
     "read this existing publication instead of making one"},
    {"format", OPTION_FIXED, 0, "json", NULL, 0, NULL},
    {"compression", OPTION_FIXED, 0, "none", NULL, 0, NULL},
    {"envelope", OPTION_FIXED, 0, "wrapped", NULL, 0, NULL},
    {"rebalance", OPTION_FIXED, 0, "off", NULL, 0, NULL},
};

/* The place of `word` among choices separated by |, or -1. */
static int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices != '\0'; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncasecmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static bool parse_end(const char *text, int64_t *end_time)
{
    struct timestamp time;
    if (!timestamp_parse(text, &time))
        return false;
    /* A transaction is never split, so an end inside one is moved to its start. */
    *end_time = LESSER(*end_time, time.wall);
    return true;
}

static bool parse_value(const struct option *option, const char *value, void *field)
{
    int index = 0;
    uint64_t count = 0;
    switch (option->type) {
    case OPTION_CHOICE:
        index = choice_index(option->choices, value);
        *(unsigned *)field = (unsigned)GREATER(index, 0);
        return index >= 0;
    case OPTION_SWITCH:
        index = choice_index("off|on|false|true|no|yes|0|1", value);
        *(bool *)field = index % 2 == 1;
        return index >= 0;
    case OPTION_DURATION:
        return parse_duration(value, field);
    case OPTION_SIZE:
        return parse_size(value, field) && *(uint64_t *)field > 0 && *(uint64_t *)field <= option->most;
    case OPTION_COUNT:
        if (!parse_count(value, 1, option->most, &count))
            return false;
        *(uint32_t *)field = (uint32_t)count;
        return true;
    case OPTION_TIMESTAMP:
        return timestamp_parse(value, field) && ((struct timestamp *)field)->wall > 0;
    case OPTION_END:
        return parse_end(value, field);
    case OPTION_TEXT:
        free(*(char **)field);
        *(char **)field = text_copy(value);
        return *value != '\0';
    case OPTION_FIXED:
        return strcasecmp(value, option->initial) == 0;
    }
    return false;
}

static const char *describe_values(const struct option *option, char text[96])
{
    char most[UNITS_TEXT_SIZE];
    switch (option->type) {
    case OPTION_CHOICE:
        return option->choices;
    case OPTION_SWITCH:
        return "on|off";
    case OPTION_DURATION:
        return "a duration with its unit, such as 250ms or 5s";
    case OPTION_SIZE:
        snprintf(text, 96, "a size such as 16MiB or 16MB, up to %s", format_size(option->most, most));
        return text;
    case OPTION_COUNT:
        snprintf(text, 96, "a number from 1 to %s", format_count(option->most, most));
        return text;
    case OPTION_TIMESTAMP:
    case OPTION_END:
        return TIME_FORMS;
    default:
        return "a name";
    }
}

static bool set_option(struct feed_options *options, const struct option *option, const char *value,
                       struct error *error)
{
    char values[96];
    if (value == NULL && (option->type == OPTION_SWITCH || option->offset == FIELD(resolved_interval_ns)))
        value = option->type == OPTION_SWITCH ? "on" : option->initial;
    if (value != NULL && parse_value(option, value, (char *)options + option->offset))
        return true;
    if (option->type == OPTION_FIXED)
        return error_set(error, ERROR_USAGE, "this release has only %s=%s; leave the option out",
                         option->name, option->initial);
    return error_set(error, ERROR_USAGE, "%s cannot be \"%s\"; it takes %s", option->name,
                     value != NULL ? value : "", describe_values(option, values));
}

void options_init(struct feed_options *options)
{
    *options = (struct feed_options){.source.end_time = NEVER};
    for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table); option++)
        if (option->initial != NULL)
            INVARIANT(parse_value(option, option->initial, (char *)options + option->offset));
}

void options_free(struct feed_options *options)
{
    source_settings_free(&options->source);
}

bool options_set(struct feed_options *options, const char *assignment, struct error *error)
{
    size_t length = strcspn(assignment, "=");
    for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table); option++)
        if (strlen(option->name) == length && strncasecmp(option->name, assignment, length) == 0) {
            options->initial_scan_was_given |= option->offset == FIELD(source.initial_scan);
            return set_option(options, option, assignment[length] == '=' ? assignment + length + 1 : NULL,
                              error);
        }
    return error_set(error, ERROR_USAGE,
                     "there is no option \"%.*s\"; `tidemark run --help` lists the options", (int)length,
                     assignment);
}

bool options_set_until(struct feed_options *options, const char *text, struct error *error)
{
    options->until_now = strcasecmp(text, "now") == 0;
    return options->until_now || parse_end(text, &options->source.end_time) ||
           error_set(error, ERROR_USAGE, "--until cannot be \"%s\"; it takes now, " TIME_FORMS, text);
}

bool options_finish(struct feed_options *options, struct error *error)
{
    struct source_settings *source = &options->source;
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
    return true;
}

void options_print_help(FILE *output)
{
    static const char *const placeholders[] = {
        [OPTION_SWITCH] = "on|off", [OPTION_DURATION] = "DURATION", [OPTION_SIZE] = "SIZE",
        [OPTION_COUNT] = "N",       [OPTION_TIMESTAMP] = "TIME",    [OPTION_END] = "TIME",
        [OPTION_TEXT] = "NAME"};
    for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table);
         option++) {
        if (option->type == OPTION_FIXED)
            continue;
        fprintf(output, "  %s=%s", option->name,
                option->choices != NULL ? option->choices : placeholders[option->type]);
        if (option->initial != NULL)
            fprintf(output, "  (default %s)", option->initial);
        fprintf(output, "\n      %s\n", option->help);
    }
}

const char *partition_format_name(enum partition_format format)
{
    return format == PARTITION_DAILY ? "daily" : format == PARTITION_HOURLY ? "hourly" : "flat";
}
