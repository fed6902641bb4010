/* A feed's Iceberg tables, for `status` and `feed show`. */
#include "tools/operate/operate.h"

void print_stopped_tables(const json_t *feed, const char *indent)
{
    EACH_ELEMENT (table, json_object_get(feed, "iceberg_tables"))
        if (field_is_true(table, "stopped") &&
            strcmp(field_text(table, "error"), field_text(feed, "error")) != 0)
            print_line("%sfeed %s: table %s is stopped: %s", indent, field_text(feed, "name"),
                       field_text(table, "table"), field_text(table, "error"));
}

void print_iceberg_tables(const json_t *feed)
{
    const json_t *listed = json_object_get(feed, "iceberg_tables");
    if (json_array_size(listed) == 0)
        return;
    putchar('\n');
    struct columns columns = columns_start(10, "FEED\tTABLE\tSNAPSHOT OF\tCURRENT AT\tROWS\tDATA "
                                               "FILES\tDELETE FILES\tWAITING\tCOMPACTIONS\tEXPIRED");
    EACH_ELEMENT (table, listed) {
        columns_add_text(&columns, feed, "name");
        columns_add(&columns, "%s%s", field_text(table, "table"),
                    field_is_true(table, "stopped") ? " (stopped)" : "");
        columns_add_time(&columns, table, "snapshot_time");
        columns_add_time(&columns, table, "current_time");
        columns_add_count(&columns, table, "rows");
        columns_add_count(&columns, table, "data_files");
        columns_add_count(&columns, table, "delete_files");
        columns_add_size(&columns, table, "waiting_bytes");
        columns_add_count(&columns, table, "compactions");
        columns_add_count(&columns, table, "expired_snapshots");
    }
    columns_print(&columns);
    double unlisted = field_number(feed, "iceberg_table_count") - (double)json_array_size(listed);
    if (unlisted > 0)
        print_line("and %.0f more, none of them further behind", unlisted);
}
