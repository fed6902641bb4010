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
    VECTOR_EACH (schema, *schemas) {
        char *topic = topic_of_table(*schema, name);
        bool was_excluded = exclusions_have_topic(&self->stored->exclusions, topic);
        free(topic);
        if (was_excluded)
            return *schema;
    }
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
        if (must_exist && (schema == NULL || (stored_catalog_find(self->stored, schema, name) == NULL &&
                                              live_catalog_find(self->live, schema, name) == NULL)))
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

static bool excludes_name(const struct selection *selection, const struct table *table)
{
    return names_have(&selection->excluded, table) || patterns_match(&selection->excluded_patterns, table);
}

static bool includes_name(const struct selection *selection, const struct table *table)
{
    return selection->included.count + selection->included_patterns.count == 0 ||
           selection_names(selection, table) || patterns_match(&selection->included_patterns, table);
}

bool selection_covers(const struct selection *selection, const struct table *table)
{
    bool is_followed = selection->followed != NULL && !selection_names(selection, table) &&
                       exclusions_find(selection->followed, table->oid) != NULL;
    return !is_followed && !excludes_name(selection, table) && includes_name(selection, table);
}

bool selection_wants(const struct selection *selection, const struct live_table *live_table)
{
    return selection_covers(selection, &live_table->table) &&
           (selection_names(selection, &live_table->table) ||
            (live_table->is_candidate && !live_table->is_work_table &&
             (!selection->only_published || live_table->is_partly_published)));
}

static bool excludes_topic(const struct selection *selection, const char *topic)
{
    bool is_excluded = false;
    VECTOR_EACH (pattern, selection->excluded_patterns)
        is_excluded |= name_pattern_matches_topic(pattern, slice_of(topic, strlen(topic)));
    VECTOR_EACH (name, selection->excluded) {
        char *excluded = topic_of_table(name->schema, name->name);
        is_excluded |= strcmp(excluded, topic) == 0;
        free(excluded);
    }
    return is_excluded;
}

/* For a table whose name is not excluded any more. Returns whether it is still left out. */
static bool follow(const struct selection *selection, const struct database *database,
                   struct exclusion *exclusion, const struct live_table *live_table)
{
    const struct table *table = &live_table->table;
    if (!excludes_topic(selection, exclusion->topic) || selection_names(selection, table))
        return false;
    if (selection_wants(selection, live_table)) {
        database_notice(
            database, true,
            "the excluded table %s has been renamed to %s, and so joins the feed; to keep it out, "
            "exclude that name too, and give --with follow_excluded for later renamings",
            exclusion->topic, table->sql_name);
        return false;
    }
    if (selection->followed != NULL && !exclusion->is_reported)
        database_notice(database, false, "the excluded table %s has been renamed to %s, and stays out",
                        exclusion->topic, table->sql_name);
    exclusion->is_reported = true;
    return true;
}

/* A table of the feed that was given an excluded name has to end its topic first. */
static struct span_set active_oids(const struct stored_catalog *stored)
{
    struct span_set oids = {0};
    VECTOR_EACH (table, stored->tables)
        if (table->standing == TABLE_ACTIVE || table_is_set_aside(table))
            span_set_add(&oids, span_of(table->oid, (uint64_t)table->oid + 1));
    return oids;
}

void selection_note_exclusions(const struct selection *selection, const struct database *database,
                               struct stored_catalog *stored, const struct live_catalog *live)
{
    struct exclusions next = {.is_changed = stored->exclusions.is_changed};
    bool has_any = selection->excluded.count + selection->excluded_patterns.count > 0;
    struct span_set active = has_any ? active_oids(stored) : (struct span_set){0};
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = &live_table->table;
        struct exclusion *known = exclusions_find(&stored->exclusions, table->oid);
        bool is_named = live_table->is_candidate && excludes_name(selection, table) &&
                        !span_set_covers(&active, span_of(table->oid, (uint64_t)table->oid + 1));
        if (is_named) {
            *VECTOR_PUSH(next) = (struct exclusion){table->oid, text_copy(table->layout.topic), false};
            next.is_changed |= known == NULL || strcmp(known->topic, table->layout.topic) != 0;
        } else if (known != NULL && follow(selection, database, known, live_table)) {
            *VECTOR_PUSH(next) = (struct exclusion){table->oid, text_copy(known->topic), true};
        }
    }
    VECTOR_SORT(next, compare_oids);
    next.is_changed |= next.count != stored->exclusions.count;
    exclusions_free(&stored->exclusions);
    stored->exclusions = next;
    VECTOR_FREE(active);
}
