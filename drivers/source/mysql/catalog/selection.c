#include "drivers/source/mysql/catalog/selection.h"

#include <fnmatch.h>

void name_pattern_settle(struct name_pattern *self, size_t parts, const char *database)
{
    if (self->count < parts) {
        memmove(self->parts + 1, self->parts, self->count++ * sizeof *self->parts);
        self->parts[0] = (struct name_part){text_copy(database), strcmp(database, "*") == 0};
    }
    for (size_t index = 0; index < self->count; index++)
        name_fold(&self->parts[index].text);
}

bool name_part_matches_folded(const struct name_part *part, const char *name)
{
    char *folded = text_copy(name);
    name_fold(&folded);
    bool matches = part->is_pattern ? name_part_matches(part, folded) : strcmp(part->text, folded) == 0;
    free(folded);
    return matches;
}

char *chosen_key(struct table_name table)
{
    char *key = text_format("%zu:%s%s", strlen(table.database), table.database, table.name);
    name_fold(&key);
    return key;
}

static bool read_names(struct chosen_names *self, const struct text_list *texts, const char *home,
                       struct error *error)
{
    VECTOR_EACH (written, *texts) {
        struct chosen_name *name = VECTOR_PUSH(self->all);
        name->written = *written;
        if (!name_pattern_parse(&name->pattern, *written, 1, 2))
            return error_set(error, ERROR_FATAL,
                             "\"%s\" is not a table's name; write it as SQL does, such as orders or "
                             "sales.`order items`",
                             *written);
        name_pattern_settle(&name->pattern, 2, home);
        const struct name_part *parts = name->pattern.parts;
        if (name_is_pattern(*written))
            *VECTOR_PUSH(self->patterns) = name->pattern;
        else
            *VECTOR_PUSH(self->exact) = chosen_key((struct table_name){parts[0].text, parts[1].text});
    }
    text_list_sort(&self->exact);
    return true;
}

bool table_choice_init(struct table_choice *self, const char *home, const struct source_settings *settings,
                       struct error *error)
{
    *self = (struct table_choice){.home = home};
    return read_names(&self->taken, &settings->tables, home, error) &&
           read_names(&self->excluded, &settings->excluded, home, error);
}

static void free_names(struct chosen_names *self)
{
    VECTOR_EACH (name, self->all)
        name_pattern_free(&name->pattern);
    VECTOR_FREE(self->all);
    VECTOR_FREE(self->patterns);
    text_list_free(&self->exact);
}

void table_choice_free(struct table_choice *self)
{
    free_names(&self->taken);
    free_names(&self->excluded);
}

static bool has_exact(const struct chosen_names *self, struct table_name table)
{
    char *key = chosen_key(table);
    bool has = text_list_has_sorted(&self->exact, key);
    free(key);
    return has;
}

static bool matches_database(const struct name_pattern *pattern, const char *database)
{
    return name_part_matches_folded(pattern->parts, database) &&
           !(pattern->parts[0].is_pattern && is_system_database(database));
}

static bool has_pattern(const struct chosen_names *self, struct table_name table)
{
    VECTOR_EACH (pattern, self->patterns)
        if (matches_database(pattern, table.database) &&
            name_part_matches_folded(&pattern->parts[1], table.name))
            return true;
    return false;
}

bool table_choice_names(const struct table_choice *self, struct table_name table)
{
    return has_exact(&self->taken, table);
}

static bool is_asked_for(const struct table_choice *self, struct table_name table)
{
    bool is_covered = self->taken.all.count == 0
                          ? strcmp(table.database, self->home) == 0
                          : table_choice_names(self, table) || has_pattern(&self->taken, table);
    return is_covered && !has_exact(&self->excluded, table) && !has_pattern(&self->excluded, table);
}

bool table_choice_passes_over(const struct table_choice *self, struct table_name table)
{
    return is_work_table(table.name) && !table_choice_names(self, table) && is_asked_for(self, table);
}

bool table_choice_takes(const struct table_choice *self, struct table_name table)
{
    return is_asked_for(self, table) && !table_choice_passes_over(self, table);
}

bool table_choice_reaches(const struct table_choice *self, const char *database)
{
    VECTOR_EACH (name, self->taken.all)
        if (matches_database(&name->pattern, database))
            return true;
    return self->taken.all.count == 0 && strcmp(database, self->home) == 0;
}

bool is_work_table(const char *name)
{
    static const char *const patterns[] = {
        "_?*_gho",    "_?*_ghc",   "_?*_ghk", "_?*_del", /* gh-ost */
        "_?*_new",    "_?*_old",                         /* pt-online-schema-change, Spirit */
        "_?*_chkpnt", "_spirit_*", "_vt_*",   "#sql*",
    };
    for (size_t index = 0; index < COUNT_OF(patterns); index++)
        if (fnmatch(patterns[index], name, 0) == 0)
            return true;
    return false;
}

bool is_system_database(const char *name)
{
    return strcmp(name, "mysql") == 0 || strcmp(name, "sys") == 0 ||
           strcmp(name, "information_schema") == 0 || strcmp(name, "performance_schema") == 0;
}

char *topic_of_mysql_table(struct table_name table, const char *home)
{
    return topic_of_name(strcmp(table.database, home) == 0 ? NULL : table.database, table.name);
}
