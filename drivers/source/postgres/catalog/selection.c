#include "drivers/source/postgres/catalog/selection.h"

#include "drivers/source/postgres/catalog/work_tables.h"

struct resolver {
    struct database *database;
    const struct stored_catalog *stored;
    const struct live_catalog *live;
};

static int compare_names(const void *a, const void *b)
{
    const struct table_name *left = a;
    const struct table_name *right = b;
    int order = strcmp(left->schema, right->schema);
    return order != 0 ? order : strcmp(left->name, right->name);
}

static const char *find_schema(const struct resolver *self, const struct text_list *schemas, const char *name)
{
    VECTOR_EACH (schema, *schemas)
        if (stored_catalog_find(self->stored, *schema, name) != NULL)
            return *schema;
    VECTOR_EACH (schema, *schemas)
        if (live_catalog_find(self->live, *schema, name) != NULL)
            return *schema;
    return NULL;
}

static bool refuse_unknown(const struct resolver *self, const char *written, const char *name)
{
    VECTOR_EACH (live_table, self->live->tables)
        if (strcasecmp(live_table->table.name, name) == 0)
            return error_set(
                self->database->error, ERROR_FATAL,
                "there is no table %s in the database %s; to mean %s, write it so, with any quotes", written,
                self->database->name, live_table->table.sql_name);
    return error_set(
        self->database->error, ERROR_FATAL,
        "there is no table %s in the database %s; name it as SQL does, such as orders or sales.\"Order\"",
        written, self->database->name);
}

static bool refuse_malformed(const struct resolver *self, const char *written)
{
    return error_set(self->database->error, ERROR_USAGE,
                     "\"%s\" is not a table's name; write it as SQL does, such as orders or sales.\"Order\"",
                     written);
}

static bool add_pattern(const struct resolver *self, const char *written, bool should_match,
                        struct table_patterns *patterns)
{
    struct name_pattern pattern;
    if (!name_pattern_parse(&pattern, written, 1, 2)) {
        name_pattern_free(&pattern);
        return refuse_malformed(self, written);
    }
    *VECTOR_PUSH(*patterns) = pattern;
    VECTOR_EACH (live_table, self->live->tables)
        if (live_table->is_candidate &&
            name_pattern_matches_table(&pattern, live_table->table.schema, live_table->table.name))
            return true;
    if (should_match)
        database_notice(self->database, true, "no table in the database %s matches %s yet",
                        self->database->name, written);
    return true;
}

static bool resolve(const struct resolver *self, const char *written, bool must_exist,
                    struct table_names *names, struct table_patterns *patterns)
{
    struct database *database = self->database;
    if (name_is_pattern(written))
        return !database_failed(database) && add_pattern(self, written, must_exist, patterns);
    char *literal = sql_literal(written);
    PGresult *parts =
        database_query(database, database->catalog, "SELECT unnest(parse_ident(%s)::name[])", literal);
    int count = PQntuples(parts);
    if (database_forgive(database, "22023") || count > 2) {
        refuse_malformed(self, written);
    } else if (count > 0) {
        char *given_schema = PQgetvalue(parts, 0, 0);
        const char *name = PQgetvalue(parts, count - 1, 0);
        struct text_list schemas = count == 2 ? (struct text_list){&given_schema, 1} : database->search_path;
        const char *schema = find_schema(self, &schemas, name);
        if (schema == NULL && must_exist)
            refuse_unknown(self, written, name);
        else if (schema != NULL || schemas.count > 0)
            *VECTOR_PUSH(*names) =
                (struct table_name){text_copy(schema != NULL ? schema : schemas.items[0]), text_copy(name)};
    }
    PQclear(parts);
    free(literal);
    return !database_failed(database);
}

/* A feed may know one from when it was named, or from an earlier version. It may be gone by now, and the log
 * still have its rows. */
