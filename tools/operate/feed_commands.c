/* tidemark feed create|list|show|pause|resume|alter|rescan|cancel */
#include <unistd.h>

#include "control/api/json_fields.h"
#include "control/jobs/job_spec.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "tools/operate/operate.h"

#define SETTLE_POLL_NS (20 * MILLISECOND)
#define SETTLE_PATIENCE_NS (60 * SECOND)
#define RELEASE_PATIENCE_NS (3 * SECOND)
#define START_PATIENCE_NS (2 * SECOND)
#define FEED_HEADINGS "STATE\tLAG\tROWS/S\tCOMPLETE UP TO\tSLOWEST SOURCE\tSINK"

static void add_node(struct columns *table, const json_t *feed, const char *field)
{
    columns_add(table, "%s%s", field_text(feed, field), field_is_true(feed, "movable") ? "" : " (stays)");
}

void print_feeds(const json_t *feeds)
{
    if (json_array_size(feeds) == 0) {
        puts("There are no feeds; `tidemark feed create` makes one.");
        return;
    }
    bool has_nodes = json_object_get(json_array_get(feeds, 0), "node") != NULL;
    struct columns table =
        has_nodes ? columns_start(8, "FEED\tNODE\t" FEED_HEADINGS) : columns_start(7, "FEED\t" FEED_HEADINGS);
    EACH_ELEMENT (feed, feeds) {
        const json_t *slowest = json_object_get(feed, "slowest_source");
        const char *name = field_text(slowest, "name");
        columns_add_text(&table, feed, "name");
        if (has_nodes)
            add_node(&table, feed, "node");
        columns_add_text(&table, feed, "condition");
        columns_add_seconds(&table, feed, "sink_lag_seconds");
        columns_add_count(&table, feed, "rows_per_second");
        columns_add_time(&table, feed, "sink_complete");
        if (slowest != NULL)
            columns_add(&table, "%s%s(%s)", name, name[0] != '\0' ? " " : "",
                        field_text(slowest, "activity"));
        else
            columns_add(&table, "-");
        columns_add_text(&table, feed, "sink");
    }
    columns_print(&table);
}

void print_set_aside(const json_t *feed, const char *indent)
{
    const char *name = field_text(feed, "name");
    const json_t *listed = json_object_get(feed, "set_aside");
    EACH_ELEMENT (table, listed) {
        const char *source = field_text(table, "source");
        for (const char *line = field_text(table, "reason"); *line != '\0'; line += *line == '\n') {
            size_t length = strcspn(line, "\n");
            print_line("%sfeed %s: set aside%s%s: %.*s", indent, name, *source != '\0' ? " in source " : "",
                       source, (int)length, line);
            line += length;
        }
    }
    double unlisted = field_number(feed, "tables_set_aside") - (double)json_array_size(listed);
    if (unlisted > 0)
        print_line("%sfeed %s: set aside: %.0f more, shown once these are mended", indent, name, unlisted);
}

void print_table_times(const json_t *feed)
{
    double unlisted = field_number(feed, "tables_scanning");
    if (unlisted == 0)
        return;
    putchar('\n');
    struct columns columns = columns_start(3, "FEED\tTABLE\tCOMPLETE UP TO");
    EACH_ELEMENT (table, json_object_get(feed, "table_times")) {
        if (!field_is_true(table, "scanning"))
            break;
        unlisted--;
        columns_add_text(&columns, feed, "name");
        columns_add(&columns, "%s (scanning)", field_text(table, "table"));
        columns_add_time(&columns, table, "complete");
    }
    columns_add_text(&columns, feed, "name");
    columns_add(&columns, "those that are not scanning");
    columns_add_time(&columns, feed, "complete");
    columns_print(&columns);
    if (unlisted > 0)
        print_line("and %.0f more; see `tidemark feed tables`", unlisted);
}

