/* tidemark status, spans, rebalance, and core drain|enable */
#include "control/api/json_fields.h"
#include "drivers/system/clock.h"
#include "frontier/base/units.h"
#include "tools/operate/operate.h"

#define DRAIN_POLL_NS (10 * MILLISECOND)
#define DRAIN_PATIENCE_NS (10 * SECOND)
#define DROPPED_PREFIX "dropped_"

static int percent_of(const json_t *object, const char *field)
{
    return (int)(100 * json_number_value(json_object_get(object, field)) + 0.5);
}

static void print_error(const json_t *feed)
{
    for (const char *line = field_text(feed, "error"); *line != '\0'; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        print_line("  feed %s (%s): %.*s", field_text(feed, "name"), field_text(feed, "state"), (int)length,
                   line);
        line += length;
    }
}

static void print_trouble(const json_t *feed)
{
    const json_t *source = json_object_get(feed, "slowest_source");
    const json_t *seconds = json_object_get(source, "lag_seconds");
    const char *name = field_text(source, "name");
    const char *noun = name[0] != '\0' ? "source " : "its source";
    char lag[UNITS_TEXT_SIZE];
    if (field_text(feed, "error")[0] != '\0')
        print_error(feed);
    else if (json_is_number(seconds))
        print_line("  feed %s: %s%s is %s behind (%s)", field_text(feed, "name"), noun, name,
                   format_duration((int64_t)(json_number_value(seconds) * (double)SECOND), lag),
                   field_text(source, "activity"));
    else
        print_line("  feed %s: %s%s has not begun (%s)", field_text(feed, "name"), noun, name,
                   field_text(source, "activity"));
}

/* The counters of an object that start with `prefix` and are not 0. */
static void add_counters(struct columns *table, const json_t *object, const char *prefix)
{
    struct buffer list = {0};
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach ((json_t *)object, name, count)
        if (strncmp(name, prefix, strlen(prefix)) == 0 && json_integer_value(count) > 0)
            buffer_printf(&list, "%s%s %lld", list.length > 0 ? ", " : "", name + strlen(prefix),
                          json_integer_value(count));
    columns_add(table, "%s", list.length > 0 ? buffer_text(&list) : "-");
    buffer_free(&list);
}

/* Its feed may have ended long ago, while the database goes on keeping its log. */
static void print_unreleased(const json_t *feed)
{
    EACH_ELEMENT (source, json_object_get(feed, "releasing"))
        print_line(
            "  feed %s: source %s is not released yet, and keeps its log; start its relay and its database",
            field_text(feed, "name"), json_string_value(source));
}

static void print_standbys(const json_t *feed)
{
    const json_t *gauges = json_object_get(feed, "gauges");
    json_int_t with_slot = json_integer_value(json_object_get(gauges, "standbys_with_slot"));
    if (json_object_get(gauges, "standbys") != NULL)
        print_line("  feed %s: %lld of %lld standbys have its slot%s", field_text(feed, "name"), with_slot,
                   json_integer_value(json_object_get(gauges, "standbys")),
                   with_slot == 0 ? ", so a failover now would be a gap" : "");
}

static void print_status(const json_t *status)
{
    puts(json_is_true(json_object_get(status, "healthy")) ? "Healthy." : "Not healthy:");
    EACH_ELEMENT (feed, json_object_get(status, "feeds")) {
        if (!field_is_true(feed, "healthy") && !field_is_true(feed, "otherwise_healthy"))
            print_trouble(feed);
        print_stopped_tables(feed, "  ");
        print_set_aside(feed, "  ");
        print_unreleased(feed);
        print_standbys(feed);
    }
    putchar('\n');
    print_feeds(json_object_get(status, "feeds"));
    EACH_ELEMENT (feed, json_object_get(status, "feeds")) {
        print_table_times(feed);
        print_iceberg_tables(feed);
    }
    putchar('\n');
    struct columns table = columns_start(6, "CORE\tLOAD\tRANGES\tROWS\tWRITTEN\tDROPPED PACKETS");
    EACH_ELEMENT (core, json_object_get(status, "cores")) {
        columns_add(&table, "%d%s", (int)json_integer_value(json_object_get(core, "core")),
                    json_is_true(json_object_get(core, "drained")) ? " (drained)" : "");
        columns_add(&table, "%d%%", percent_of(core, "load"));
        columns_add_count(&table, core, "ranges");
        columns_add_count(&table, core, "rows");
        columns_add_size(&table, core, "bytes");
        add_counters(&table, core, DROPPED_PREFIX);
    }
    columns_print(&table);
    const json_t *relays = json_object_get(status, "relays");
    if (json_is_object(relays)) {
        putchar('\n');
        table = columns_start(2, "SOURCES WITH A RELAY\tREFUSED LINKS");
        columns_add(&table, "%zu", json_array_size(json_object_get(relays, "connected")));
        add_counters(&table, json_object_get(relays, "refused"), "");
        columns_print(&table);
    }
}

