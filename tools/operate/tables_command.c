/* tidemark feed tables */
#include "tools/operate/operate.h"

static void print_tables(const json_t *list)
{
    const json_t *tables = json_object_get(list, "tables");
    struct columns columns = columns_start(5, "TABLE\tSTATE\tROWS/S\tCOMPLETE UP TO\tSCANNED");
    EACH_ELEMENT (table, tables) {
        columns_add_text(&columns, table, "table");
        columns_add_text(&columns, table, "state");
        columns_add_count(&columns, table, "rows_per_second");
        columns_add_time(&columns, table, "complete");
        if (json_is_integer(json_object_get(table, "scan_percent")))
            columns_add(&columns, "%.0f%%", field_number(table, "scan_percent"));
        else
            columns_add(&columns, "-");
    }
    columns_print(&columns);
    double unlisted =
        field_number(list, "matched") - field_number(list, "offset") - (double)json_array_size(tables);
    if (unlisted > 0)
        print_line("and %.0f more; raise --limit, or give --match", unlisted);
    EACH_ELEMENT (table, tables)
        if (field_text(table, "reason")[0] != '\0')
            print_line("%s: %s", field_text(table, "table"), field_text(table, "reason"));
    if (!field_is_true(list, "known"))
        puts("Only a feed that runs knows all its tables.");
}

static bool tables(const struct arguments *arguments, struct error *error)
{
    static const char *const fields[] = {"match", "sort", "offset", "limit"};
    const char *name = require_operand(arguments, "the feed's name", error);
    if (name == NULL)
        return false;
    json_t *request = json_pack("{so}", "name", json_text(name));
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        if (arguments_value(arguments, fields[index]) != NULL)
            json_object_set_new(request, fields[index], json_text(arguments_value(arguments, fields[index])));
    return client_ask(arguments, "feed.tables", request, print_tables, error);
}

static const struct flag flags[] = {
    {"match", "TEXT", false, "only tables with this in their names"},
    {"sort", "ORDER", false, "state, rate or name (default: state, the worst first)"},
    {"offset", "N", false, "leave out the first so many"},
    {"limit", "N", false, "show at most so many (default: 100)"},
    CLIENT_FLAGS,
    {0},
};

const struct subcommand feed_tables_command = {
    .name = "feed tables",
    .usage = "NAME [FLAG]...",
    .summary = "Show each table's state, rate, complete time and scan.",
    .flags = flags,
    .operand = "NAME",
    .run = tables,
};