static void print_sources(const json_t *sources)
{
    struct columns table = columns_start(7, "SOURCE\tACTIVITY\tLAG\tROWS/S\tRETAINED LOG\tRETRIES\tERROR");
    EACH_ELEMENT (source, sources) {
        const json_t *percent = json_object_get(source, "scan_percent");
        columns_add_text(&table, source, "name");
        if (json_is_integer(percent))
            columns_add(&table, "%s, %d%%", field_text(source, "activity"), (int)json_integer_value(percent));
        else
            columns_add_text(&table, source, "activity");
        columns_add_seconds(&table, source, "lag_seconds");
        columns_add_count(&table, source, "rows_per_second");
        columns_add_size(&table, source, "retained_log_bytes");
        columns_add_count(&table, source, "retries");
        if (strcmp(field_text(source, "activity"), "set aside") == 0)
            columns_add(&table, "see below");
        else
            columns_add_text(&table, source, "error");
    }
    columns_print(&table);
}

static void print_parts(const json_t *parts)
{
    if (json_array_size(parts) == 0)
        return;
    putchar('\n');
    struct columns table = columns_start(6, "PART\tNODE\tSTATE\tLAG\tROWS/S\tSOURCES");
    EACH_ELEMENT (part, parts) {
        columns_add_count(&table, part, "file_node");
        columns_add_text(&table, part, "node");
        columns_add_text(&table, part, "condition");
        columns_add_seconds(&table, part, "sink_lag_seconds");
        columns_add_count(&table, part, "rows_per_second");
        columns_add_list(&table, part, "sources");
    }
    columns_print(&table);
}

static void print_gauges(const json_t *source)
{
    const char *prefix = field_text(source, "name");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(source, "gauges"), name, value)
        print_line("%s%s%s: %lld", prefix, prefix[0] != '\0' ? ": " : "", name,
                   (long long)json_integer_value(value));
}

static void print_feed(const json_t *feed)
{
    static const struct {
        const char *label;
        const char *field;
        void (*add)(struct columns *self, const json_t *object, const char *field);
    } lines[] = {
        {"Feed", "name", columns_add_text},
        {"State", "condition", columns_add_text},
        {"Node", "node", add_node},
        {"Last error", "error", columns_add_text},
        {"High-water", "high_water", columns_add_time},
        {"Lag", "sink_lag_seconds", columns_add_seconds},
        {"Complete up to", "sink_complete", columns_add_time},
        {"Sink", "sink", columns_add_text},
        {"Sources", "sources", columns_add_list},
        {"Only tables", "tables", columns_add_list},
        {"Excluded", "excluded", columns_add_list},
        {"Excluded columns", "excluded_columns", columns_add_list},
        {"Hashed columns", "hashed_columns", columns_add_list},
        {"Options", "options", columns_add_list},
        {"Still to release", "releasing", columns_add_list},
        {"Rows this run", "rows", columns_add_count},
        {"Bytes this run", "bytes", columns_add_size},
        {"Rows published", "published_rows", columns_add_count},
        {"Bytes published", "published_bytes", columns_add_size},
        {"Log held", "held_log_bytes", columns_add_size},
    };
    struct columns table = columns_start(2, NULL);
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        if (strcmp(lines[index].field, "error") == 0 && field_is_true(feed, "error_is_set_aside"))
            continue;
        if (lines[index].add == add_node && json_object_get(feed, "node") == NULL)
            continue;
        columns_add(&table, "%s:", lines[index].label);
        lines[index].add(&table, feed, lines[index].field);
    }
    const json_t *delivery = json_object_get(feed, "delivery");
    if (json_is_object(delivery)) {
        columns_add(&table, "Spooled up to:");
        columns_add_time(&table, feed, "resolved");
        columns_add(&table, "Still spooled:");
        columns_add_size(&table, delivery, "spooled_bytes");
    }
    if (json_is_object(json_object_get(feed, "concern"))) {
        columns_add(&table, "Concern:");
        columns_add_text(&table, json_object_get(feed, "concern"), "text");
    }
    columns_print(&table);
    print_parts(json_object_get(feed, "parts"));
    const json_t *sources = json_object_get(feed, "source_details");
    if (json_array_size(sources) > 0) {
        putchar('\n');
        print_sources(sources);
        EACH_ELEMENT (source, sources)
            print_gauges(source);
    }
    print_table_times(feed);
    print_iceberg_tables(feed);
    print_stopped_tables(feed, "");
    if (field_number(feed, "tables_set_aside") > 0)
        putchar('\n');
    print_set_aside(feed, "");
}