static void leave_out_work_tables(const struct resolver *self, struct selection *selection)
{
    struct database *database = self->database;
    struct work_tables work_tables;
    work_tables_load(&work_tables, database, database->catalog);
    VECTOR_EACH (live_table, self->live->tables) {
        const struct table *table = &live_table->table;
        const char *tool = work_tables_tool(&work_tables, table->schema, table->name);
        if (tool == NULL || !live_table->is_candidate || !selection_covers(selection, table) ||
            selection_names(selection, table))
            continue;
        database_notice(database, false,
                        "table %s is a work table of %s, and is taken only if --table names it",
                        table->sql_name, tool);
    }
    VECTOR_EACH (table, self->stored->tables)
        if (work_tables_tool(&work_tables, table->schema, table->name) != NULL &&
            !selection_names(selection, table))
            *VECTOR_PUSH(selection->excluded) =
                (struct table_name){text_copy(table->schema), text_copy(table->name)};
    VECTOR_SORT(selection->excluded, compare_names);
    work_tables_free(&work_tables);
}

bool selection_resolve(struct selection *selection, struct database *database,
                       const struct source_start *start, const struct stored_catalog *stored,
                       const struct live_catalog *live, bool only_published)
{
    const struct source_settings *settings = &start->settings;
    struct resolver resolver = {database, stored, live};
    *selection = (struct selection){.only_published = only_published};
    VECTOR_EACH (written, settings->tables)
        resolve(&resolver, *written, true, &selection->included, &selection->included_patterns);
    VECTOR_EACH (written, settings->excluded)
        resolve(&resolver, *written, start->catalog.length == 0, &selection->excluded,
                &selection->excluded_patterns);
    VECTOR_SORT(selection->included, compare_names);
    VECTOR_SORT(selection->excluded, compare_names);
    if (settings->tables.count == 0 || selection->included_patterns.count > 0)
        leave_out_work_tables(&resolver, selection);
    return !database_failed(database);
}

static void free_names(struct table_names *names)
{
    VECTOR_EACH (name, *names) {
        free(name->schema);
        free(name->name);
    }
    VECTOR_FREE(*names);
}

static void free_patterns(struct table_patterns *patterns)
{
    VECTOR_EACH (pattern, *patterns)
        name_pattern_free(pattern);
    VECTOR_FREE(*patterns);
}

bool selection_look_up(struct database *database, const struct stored_catalog *stored,
                       const struct live_catalog *live, const struct text_list *names,
                       struct text_list *topics)
{
    struct resolver resolver = {database, stored, live};
    struct table_patterns patterns = {0};
    VECTOR_EACH (written, *names) {
        struct table_names found = {0};
        resolve(&resolver, *written, false, &found, &patterns);
        const struct table_name *name = found.items;
        bool exists = found.count > 0 && (stored_catalog_find(stored, name->schema, name->name) != NULL ||
                                          live_catalog_find(live, name->schema, name->name) != NULL);
        *VECTOR_PUSH(*topics) = exists ? topic_of_table(name->schema, name->name) : text_copy("");
        free_names(&found);
    }
    free_patterns(&patterns);
    return !database_failed(database);
}

void selection_free(struct selection *selection)
{
    free_patterns(&selection->included_patterns);
    free_patterns(&selection->excluded_patterns);
    free_names(&selection->included);
    free_names(&selection->excluded);
}

static bool names_have(const struct table_names *names, const struct table *table)
{
    struct table_name wanted = {table->schema, table->name};
    return names->count > 0 &&
           bsearch(&wanted, names->items, names->count, sizeof wanted, compare_names) != NULL;
}

static bool patterns_match(const struct table_patterns *patterns, const struct table *table)
{
    VECTOR_EACH (pattern, *patterns)
        if (name_pattern_matches_table(pattern, table->schema, table->name))
            return true;
    return false;
}

bool selection_names(const struct selection *selection, const struct table *table)
{
    return names_have(&selection->included, table);
}

bool selection_covers(const struct selection *selection, const struct table *table)
{
    if (names_have(&selection->excluded, table) || patterns_match(&selection->excluded_patterns, table))
        return false;
    return selection->included.count + selection->included_patterns.count == 0 ||
           selection_names(selection, table) || patterns_match(&selection->included_patterns, table);
}

bool selection_wants(const struct selection *selection, const struct live_table *live_table)
{
    return selection_covers(selection, &live_table->table) &&
           (selection_names(selection, &live_table->table) ||
            (live_table->is_candidate && !live_table->is_work_table &&
             (!selection->only_published || live_table->is_partly_published)));
}
