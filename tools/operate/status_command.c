/* tidemark status. It judges nothing: see control/status/health.h. */
#include "frontier/base/units.h"
#include "tools/client/order.h"
#include "tools/operate/operate.h"

#define DROPPED_PREFIX "dropped_"
#define KEYS_SHOWN 20

static void print_error(const json_t *feed)
{
    for (const char *line = field_text(feed, "error"); *line != '\0'; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        print_line("  feed %s (%s): %.*s", field_text(feed, "name"), field_text(feed, "state"), (int)length,
                   line);
        line += length;
    }
}

/* What is set aside has lines of its own, which say more than the concern does. */
static void print_concern(const json_t *concern, const json_t *feeds)
{
    const char *name = field_text(concern, "feed");
    if (name[0] == '\0')
        print_line("  %s", field_text(concern, "text"));
    EACH_ELEMENT (feed, feeds) {
        if (strcmp(field_text(feed, "name"), name) != 0)
            continue;
        if (!field_is_true(feed, "error_is_set_aside"))
            print_error(feed);
        if (strcmp(field_text(concern, "kind"), "set_aside") != 0)
            print_line("  feed %s: %s", name, field_text(concern, "text"));
        print_stopped_tables(feed, "  ");
        print_set_aside(feed, "  ");
    }
}

static void print_standbys(const json_t *feed)
{
    const json_t *gauges = json_object_get(feed, "gauges");
    json_int_t standbys = json_integer_value(json_object_get(gauges, "standbys"));
    json_int_t with_slot = json_integer_value(json_object_get(gauges, "standbys_with_slot"));
    if (standbys > 0)
        print_line("  feed %s: %lld of %lld standby%s %s its slot%s", field_text(feed, "name"), with_slot,
                   standbys, plural((uint64_t)standbys), with_slot == 1 || standbys == 1 ? "has" : "have",
                   with_slot == 0 ? ", so a failover now would be a gap" : "");
    else if (json_object_get(gauges, "standbys") != NULL)
        print_line("  feed %s: no standby answers, so a failover now may be a gap", field_text(feed, "name"));
}

static void print_health(const json_t *status)
{
    const json_t *feeds = json_object_get(status, "feeds");
    if (field_is_true(status, "stopping"))
        puts("Stopping.");
    puts(field_is_true(status, "healthy") ? "Healthy." : "Not healthy:");
    if (field_number(status, "feeds_troubled") > 1)
        print_line("  %s. The worst come first.", field_text(json_object_get(status, "verdict"), "text"));
    EACH_ELEMENT (concern, json_object_get(status, "concerns"))
        print_concern(concern, feeds);
    EACH_ELEMENT (feed, feeds) {
        if (!json_is_object(json_object_get(feed, "concern")))
            print_set_aside(feed, "  ");
        print_standbys(feed);
    }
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

static void print_cores(const json_t *cores)
{
    struct columns table = columns_start(6, "CORE\tLOAD\tRANGES\tROWS\tWRITTEN\tDROPPED PACKETS");
    EACH_ELEMENT (core, cores) {
        columns_add(&table, "%d%s", (int)json_integer_value(json_object_get(core, "core")),
                    field_is_true(core, "drained") ? " (drained)" : "");
        columns_add_percent(&table, core, "load");
        columns_add_count(&table, core, "ranges");
        columns_add_count(&table, core, "rows");
        columns_add_size(&table, core, "bytes");
        add_counters(&table, core, DROPPED_PREFIX);
    }
    columns_print(&table);
}

static void print_keys(const json_t *relays)
{
    putchar('\n');
    if (field_number(relays, "key_count") == 0) {
        puts("There are no keys; `tidemark key create` makes one for a relay.");
        return;
    }
    struct columns table = columns_start(4, "KEY\tSTATE\tSOURCES CONNECTED\tRELAY");
    struct json_list keys = keys_worst_first(relays);
    size_t shown = LESSER(keys.count, KEYS_SHOWN);
    for (size_t index = 0; index < shown; index++) {
        const json_t *key = keys.items[index];
        columns_add_text(&table, key, "name");
        columns_add_text(&table, key, "state");
        columns_add(&table, "%.0f of %.0f", field_number(key, "connected"),
                    field_number(key, "source_count"));
        if (field_is_true(key, "silent"))
            columns_add(&table, "%s (silent)", field_text(key, "address"));
        else
            columns_add_text(&table, key, "address");
    }
    columns_print(&table);
    VECTOR_FREE(keys);
    if (field_number(relays, "key_count") > (double)shown)
        print_line("and %.0f more; see `tidemark key list`",
                   field_number(relays, "key_count") - (double)shown);
}

static void print_refusals(const json_t *refusals)
{
    if (json_array_size(refusals) == 0)
        return;
    putchar('\n');
    struct columns table = columns_start(6, "REFUSED\tKEY\tSOURCE\tTIMES\tSINCE THE LAST\tWHY");
    EACH_ELEMENT (refusal, refusals) {
        columns_add_text(&table, refusal, "address");
        columns_add_text(&table, refusal, "key");
        columns_add_text(&table, refusal, "source");
        columns_add_count(&table, refusal, "count");
        columns_add_seconds(&table, refusal, "age_seconds");
        columns_add_text(&table, refusal, "text");
    }
    columns_print(&table);
}

static void print_relays(const json_t *relays)
{
    struct columns table = columns_start(2, "SOURCES WITH A RELAY\tREFUSED LINKS");
    columns_add(&table, "%zu", json_array_size(json_object_get(relays, "connected")));
    add_counters(&table, json_object_get(relays, "refused"), "");
    columns_print(&table);
    print_keys(relays);
    print_refusals(json_object_get(relays, "refusals"));
}

static void print_status(const json_t *status)
{
    print_health(status);
    putchar('\n');
    print_feeds(json_object_get(status, "feeds"));
    EACH_ELEMENT (feed, json_object_get(status, "feeds")) {
        print_table_times(feed);
        print_iceberg_tables(feed);
    }
    putchar('\n');
    const json_t *cluster = json_object_get(status, "cluster");
    if (cluster != NULL) {
        print_nodes(cluster);
        putchar('\n');
        print_line("On node %s:", field_text(cluster, "node"));
    }
    print_cores(json_object_get(status, "cores"));
    if (json_is_object(json_object_get(status, "relays"))) {
        putchar('\n');
        print_relays(json_object_get(status, "relays"));
    }
}

static bool status(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "status", NULL, print_status, error);
}

static const struct flag plain_flags[] = {CLIENT_FLAGS, {0}};

const struct subcommand status_command = {
    .name = "status",
    .usage = "[FLAG]...",
    .summary = "Say whether all is well, how far behind, and what is to blame.",
    .flags = plain_flags,
    .run = status,
};
