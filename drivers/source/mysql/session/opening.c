#include "drivers/source/mysql/session/opening.h"

#include "drivers/source/mysql/catalog/admission.h"
#include "drivers/source/mysql/catalog/debts.h"
#include "drivers/source/mysql/log/witness.h"

static bool is_export(const struct source_start *start)
{
    return start->settings.initial_scan == INITIAL_SCAN_ONLY;
}

static bool admit_tables(struct table_watch *watch)
{
    return table_watch_read(watch) &&
           mysql_catalog_admit(&watch->context->catalog, &watch->comparison, watch->context->start);
}

static bool find_first_place(struct mysql_context *context, struct round *round)
{
    const struct source_start *start = context->start;
    struct log_place *place = &context->log.place;
    place->position = start->position + 1;
    context->catalog.applied_position = 0;
    if (!start->has_gap && start->settings.initial_scan == INITIAL_SCAN_NO)
        return server_read_executed(&context->client, &place->executed);
    round->is_whole_export = is_export(start);
    if (!round_take_snapshot(round))
        return false;
    gtid_set_assign(&place->executed, &round->snapshot.shown);
    return true;
}

/* The place comes before the catalog's reading, so that any DDL between them is in the log. */
bool history_begin(struct table_watch *watch, struct round *round, int64_t now, struct witness *witness)
{
    struct mysql_context *context = watch->context;
    const struct source_start *start = context->start;
    if ((!start->has_gap && !source_check_bounds(&start->settings, now, context->client.error)) ||
        !find_first_place(context, round) || !admit_tables(watch))
        return false;
    watch->comparison.follows_gap = start->has_gap;
    table_watch_apply(watch);
    *witness = witness_choose(&context->client, &context->log.place);
    return !sql_client_failed(&context->client) && (is_export(start) || transactions_open(&context->log));
}

void export_restart_keyless_tables(struct mysql_catalog *catalog)
{
    VECTOR_EACH (table, catalog->tables)
        if ((*table)->standing == STANDING_TAKEN && (*table)->shape.key.count == 0)
            debts_owe_scan(catalog, *table, true);
}

bool history_resume(struct table_watch *watch)
{
    struct mysql_context *context = watch->context;
    if (!transactions_open(&context->log) || !admit_tables(watch))
        return false;
    if (is_export(context->start))
        export_restart_keyless_tables(&context->catalog);
    return true;
}

bool export_confirm_rules(struct mysql_context *context)
{
    const struct privacy *stored = &context->catalog.privacy;
    const struct source_start *start = context->start;
    struct privacy asked = {0};
    bool is_same = privacy_set_rules(&asked, &start->settings.options, context->client.error) &&
                   asked.options.count == stored->options.count &&
                   stored->hash_key_mark == start->hash_key_mark;
    VECTOR_EACH (option, asked.options)
        is_same &= text_list_has(&stored->options, *option);
    privacy_free(&asked);
    return is_same ||
           error_set(context->client.error, ERROR_FATAL,
                     "this export was made with other column rules or another hash key, and " OLD_FILES_NOTE
                     "; export to an empty sink");
}