static bool status(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "status", NULL, print_status, error);
}

static void print_spans(const json_t *result)
{
    const json_t *spans = json_object_get(result, "spans");
    if (json_array_size(spans) == 0) {
        puts("No spans. A feed that is stopped, or a source that has not begun, has none; see `tidemark "
             "status`.");
        return;
    }
    struct columns table = columns_start(8, "FEED\tSOURCE\tTABLE\tSPAN\tCORE\tTIMESTAMP\tLAG\tROWS/S");
    EACH_ELEMENT (span, spans) {
        const json_t *ranges = json_object_get(span, "span");
        columns_add_text(&table, span, "feed");
        columns_add_text(&table, span, "source");
        columns_add_text(&table, span, "table");
        columns_add(&table, "[%lld,%lld)", json_integer_value(json_array_get(ranges, 0)),
                    json_integer_value(json_array_get(ranges, 1)));
        columns_add_count(&table, span, "core");
        columns_add_text(&table, span, "timestamp");
        columns_add_seconds(&table, span, "lag_seconds");
        columns_add_count(&table, span, "rows_per_second");
    }
    columns_print(&table);
    json_int_t left_out =
        json_integer_value(json_object_get(result, "total")) - (json_int_t)json_array_size(spans);
    if (left_out > 0)
        printf("%lld more are not shown; raise --limit, or choose a --feed.\n", left_out);
}

static bool spans(const struct arguments *arguments, struct error *error)
{
    const char *feed = arguments_value(arguments, "feed");
    const char *limit_text = arguments_value(arguments, "limit");
    uint64_t limit = 0;
    if (limit_text != NULL && !parse_count(limit_text, 1, INT32_MAX, &limit))
        return error_set(error, ERROR_USAGE, "--limit cannot be \"%s\"; it takes a number from 1",
                         limit_text);
    json_t *request = json_pack("{sb so so*}", "lagging", arguments_value(arguments, "lagging") != NULL,
                                "limit", json_count(limit), "feed", feed != NULL ? json_text(feed) : NULL);
    return client_ask(arguments, "spans", request, print_spans, error);
}

static bool is_same_route(const json_t *a, const json_t *b)
{
    static const char *const fields[] = {"feed", "source", "table", "from", "to"};
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        if (!json_equal(json_object_get(a, fields[index]), json_object_get(b, fields[index])))
            return false;
    return true;
}

static void print_moves(const json_t *moves)
{
    json_t *groups = json_array();
    EACH_ELEMENT (move, moves) {
        size_t index = 0;
        while (index < json_array_size(groups) && !is_same_route(json_array_get(groups, index), move))
            index++;
        if (index == json_array_size(groups))
            json_array_append_new(groups, json_deep_copy(move));
        json_t *group = json_array_get(groups, index);
        json_object_set_new(group, "ranges",
                            json_integer(json_integer_value(json_object_get(group, "ranges")) + 1));
    }
    struct columns table = columns_start(6, "FEED\tSOURCE\tTABLE\tRANGES\tFROM CORE\tTO CORE");
    EACH_ELEMENT (group, groups) {
        columns_add_text(&table, group, "feed");
        columns_add_text(&table, group, "source");
        columns_add_text(&table, group, "table");
        columns_add_count(&table, group, "ranges");
        columns_add_count(&table, group, "from");
        columns_add_count(&table, group, "to");
    }
    columns_print(&table);
    json_decref(groups);
}

