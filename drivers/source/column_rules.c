#include "drivers/source/column_rules.h"

const char *column_rule_flag(enum treatment treatment)
{
    return treatment == TREATMENT_HASHED ? "hash-column" : "exclude-column";
}

bool column_rule_parse(struct column_rule *self, enum treatment treatment, const char *written,
                       struct error *error)
{
    *self = (struct column_rule){.treatment = treatment, .written = text_copy(written)};
    return name_pattern_parse(&self->name, written, 2, 3) ||
           error_set(error, ERROR_USAGE,
                     "--%s cannot be \"%s\"; it takes one [SCHEMA.]TABLE.COLUMN as SQL writes it, such as "
                     "person.card, sales.\"Order\".note or *.secret",
                     column_rule_flag(treatment), written);
}

void column_rule_free(struct column_rule *self)
{
    free(self->written);
    name_pattern_free(&self->name);
}

bool column_rule_matches_table(const struct column_rule *self, const char *schema, const char *table)
{
    struct name_pattern of_table = self->name;
    of_table.count--;
    return name_pattern_matches_table(&of_table, schema, table);
}

bool column_rule_matches_column(const struct column_rule *self, const char *column)
{
    return name_part_matches(&self->name.parts[self->name.count - 1], column);
}

/* A rule is often written both with and without the schema public. */
bool column_rule_is_namesake(const struct column_rule *self, const struct column_rule *other)
{
    const struct name_pattern *a = &self->name;
    const struct name_pattern *b = &other->name;
    for (size_t from_end = 1; from_end <= NAME_PARTS_MAX; from_end++) {
        const struct name_part public = {"public", false};
        const struct name_part *left = from_end <= a->count ? &a->parts[a->count - from_end] : &public;
        const struct name_part *right = from_end <= b->count ? &b->parts[b->count - from_end] : &public;
        if (left->is_pattern != right->is_pattern || strcmp(left->text, right->text) != 0)
            return false;
    }
    return true;
}

/* A pattern's own text stands for the names it matches. */
bool column_rule_covers(const struct column_rule *self, const struct column_rule *other)
{
    const struct name_pattern *wide = &self->name;
    const struct name_pattern *narrow = &other->name;
    const struct name_part *wide_table = &wide->parts[wide->count - 2];
    const struct name_part *narrow_table = &narrow->parts[narrow->count - 2];
    const char *schema = narrow->count == 3         ? narrow->parts[0].text
                         : narrow_table->is_pattern ? "*"
                                                    : "public";
    return name_part_matches(&wide->parts[wide->count - 1], narrow->parts[narrow->count - 1].text) &&
           name_part_matches(wide_table, narrow_table->text) &&
           (wide->count == 3 ? name_part_matches(&wide->parts[0], schema)
                             : wide_table->is_pattern || strcmp(schema, "public") == 0);
}

bool column_rule_refuse_unmatched(const struct column_rule *self, const char *place, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "--%s %s matches no column of %s; write it as SQL does, with any schema and quotes, or "
                     "with a * if it is for another source or a later column",
                     column_rule_flag(self->treatment), self->written, place);
}

bool column_rules_assign(struct text_list *options, enum treatment treatment, const struct text_list *names,
                         struct error *error)
{
    VECTOR_EACH (written, *names) {
        struct column_rule rule;
        bool is_sound = column_rule_parse(&rule, treatment, *written, error);
        column_rule_free(&rule);
        if (!is_sound)
            return false;
        *VECTOR_PUSH(*options) = text_format("%s=%s", column_rule_flag(treatment), *written);
    }
    return true;
}

enum treatment column_rule_treatment_of(const char *option)
{
    for (enum treatment treatment = TREATMENT_HASHED; treatment <= TREATMENT_EXCLUDED; treatment++) {
        size_t length = strlen(column_rule_flag(treatment));
        if (strncmp(option, column_rule_flag(treatment), length) == 0 && option[length] == '=')
            return treatment;
    }
    return TREATMENT_PLAIN;
}

bool column_rules_have(const struct text_list *options, enum treatment treatment)
{
    VECTOR_EACH (option, *options)
        if (column_rule_treatment_of(*option) == treatment)
            return true;
    return false;
}

bool column_rules_exist(const struct text_list *options)
{
    return column_rules_have(options, TREATMENT_HASHED) || column_rules_have(options, TREATMENT_EXCLUDED);
}

bool column_rules_read(struct column_rules *self, const struct text_list *options, struct error *error)
{
    *self = (struct column_rules){0};
    VECTOR_EACH (option, *options) {
        enum treatment treatment = column_rule_treatment_of(*option);
        if (treatment != TREATMENT_PLAIN &&
            !column_rule_parse(VECTOR_PUSH(*self), treatment, strchr(*option, '=') + 1, error))
            return false;
    }
    return true;
}

bool column_rules_have_namesake(const struct column_rules *self, const struct column_rule *other)
{
    VECTOR_EACH (rule, *self)
        if (column_rule_is_namesake(rule, other))
            return true;
    return false;
}

bool column_rules_cover(const struct column_rules *self, const struct column_rule *other)
{
    VECTOR_EACH (rule, *self)
        if (column_rule_is_namesake(rule, other) || column_rule_covers(rule, other))
            return true;
    return false;
}

void column_rules_free(struct column_rules *self)
{
    VECTOR_EACH (rule, *self)
        column_rule_free(rule);
    VECTOR_FREE(*self);
}

bool column_rules_check_key(const struct layout *layout, const char *table, struct error *error)
{
    const struct column *column = layout_key_column_with(layout, TREATMENT_EXCLUDED);
    return column == NULL ||
           error_set(
               error, ERROR_FATAL,
               "table %s has the column \"%s\" in its key, so that cannot be excluded; use --hash-column "
               "for it, or leave the table out with --exclude",
               table, column->name);
}

/* Returns whether it matched a column. */
static bool apply_rule(const struct column_rule *rule, struct layout *layout)
{
    bool has_matched = false;
    if (!column_rule_matches_table(rule, "public", layout->topic))
        return false;
    VECTOR_EACH (column, layout->columns)
        if (column_rule_matches_column(rule, column->name)) {
            column->treatment = GREATER(column->treatment, rule->treatment);
            has_matched = true;
        }
    return has_matched;
}

bool column_rules_apply(const struct text_list *options, struct layout *layouts, size_t count,
                        struct error *error)
{
    struct column_rules rules;
    bool is_sound = column_rules_read(&rules, options, error);
    for (size_t rule = 0; is_sound && rule < rules.count; rule++) {
        bool is_content = name_is_pattern(rules.items[rule].written);
        for (size_t index = 0; index < count; index++)
            is_content |= apply_rule(&rules.items[rule], &layouts[index]);
        is_sound = is_content || column_rule_refuse_unmatched(&rules.items[rule], "this source", error);
    }
    column_rules_free(&rules);
    return is_sound;
}

uint64_t column_rules_digest(const struct layout *layouts, size_t count, uint64_t hash_key_mark)
{
    uint64_t digest = 0;
    for (size_t index = 0; index < count; index++)
        VECTOR_EACH (column, layouts[index].columns)
            if (column->treatment != TREATMENT_PLAIN)
                digest =
                    bytes_hash(column->name, strlen(column->name),
                               digest + index + (column->treatment == TREATMENT_HASHED ? hash_key_mark : 0));
    return digest;
}
