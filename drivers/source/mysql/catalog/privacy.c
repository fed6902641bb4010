#include "drivers/source/mysql/catalog/privacy.h"

#include "drivers/source/mysql/catalog/selection.h"

/* A rule without a database holds in all, since a column that is private by mistake does the lesser harm. */
bool privacy_set_rules(struct privacy *self, const struct text_list *options, struct error *error)
{
    struct text_list own = {0};
    VECTOR_EACH (option, *options)
        if (column_rule_treatment_of(*option) != TREATMENT_PLAIN)
            text_list_add(&own, *option);
    text_list_free(&self->options);
    column_rules_free(&self->rules);
    self->options = own;
    if (!column_rules_read(&self->rules, &own, error))
        return false;
    VECTOR_EACH (rule, self->rules)
        name_pattern_settle(&rule->name, 3, "*");
    return true;
}

void privacy_code(struct codec *codec, struct privacy *self)
{
    codec_text_list(codec, &self->options);
    codec_u64(codec, &self->hash_key_mark);
    CODEC_EACH (codec, name, self->names) {
        table_name_code(codec, &name->table);
        codec_text(codec, &name->column);
        table_name_code(codec, &name->former_table);
        codec_text(codec, &name->former_column);
    }
}

void privacy_free(struct privacy *self)
{
    VECTOR_EACH (name, self->names) {
        table_name_free(&name->table);
        free(name->column);
        table_name_free(&name->former_table);
        free(name->former_column);
    }
    VECTOR_FREE(self->names);
    text_list_free(&self->options);
    column_rules_free(&self->rules);
}

bool privacy_rule_names_table(const struct column_rule *rule, struct table_name table)
{
    return name_part_matches_folded(&rule->name.parts[0], table.database) &&
           name_part_matches_folded(&rule->name.parts[1], table.name);
}

static bool names_column(const struct column_rule *rule, struct table_name table, const char *column)
{
    return name_part_matches_folded(&rule->name.parts[2], column) && privacy_rule_names_table(rule, table);
}

/* What the column was called under that entry, or NULL if the entry is not about it. */
static const char *former_column(const struct former_name *name, struct table_name table, const char *column)
{
    if (!table_name_equal(name->table, table))
        return NULL;
    return name->column[0] == '\0'                   ? column
           : column_name_equal(name->column, column) ? name->former_column
                                                     : NULL;
}

bool privacy_rule_holds(const struct privacy *self, const struct column_rule *rule, struct table_name table,
                        const char *column)
{
    VECTOR_EACH (name, self->names) {
        const char *former = former_column(name, table, column);
        if (former != NULL && names_column(rule, name->former_table, former))
            return true;
    }
    return names_column(rule, table, column);
}

enum treatment privacy_treatment(const struct privacy *self, struct table_name table, const char *column)
{
    enum treatment treatment = TREATMENT_PLAIN;
    VECTOR_EACH (rule, self->rules)
        if (rule->treatment > treatment && privacy_rule_holds(self, rule, table, column))
            treatment = rule->treatment;
    return treatment;
}

/* Keeps a copy if some rule holds by the former name alone. A column's is kept in any table, which may yet
 * take the place of one that has rules. */
static bool keep(struct privacy *self, struct former_name name)
{
    bool matters = false;
    VECTOR_EACH (rule, self->rules)
        matters |= name.column[0] == '\0'
                       ? privacy_rule_names_table(rule, name.former_table) &&
                             !privacy_rule_names_table(rule, name.table)
                       : name_part_matches_folded(&rule->name.parts[2], name.former_column) &&
                             !names_column(rule, name.table, name.column);
    VECTOR_EACH (kept, self->names)
        matters &= !(table_name_equal(kept->table, name.table) && strcmp(kept->column, name.column) == 0 &&
                     table_name_equal(kept->former_table, name.former_table) &&
                     strcmp(kept->former_column, name.former_column) == 0);
    if (matters)
        *VECTOR_PUSH(self->names) =
            (struct former_name){table_name_copy(name.table), text_copy(name.column),
                                 table_name_copy(name.former_table), text_copy(name.former_column)};
    return matters;
}

bool privacy_follow_move(struct privacy *self, struct table_name table, const char *from,
                         struct table_name new_table, const char *to)
{
    size_t count = self->names.count;
    for (size_t index = 0; index < count; index++) {
        struct former_name name = self->names.items[index];
        const char *former = former_column(&name, table, from);
        if (former != NULL)
            keep(self, (struct former_name){new_table, (char *)to, name.former_table, (char *)former});
    }
    keep(self, (struct former_name){new_table, (char *)to, table, (char *)from});
    return self->names.count > count;
}

bool privacy_follow_column(struct privacy *self, struct table_name table, const char *from, const char *to)
{
    return privacy_follow_move(self, table, from, table, to);
}

bool privacy_follow_table(struct privacy *self, struct table_name from, struct table_name to)
{
    size_t count = self->names.count;
    for (size_t index = 0; index < count; index++) {
        struct former_name name = self->names.items[index];
        if (!table_name_equal(name.table, from))
            continue;
        keep(self, (struct former_name){to, name.column, name.former_table, name.former_column});
        keep(self, (struct former_name){to, name.column, to, name.former_column});
    }
    keep(self, (struct former_name){to, "", from, ""});
    return self->names.count > count;
}
