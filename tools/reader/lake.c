#include "tools/reader/lake.h"

#include "dataplane/format/format.h"
#include "tools/reader/parser.h"

static bool check_options(const struct text_list *options, struct error *error)
{
    VECTOR_EACH (option, *options)
        if (option_find(iceberg_catalog_options, *option) == NULL)
            return error_set(error, ERROR_USAGE,
                             "a reader has no option \"%.*s\"; give only catalog=URL and the options that go "
                             "with it",
                             (int)strcspn(*option, "="), *option);
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return ORDER_OF(((const struct lake_entry *)a)->topic_id, ((const struct lake_entry *)b)->topic_id);
}

static bool list_tables(struct lake *self, struct error *error)
{
    struct attempts attempts = {.error = error};
    while (!iceberg_catalog_list(self->catalog, &self->names, &attempts.failure) && attempts_go_on(&attempts))
        iceberg_names_free(&self->names);
    const char *default_schema = "public";
    VECTOR_EACH (entry, self->cut.tables)
        default_schema = entry->default_schema != NULL ? entry->default_schema : default_schema;
    VECTOR_EACH (name, self->names) {
        char *topic =
            topic_of_name(strcmp(name->schema, default_schema) != 0 ? name->schema : NULL, name->table);
        *VECTOR_PUSH(self->entries) = (struct lake_entry){topic, topic_id_of(topic), name};
    }
    VECTOR_SORT(self->entries, compare_entries);
    return !has_failed(error);
}

static bool load_cut(struct lake *self, struct store *store, struct error *error)
{
    struct attempts attempts = {.error = error};
    while (!cut_load(&self->cut, store, &attempts.failure)) {
        cut_free(&self->cut);
        self->cut = (struct cut){0};
        if (!attempts_go_on(&attempts))
            return false;
    }
    return true;
}

/* A bucket that a catalog manages may refuse the cut, which the feed then keeps with its state. */
static void find_cut(struct lake *self, const struct sink_place *sink, bool has_catalog, struct error *error)
{
    bool may_be_refused = has_catalog && sink->is_remote;
    struct error refusal = {0};
    load_cut(self, sink->store, may_be_refused ? &refusal : error);
    if (!may_be_refused || self->cut.feed_id != 0 || sink->state == NULL)
        return;
    struct store *state = store_open(sink->state, NULL, error);
    if (state == NULL)
        return;
    load_cut(self, state, error);
    store_close(state);
}

static bool open_tables(struct lake *self, const struct sink_place *sink, const struct stored_feed *feed,
                        const struct text_list *options, struct error *error)
{
    const struct format *format = feed->exists ? format_of(&feed->checkpoint.format) : NULL;
    if (format != NULL && !format->makes_tables)
        return options->count == 0 ||
               error_set(error, ERROR_USAGE, "--with is only for Iceberg tables; leave it out");
    find_cut(self, sink, options->count > 0, error);
    if (has_failed(error) || (format == NULL && self->cut.feed_id == 0 && options->count == 0))
        return !has_failed(error);
    self->catalog = iceberg_catalog_open(sink->store, options, NULL, error);
    if (self->catalog == NULL || !list_tables(self, error))
        return false;
    return self->entries.count > 0 || self->cut.tables.count == 0 ||
           error_set(error, ERROR_FATAL,
                     "%s has a cut of tables, but none of them is found; if they are in a REST catalog, give "
                     "--with catalog=URL as the feed has it",
                     sink->name);
}

bool lake_open(struct lake *self, const struct sink_place *sink, const struct stored_feed *feed,
               const struct arguments *arguments, struct error *error)
{
    struct text_list options = {0};
    *self = (struct lake){0};
    arguments_values(arguments, "with", &options);
    bool is_open = check_options(&options, error) && open_tables(self, sink, feed, &options, error);
    text_list_free(&options);
    return is_open;
}

void lake_close(struct lake *self)
{
    VECTOR_EACH (entry, self->entries)
        free(entry->topic);
    VECTOR_FREE(self->entries);
    iceberg_names_free(&self->names);
    cut_free(&self->cut);
    if (self->catalog != NULL)
        iceberg_catalog_close(self->catalog);
}

bool lake_parse_filter(const struct lake *self, const struct stored_feed *feed,
                       const struct arguments *arguments, struct table_filter *filter, struct error *error)
{
    struct stored_feed known = {0};
    VECTOR_COPY(known.catalogs, feed->catalogs);
    struct table_summaries *tables = &VECTOR_PUSH(known.catalogs)->tables;
    VECTOR_EACH (entry, self->entries)
        VECTOR_PUSH(*tables)->topic = entry->topic;
    bool is_parsed = table_filter_parse(filter, arguments, &known, error);
    VECTOR_FREE(*tables);
    VECTOR_FREE(known.catalogs);
    return is_parsed;
}

const struct lake_entry *lake_find(const struct lake *self, uint64_t topic_id)
{
    struct lake_entry wanted = {.topic_id = topic_id};
    return self->entries.count > 0
               ? bsearch(&wanted, self->entries.items, self->entries.count, sizeof wanted, compare_entries)
               : NULL;
}
