/* The commands that drive a running process through its control socket. */
#pragma once

#include "tools/client/client.h"
#include "tools/client/columns.h"

/* One line for each feed of a list. */
void print_feeds(const json_t *feeds);
/* One line for each node of a cluster. */
void print_nodes(const json_t *cluster);
/* A line for each fault of a table that the feed has set aside. */
void print_set_aside(const json_t *feed, const char *indent);
/* A line for each of the feed's Iceberg tables that is stopped, unless that is the feed's own error. */
void print_stopped_tables(const json_t *feed, const char *indent);
/* While a scan holds some of its tables back. */
void print_table_times(const json_t *feed);
/* An empty line and their figures, if it has any. */
void print_iceberg_tables(const json_t *feed);
/* A request with the "sources", "tables", "excluded", "options" and column rules that the flags give. */
json_t *feed_request_from(const struct arguments *arguments);
/* Fails if the flags have column rules, and the process is of a release that would pass over them. */
bool check_rules_are_known(struct client *client, const struct arguments *arguments, struct error *error);
/* NULL, with an error, if the command was given no NAME. */
const char *require_operand(const struct arguments *arguments, const char *what, struct error *error);

#define FEED_FLAGS                                                                                \
    {"source", "NAME", true, "a source, by the name that its relay claims; once for each shard"}, \
        {"table", "T", true,                                                                      \
         "take this table, named as SQL writes it; * matches any text (default: every table)"},   \
        {"exclude", "T", true, "leave this table out"}, EXCLUDE_COLUMN_FLAG, HASH_COLUMN_FLAG,    \
    {                                                                                             \
        "with", "OPTION=VALUE", true, "set an option; see below"                                  \
    }

extern const struct subcommand feed_create_command, feed_list_command, feed_show_command, feed_pause_command,
    feed_resume_command, feed_alter_command, feed_rescan_command, feed_cancel_command, feed_tail_command,
    feed_tables_command;
extern const struct subcommand status_command, top_command, spans_command, rebalance_command,
    core_drain_command, core_enable_command;
extern const struct subcommand node_list_command, node_drain_command, node_enable_command,
    node_remove_command;