static void print_outcome(const json_t *feed)
{
    print_line("Feed %s is %s.", field_text(feed, "name"), field_text(feed, "state"));
    if (field_text(feed, "error")[0] != '\0')
        print_line("Its last error: %s", field_text(feed, "error"));
    print_set_aside(feed, "");
    EACH_ELEMENT (source, json_object_get(feed, "source_details"))
        if (strcmp(field_text(source, "activity"), "no relay") == 0)
            print_line("Source %s has no relay yet; it starts when one claims that name.",
                       field_text(source, "name"));
    if (strcmp(field_text(feed, "state"), "running") != 0 &&
        json_integer_value(json_object_get(json_object_get(feed, "delivery"), "spooled_files")) > 0)
        print_line("Files that are not delivered stay in %s.", field_text(feed, "folder"));
    EACH_ELEMENT (source, json_object_get(feed, "releasing"))
        print_line("Source %s keeps its slot until its relay can be reached.", json_string_value(source));
}

const char *require_operand(const struct arguments *arguments, const char *what, struct error *error)
{
    if (arguments->operand == NULL)
        error_set(error, ERROR_USAGE, "%s is missing; add --help to see how to give it", what);
    return arguments->operand;
}

static json_t *flag_values(const struct arguments *arguments, const char *flag)
{
    struct text_list values = {0};
    arguments_values(arguments, flag, &values);
    json_t *array = json_texts(&values);
    text_list_free(&values);
    return array;
}

json_t *feed_request_from(const struct arguments *arguments)
{
    return json_pack("{so so so so so so}", "sources", flag_values(arguments, "source"), "tables",
                     flag_values(arguments, "table"), "excluded", flag_values(arguments, "exclude"),
                     "excluded_columns", flag_values(arguments, "exclude-column"), "hashed_columns",
                     flag_values(arguments, "hash-column"), "options", flag_values(arguments, "with"));
}

bool check_rules_are_known(struct client *client, const struct arguments *arguments, struct error *error)
{
    if (arguments_value(arguments, "exclude-column") == NULL &&
        arguments_value(arguments, "hash-column") == NULL)
        return true;
    json_t *features = client_call(client, "features", NULL, error);
    bool are_known = json_is_true(json_object_get(features, "column_rules"));
    json_decref(features);
    if (!are_known && error->kind != ERROR_TRANSIENT)
        error_set(error, ERROR_FATAL,
                  "the running tidemark is too old to exclude or hash columns; restart it with this release");
    return are_known;
}

/* Only a source can tell that a table is mistyped or unfit, and it does so before it sends anything. */
static bool awaits_a_source(const json_t *feed)
{
    EACH_ELEMENT (source, json_object_get(feed, "source_details")) {
        const char *activity = field_text(source, "activity");
        if ((strcmp(activity, "starting") == 0 || strcmp(activity, "catching up") == 0) &&
            json_integer_value(json_object_get(source, "rows_per_second")) == 0)
            return true;
    }
    return false;
}

static bool is_unsettled(const json_t *feed, int64_t waited_ns)
{
    return (json_is_true(json_object_get(feed, "settling")) && waited_ns < SETTLE_PATIENCE_NS) ||
           (awaits_a_source(feed) && waited_ns < START_PATIENCE_NS) ||
           (json_array_size(json_object_get(feed, "releasing")) > 0 && waited_ns < RELEASE_PATIENCE_NS);
}

static bool check_obeyed(const json_t *feed, bool should_run, bool is_gone, struct error *error)
{
    if (!is_gone && json_is_true(json_object_get(feed, "settling")))
        return error_set(error, ERROR_FATAL,
                         "the change is stored, but the feed has not followed it yet; watch `feed show`");
    if (should_run && strcmp(field_text(feed, "state"), "running") != 0 &&
        field_text(feed, "error")[0] != '\0')
        return error_set(error, ERROR_FATAL, "%s", field_text(feed, "error"));
    return true;
}

