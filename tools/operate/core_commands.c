/* tidemark spans, rebalance, and core drain|enable */
#include "control/api/json_fields.h"
#include "drivers/system/clock.h"
#include "frontier/base/units.h"
#include "tools/operate/operate.h"

#define DRAIN_POLL_NS (10 * MILLISECOND)
#define DRAIN_PATIENCE_NS (10 * SECOND)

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
        printf("%lld more %s not shown; raise --limit, or choose a --feed.\n", left_out,
               left_out == 1 ? "is" : "are");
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
        printf("%s %zu range%s:\n", json_is_true(json_object_get(plan, "applied")) ? "Moving" : "Would move",
               count, plural(count));
        print_moves(json_object_get(plan, "moves"));
    }
    putchar('\n');
    struct columns table = columns_start(3, "CORE\tLOAD\tAFTERWARDS");
    EACH_ELEMENT (core, json_object_get(plan, "cores")) {
        columns_add_count(&table, core, "core");
        columns_add_percent(&table, core, "load");
        columns_add_percent(&table, core, "expected_load");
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
    json_int_t ranges = json_integer_value(json_object_get(core, "ranges"));
    printf("Core %lld is %s, and owns %lld range%s.\n", json_integer_value(json_object_get(core, "core")),
           json_is_true(json_object_get(core, "drained")) ? "drained" : "enabled", ranges,
           plural((uint64_t)ranges));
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
