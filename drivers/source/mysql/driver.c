#include "drivers/source/mysql/driver.h"

#include "drivers/source/mysql/catalog/stored.h"
#include "drivers/source/mysql/inspector/inspector.h"
#include "drivers/source/mysql/session/checks.h"
#include "drivers/source/mysql/session/session.h"

static bool check_url(const char *url, struct error *error)
{
    struct mysql_url parsed;
    bool is_sound = mysql_url_parse(&parsed, url, error);
    mysql_url_free(&parsed);
    return is_sound;
}

/* A feed holds nothing in the server. But a source of another kind would be marked as released, and keep its
 * slot. */
static bool drop(const char *url, const struct source_start *start, struct source_host *host,
                 struct error *error)
{
    (void)url, (void)host;
    return start->catalog.length == 0 || is_mysql_catalog(buffer_slice(&start->catalog)) ||
           error_set(error, ERROR_FATAL, "this source was not MySQL; give the URL that was given to run");
}

static void record_columns(const struct mysql_catalog *catalog, const struct mysql_table *table,
                           struct column_record *record)
{
    VECTOR_EACH (entry, table->history)
        if (privacy_treatment(&catalog->privacy, table->name, entry->name) != TREATMENT_EXCLUDED)
            *VECTOR_PUSH(record->names) =
                (struct recorded_column){text_copy(entry->name), entry->number, entry->is_added};
    VECTOR_EACH (column, table->layout.columns)
        if (column->treatment != TREATMENT_EXCLUDED)
            text_list_add(&record->current, column->name);
}

/* Free it either way. */
static bool recall(const struct buffer *stored, struct mysql_catalog *catalog)
{
    struct error ignored;
    *catalog = (struct mysql_catalog){.error = &ignored};
    bool is_own = mysql_catalog_load(catalog, buffer_slice(stored));
    catalog->error = NULL;
    return is_own;
}

static bool recall_columns(const struct buffer *stored, const char *topic, struct column_record *record)
{
    struct mysql_catalog catalog;
    bool is_own = recall(stored, &catalog);
    VECTOR_EACH (table, catalog.tables)
        if (is_own && strcmp((*table)->layout.topic, topic) == 0)
            record_columns(&catalog, *table, record);
    mysql_catalog_free(&catalog);
    return is_own;
}

static void recall_rules(const struct buffer *stored, struct column_rules *rules)
{
    struct error ignored;
    struct mysql_catalog catalog;
    if (recall(stored, &catalog))
        VECTOR_EACH (rule, catalog.privacy.rules)
            column_rule_parse(VECTOR_PUSH(*rules), rule->treatment, rule->written, &ignored);
    mysql_catalog_free(&catalog);
}

static char *recall_topic(const struct buffer *stored, const char *written)
{
    struct mysql_catalog catalog;
    const struct mysql_table *table =
        recall(stored, &catalog) ? mysql_catalog_find_written(&catalog, written) : NULL;
    char *topic = table != NULL ? text_copy(table->layout.topic) : NULL;
    mysql_catalog_free(&catalog);
    return topic;
}

const struct source_driver mysql_driver = {
    .title = "MySQL",
    .schemes = {"mysql://", "mariadb://"},
    .example_url = "mysql://localhost/shop",
    .takes_column_rules = true,
    .check_url = check_url,
    .check = mysql_source_check,
    .look_up = mysql_source_look_up,
    .advise = mysql_source_advise,
    .open = mysql_session_open,
    .drop = drop,
    .inspect = mysql_inspector_open,
    .recall_columns = recall_columns,
    .recall_rules = recall_rules,
    .recall_topic = recall_topic,
};