/* Returns once the feed has done what it was told, so that a sequence can rely on that. */
static bool change_feed(const struct arguments *arguments, const char *verb, json_t *request,
                        struct error *error)
{
    struct client client = {.socket = -1};
    const char *name = require_operand(arguments, "the feed's name", error);
    if (name == NULL || !client_open(&client, arguments, error) ||
        !check_rules_are_known(&client, arguments, error)) {
        client_close(&client);
        json_decref(request);
        return false;
    }
    json_object_set_new(request, "name", json_text(name));
    json_t *feed = client_call(&client, verb, request, error);
    bool was_running = strcmp(field_text(feed, "state"), "running") == 0;
    EACH_ELEMENT (source, json_object_get(feed, "unchecked_sources"))
        log_warning(
            "the change is stored, but the source%s%s could not check it; see `feed show` once that runs",
            json_string_length(source) > 0 ? " " : "", json_string_value(source));
    bool is_gone = false;
    int64_t started_ns = clock_steady_ns();
    for (bool is_first = true;
         feed != NULL && (is_first || is_unsettled(feed, clock_steady_ns() - started_ns)); is_first = false) {
        struct error gone; /* `run` exits when its feed has ended */
        clock_sleep_ns(is_first ? 0 : SETTLE_POLL_NS);
        json_t *later = client_call(&client, "feed.show", json_pack("{so}", "name", json_text(name)), &gone);
        if ((is_gone = later == NULL)) {
            json_array_clear(json_object_get(feed, "releasing"));
            break;
        }
        json_decref(feed);
        feed = later;
    }
    client_close(&client);
    bool obeyed = feed != NULL && check_obeyed(feed, was_running, is_gone, error);
    return client_print(&client, feed, print_outcome) && obeyed;
}

static bool create(const struct arguments *arguments, struct error *error)
{
    const char *sink = arguments_require(arguments, "sink", error);
    if (sink == NULL || arguments_require(arguments, "source", error) == NULL)
        return false;
    char *here = sink[0] != '/' && sink[0] != '\0' && strcmp(sink, NO_SINK) != 0 && !sink_is_uri(sink)
                     ? get_current_dir_name()
                     : NULL;
    char *absolute = here != NULL ? text_format("%s/%s", here, sink) : text_copy(sink);
    json_t *request = feed_request_from(arguments);
    json_object_set_new(request, "sink", json_text(absolute));
    free(absolute);
    free(here);
    return change_feed(arguments, "feed.create", request, error);
}

static bool list(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "feed.list", NULL, print_feeds, error);
}

static bool show(const struct arguments *arguments, struct error *error)
{
    const char *name = require_operand(arguments, "the feed's name", error);
    return name != NULL &&
           client_ask(arguments, "feed.show", json_pack("{so}", "name", json_text(name)), print_feed, error);
}

static bool pause_feed(const struct arguments *arguments, struct error *error)
{
    return change_feed(arguments, "feed.pause", json_object(), error);
}

static bool resume(const struct arguments *arguments, struct error *error)
{
    return change_feed(arguments, "feed.resume", json_object(), error);
}

static bool cancel(const struct arguments *arguments, struct error *error)
{
    return change_feed(arguments, "feed.cancel",
                       json_pack("{sb}", "abandon", arguments_value(arguments, "abandon") != NULL), error);
}

static bool rescan(const struct arguments *arguments, struct error *error)
{
    return change_feed(arguments, "feed.rescan",
                       json_pack("{so so}", "sources", flag_values(arguments, "source"), "tables",
                                 flag_values(arguments, "table")),
                       error);
}

static bool alter(const struct arguments *arguments, struct error *error)
{
    const char *sink = arguments_value(arguments, "sink");
    return change_feed(
        arguments, "feed.alter",
        json_pack("{so* so so so so so so so so}", "sink", sink != NULL ? json_text(sink) : NULL,
                  "add_tables", flag_values(arguments, "add-table"), "drop_tables",
                  flag_values(arguments, "drop-table"), "add_sources", flag_values(arguments, "add-source"),
                  "drop_sources", flag_values(arguments, "drop-source"), "exclude_columns",
                  flag_values(arguments, "exclude-column"), "hash_columns",
                  flag_values(arguments, "hash-column"), "drop_column_rules",
                  flag_values(arguments, "drop-column-rule"), "options", flag_values(arguments, "with")),
        error);
}