static void print_plan(const json_t *plan)
{
    size_t count = json_array_size(json_object_get(plan, "moves"));
    if (count == 0) {
        puts("No move would make the load more even.");
    } else {
        printf("%s %zu ranges:\n", json_is_true(json_object_get(plan, "applied")) ? "Moving" : "Would move",
               count);
        print_moves(json_object_get(plan, "moves"));
    }
    putchar('\n');
    struct columns table = columns_start(3, "CORE\tLOAD\tAFTERWARDS");
    EACH_ELEMENT (core, json_object_get(plan, "cores")) {
        columns_add_count(&table, core, "core");
        columns_add(&table, "%d%%", percent_of(core, "load"));
        columns_add(&table, "%d%%", percent_of(core, "expected_load"));
    }
    columns_print(&table);
}

static bool rebalance(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "rebalance",
                      json_pack("{sb}", "dry_run", arguments_value(arguments, "dry-run") != NULL), print_plan,
                      error);
}

static void print_core(const json_t *core)
{
    printf("Core %lld is %s, and owns %lld ranges.\n", json_integer_value(json_object_get(core, "core")),
           json_is_true(json_object_get(core, "drained")) ? "drained" : "enabled",
           json_integer_value(json_object_get(core, "ranges")));
}

/* Draining again changes nothing, so the verb also serves to wait until the core is empty. */
static bool set_core(const struct arguments *arguments, bool drained, struct error *error)
{
    uint64_t number = 0;
    struct client client;
    if (require_operand(arguments, "the core's number", error) == NULL)
        return false;
    if (!parse_count(arguments->operand, 0, INT32_MAX, &number))
        return error_set(error, ERROR_USAGE,
                         "\"%s\" is not a core's number; `tidemark status` lists the cores",
                         arguments->operand);
    if (!client_open(&client, arguments, error))
        return false;
    json_t *core = NULL;
    for (int64_t deadline_ns = clock_steady_ns() + DRAIN_PATIENCE_NS;; clock_sleep_ns(DRAIN_POLL_NS)) {
        json_decref(core);
        core = client_call(&client, drained ? "core.drain" : "core.enable",
                           json_pack("{so}", "core", json_count(number)), error);
        if (!drained || json_integer_value(json_object_get(core, "ranges")) == 0 ||
            clock_steady_ns() > deadline_ns)
            break;
    }
    client_close(&client);
    bool is_done =
        !drained || json_integer_value(json_object_get(core, "ranges")) == 0 ||
        error_set(error, ERROR_FATAL,
                  "the core keeps some ranges until their sources flow again; `tidemark spans` shows them");
    return client_print(&client, core, print_core) && is_done;
}

static bool drain(const struct arguments *arguments, struct error *error)
{
    return set_core(arguments, true, error);
}

static bool enable(const struct arguments *arguments, struct error *error)
{
    return set_core(arguments, false, error);
}

static const struct flag plain_flags[] = {CLIENT_FLAGS, {0}};
static const struct flag spans_flags[] = {
    {"lagging", NULL, false, "only spans that are lagging_threshold or more behind"},
    {"feed", "NAME", false, "only this feed's"},
    {"limit", "N", false, "show at most so many (default: 1000)"},
    CLIENT_FLAGS,
    {0},
};
static const struct flag rebalance_flags[] = {
    {"dry-run", NULL, false, "show the plan, and move nothing"}, CLIENT_FLAGS, {0}};

const struct subcommand status_command = {
    .name = "status",
    .usage = "[FLAG]...",
    .summary = "Say whether all is well, how far behind, and which source is to blame.",
    .flags = plain_flags,
    .run = status,
};

const struct subcommand spans_command = {
    .name = "spans",
    .usage = "[FLAG]...",
    .summary = "Show each span's core, timestamp, lag and rate.",
    .flags = spans_flags,
    .run = spans,
};

const struct subcommand rebalance_command = {
    .name = "rebalance",
    .usage = "[FLAG]...",
    .summary = "Even out the cores' load now.",
    .flags = rebalance_flags,
    .run = rebalance,
};

const struct subcommand core_drain_command = {
    .name = "core drain",
    .usage = "N [FLAG]...",
    .summary = "Move all work off a core.",
    .flags = plain_flags,
    .operand = "N",
    .run = drain,
};

const struct subcommand core_enable_command = {
    .name = "core enable",
    .usage = "N [FLAG]...",
    .summary = "Let a drained core take work again.",
    .flags = plain_flags,
    .operand = "N",
    .run = enable,
};
