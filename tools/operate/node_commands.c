/* tidemark node list|drain|enable|remove */
#include "drivers/system/clock.h"
#include "tools/operate/operate.h"

#define DRAIN_POLL_NS (50 * MILLISECOND)
#define DRAIN_PATIENCE_NS (60 * SECOND)

void print_nodes(const json_t *cluster)
{
    struct columns table = columns_start(7, "NODE\tSTATE\tADDRESS\tRELEASE\tSOURCES\tLOAD/S\tFEEDS");
    EACH_ELEMENT (node, json_object_get(cluster, "nodes")) {
        const char *name = field_text(node, "name");
        columns_add(&table, "%s%s", name, strcmp(name, field_text(cluster, "node")) == 0 ? " (this)" : "");
        columns_add_text(&table, node, "state");
        columns_add_text(&table, node, "address");
        columns_add_text(&table, node, "release");
        columns_add_count(&table, node, "sources");
        columns_add_size(&table, node, "load");
        columns_add_list(&table, node, "feeds");
    }
    columns_print(&table);
}

static void print_list(const json_t *cluster)
{
    print_nodes(cluster);
    if (!field_is_true(cluster, "etcd_up"))
        puts("This node has no word from etcd, so the list may be out of date; see `tidemark status`.");
}

static bool list(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "node.list", NULL, print_list, error);
}

static void print_node(const json_t *node)
{
    const char *state = field_text(node, "state");
    print_line("Node %s is %s.", field_text(node, "name"), state);
    if (!field_is_true(node, "drained"))
        return;
    EACH_ELEMENT (feed, json_object_get(node, "staying"))
        print_line("The feed %s stays there, as its state is in a folder of that node.",
                   json_string_value(feed));
}

static json_t *named_request(const struct arguments *arguments, struct error *error)
{
    const char *name = require_operand(arguments, "the node's NAME", error);
    return name != NULL ? json_pack("{so}", "name", json_text(name)) : NULL;
}

/* Draining again changes nothing, so the verb also serves to wait until the feeds have left. */
static bool drain(const struct arguments *arguments, struct error *error)
{
    json_t *request = named_request(arguments, error);
    struct client client;
    if (request == NULL || !client_open(&client, arguments, error)) {
        json_decref(request);
        return false;
    }
    json_t *node = NULL;
    for (int64_t deadline_ns = clock_steady_ns() + DRAIN_PATIENCE_NS;; clock_sleep_ns(DRAIN_POLL_NS)) {
        json_decref(node);
        node = client_call(&client, "node.drain", json_incref(request), error);
        if (field_number(node, "movable") == 0 || clock_steady_ns() > deadline_ns)
            break;
    }
    json_decref(request);
    client_close(&client);
    bool is_done = field_number(node, "movable") == 0 ||
                   error_set(error, ERROR_FATAL,
                             "the node still has feeds that no other can take; see `tidemark status`, raise "
                             "max_sources there, or add a node");
    return client_print(&client, node, print_node) && is_done;
}

static bool enable(const struct arguments *arguments, struct error *error)
{
    json_t *request = named_request(arguments, error);
    return request != NULL && client_ask(arguments, "node.enable", request, print_node, error);
}

static bool remove_node(const struct arguments *arguments, struct error *error)
{
    json_t *request = named_request(arguments, error);
    return request != NULL && client_ask(arguments, "node.remove", request, print_node, error);
}

static const struct flag flags[] = {CLIENT_FLAGS, {0}};

const struct subcommand node_list_command = {
    .name = "node list",
    .usage = "[FLAG]...",
    .summary = "List a cluster's nodes, with their feeds and load.",
    .flags = flags,
    .run = list,
};

const struct subcommand node_drain_command = {
    .name = "node drain",
    .usage = "NAME [FLAG]...",
    .summary = "Move a node's feeds to the others, and give it no more.",
    .flags = flags,
    .operand = "NAME",
    .run = drain,
};

const struct subcommand node_enable_command = {
    .name = "node enable",
    .usage = "NAME [FLAG]...",
    .summary = "Let a drained node take feeds again.",
    .flags = flags,
    .operand = "NAME",
    .run = enable,
};

const struct subcommand node_remove_command = {
    .name = "node remove",
    .usage = "NAME [FLAG]...",
    .summary = "Take a node that is down out of the cluster.",
    .flags = flags,
    .operand = "NAME",
    .run = remove_node,
};