static const struct flag plain_flags[] = {CLIENT_FLAGS, {0}};
static const struct flag create_flags[] = {
    {"sink", "SINK", false, "a folder on the appliance, {forms}; or - for a feed that `feed tail` reads"},
    FEED_FLAGS,
    CLIENT_FLAGS,
    {0}};
static const struct flag rescan_flags[] = {
    {"source", "NAME", true, "only this source (default: all)"},
    {"table", "T", true, "only this table (default: all); that is no way on after a gap"},
    CLIENT_FLAGS,
    {0},
};
static const struct flag cancel_flags[] = {
    {"abandon", NULL, false, "release nothing more: for sources that are gone for good"}, CLIENT_FLAGS, {0}};
static const struct flag alter_flags[] = {
    {"add-table", "T", true, "scan this table, and take it from then on"},
    {"drop-table", "T", true, "stop taking this table; its files stay"},
    EXCLUDE_COLUMN_FLAG,
    HASH_COLUMN_FLAG,
    {"drop-column-rule", "T.COLUMN", true, "stop excluding or hashing this column"},
    {"add-source", "NAME", true, "scan this source, and take it from then on"},
    {"drop-source", "NAME", true, "stop taking this source, and release its slot"},
    {"sink", "URI", false, "the same {names} sink, with other settings or brokers"},
    {"with", "OPTION=VALUE", true, "set an option; see below"},
    CLIENT_FLAGS,
    {0},
};

const struct subcommand feed_create_command = {
    .name = "feed create",
    .usage = "NAME --source NAME... --sink SINK [FLAG]...",
    .summary = "Make a feed, and start it.",
    .flags = create_flags,
    .operand = "NAME",
    .fill_in = sinks_fill_in,
    .print_more_help = job_spec_print_options,
    .run = create,
};

const struct subcommand feed_list_command = {
    .name = "feed list",
    .usage = "[FLAG]...",
    .summary = "List the feeds.",
    .flags = plain_flags,
    .run = list,
};

const struct subcommand feed_show_command = {
    .name = "feed show",
    .usage = "NAME [FLAG]...",
    .summary = "Show a feed's state, lag, last error and sources.",
    .flags = plain_flags,
    .operand = "NAME",
    .run = show,
};

const struct subcommand feed_pause_command = {
    .name = "feed pause",
    .usage = "NAME [FLAG]...",
    .summary = "Commit what is in hand and stop; the sources keep their logs.",
    .flags = plain_flags,
    .operand = "NAME",
    .run = pause_feed,
};

const struct subcommand feed_resume_command = {
    .name = "feed resume",
    .usage = "NAME [FLAG]...",
    .summary = "Go on with a paused feed.",
    .flags = plain_flags,
    .operand = "NAME",
    .run = resume,
};

const struct subcommand feed_alter_command = {
    .name = "feed alter",
    .usage = "NAME [FLAG]...",
    .summary =
        "Add or drop tables, sources and column rules, or set options. A wrong change changes nothing.",
    .flags = alter_flags,
    .operand = "NAME",
    .fill_in = sinks_fill_in,
    .print_more_help = job_spec_print_options,
    .run = alter,
};

const struct subcommand feed_rescan_command = {
    .name = "feed rescan",
    .usage = "NAME [FLAG]...",
    .summary = "Empty and scan every table again, and run; the way on after a gap.",
    .flags = rescan_flags,
    .operand = "NAME",
    .run = rescan,
};

const struct subcommand feed_cancel_command = {
    .name = "feed cancel",
    .usage = "NAME [FLAG]...",
    .summary = "End a feed for good, and release its sources; its files stay.",
    .flags = cancel_flags,
    .operand = "NAME",
    .run = cancel,
};
