#include "drivers/source/postgres/catalog/followed_rules.h"

#define NUMBER_BITS 16

static void code_rule(struct codec *codec, struct followed_rule *self)
{
    CODEC_ENUM(codec, self->rule.treatment, TREATMENT_EXCLUDED);
    codec_text(codec, &self->rule.written);
    if (codec->output == NULL)
        codec->failed |= !name_pattern_parse(&self->rule.name, self->rule.written, 2, 3);
    codec_bool(codec, &self->is_checked);
    codec_span_set(codec, &self->columns);
    CODEC_EACH (codec, name, self->later_names) {
        codec_text(codec, &name->schema);
        codec_text(codec, &name->table);
        codec_text(codec, &name->column);
    }
}

void followed_rules_code(struct codec *codec, struct followed_rules *self)
{
    CODEC_EACH (codec, rule, *self)
        code_rule(codec, rule);
    codec_u64(codec, &self->hash_key_mark);
}

void followed_rules_code_doubts(struct codec *codec, struct followed_rules *self)
{
    codec_span_set(codec, &self->seen);
    codec_span_set(codec, &self->doubted);
}

static struct buffer encode(const struct followed_rules *self)
{
    struct buffer bytes = {0};
    struct codec codec = codec_writer(&bytes);
    followed_rules_code(&codec, (struct followed_rules *)self);
    return bytes;
}

struct followed_rules followed_rules_copy(const struct followed_rules *self)
{
    struct buffer bytes = encode(self);
    struct followed_rules copy = {0};
    struct codec codec = codec_reader(buffer_slice(&bytes));
    followed_rules_code(&codec, &copy);
    INVARIANT(codec_finished(&codec));
    buffer_free(&bytes);
    VECTOR_COPY(copy.seen, self->seen);
    VECTOR_COPY(copy.doubted, self->doubted);
    VECTOR_EACH (name, self->public_columns)
        column_rule_parse(VECTOR_PUSH(copy.public_columns), TREATMENT_PLAIN, name->written,
                          &(struct error){0});
    return copy;
}

void followed_rules_free(struct followed_rules *self)
{
    VECTOR_EACH (rule, *self) {
        column_rule_free(&rule->rule);
        VECTOR_FREE(rule->columns);
        VECTOR_EACH (name, rule->later_names) {
            free(name->schema);
            free(name->table);
            free(name->column);
        }
        VECTOR_FREE(rule->later_names);
    }
    VECTOR_FREE(*self);
    VECTOR_FREE(self->seen);
    VECTOR_FREE(self->doubted);
    column_rules_free(&self->public_columns);
}

void column_stamps_code(struct codec *codec, struct column_stamps *self, struct layout *layout)
{
    CODEC_EACH (codec, stamp, self->columns) {
        codec_u32(codec, &stamp->number);
        codec_u32(codec, &stamp->version);
    }
    codec_u32(codec, &self->columns_ever);
    codec_u64(codec, &self->hash_key_mark);
    codec->failed |= self->columns.count != (self->columns_ever != 0 ? layout->columns.count : 0);
    VECTOR_EACH (column, layout->columns)
        CODEC_ENUM(codec, column->treatment, TREATMENT_EXCLUDED);
}

static void inherit(struct followed_rule *self, const struct followed_rule *earlier)
{
    VECTOR_EACH (span, earlier->columns)
        span_set_add(&self->columns, *span);
    VECTOR_EACH (name, earlier->later_names) {
        bool is_known = false;
        VECTOR_EACH (own, self->later_names)
            is_known |= strcmp(own->schema, name->schema) == 0 && strcmp(own->table, name->table) == 0 &&
                        strcmp(own->column, name->column) == 0;
        if (!is_known)
            *VECTOR_PUSH(self->later_names) =
                (struct later_name){text_copy(name->schema), text_copy(name->table), text_copy(name->column)};
    }
}

static int compare_rules(const void *a, const void *b)
{
    const struct column_rule *left = a;
    const struct column_rule *right = b;
    int order = strcmp(left->written, right->written);
    return order != 0 ? order : (int)left->treatment - (int)right->treatment;
}

bool followed_rules_adopt(struct followed_rules *self, const struct text_list *options,
                          uint64_t hash_key_mark, struct error *error)
{
    struct column_rules given;
    if (!column_rules_read(&given, options, error)) {
        column_rules_free(&given);
        return false;
    }
    VECTOR_SORT(given, compare_rules);
    struct followed_rules next = {.hash_key_mark = hash_key_mark};
    VECTOR_EACH (rule, given) {
        struct followed_rule *followed = VECTOR_PUSH(next);
        followed->rule = *rule;
        VECTOR_EACH (earlier, *self)
            if (column_rule_is_namesake(&earlier->rule, rule)) {
                followed->is_checked |= earlier->is_checked && earlier->rule.treatment == rule->treatment;
                inherit(followed, earlier);
            } else if (column_rule_covers(rule, &earlier->rule) &&
                       !column_rules_have_namesake(&given, &earlier->rule)) {
                inherit(followed, earlier);
            }
    }
    VECTOR_FREE(given);
    if (next.count > 0) {
        VECTOR_COPY(next.seen, self->seen);
        VECTOR_COPY(next.doubted, self->doubted);
    }
    struct buffer before = encode(self);
    struct buffer after = encode(&next);
    next.is_changed = !slice_equal(buffer_slice(&before), buffer_slice(&after));
    buffer_free(&before);
    buffer_free(&after);
    followed_rules_free(self);
    *self = next;
    return true;
}

/* Up to the first comma outside quotes. */
static size_t length_of_name(const char *names)
{
    size_t length = 0;
    for (bool is_quoted = false; names[length] != '\0' && (is_quoted || names[length] != ','); length++)
        is_quoted ^= names[length] == '"';
    return length;
}

bool followed_rules_take_public(struct followed_rules *self, const char *names, struct error *error)
{
    while (names != NULL && *(names += strspn(names, ", ")) != '\0' && error->kind == ERROR_NONE) {
        char *name = text_format("%.*s", (int)length_of_name(names), names);
        if (!column_rule_parse(VECTOR_PUSH(self->public_columns), TREATMENT_PLAIN, name, error))
            error_set(
                error, ERROR_USAGE,
                "public_columns cannot have \"%s\"; it takes [SCHEMA.]TABLE.COLUMN as SQL writes it, with "
                "commas between several",
                name);
        names += strlen(name);
        free(name);
    }
    return error->kind == ERROR_NONE;
}

void followed_rules_forget_numbers(struct followed_rules *self)
{
    VECTOR_FREE(self->seen);
    VECTOR_FREE(self->doubted);
    VECTOR_EACH (rule, *self) {
        VECTOR_FREE(rule->columns);
        rule->is_checked = false;
    }
}

static void remove_columns(struct span_set *columns, const struct span_set *gone)
{
    struct span_set kept = span_set_without(columns, gone);
    VECTOR_FREE(*columns);
    *columns = kept;
}

static void keep_columns(struct span_set *columns, const struct span_set *kept)
{
    struct span_set gone = span_set_without(columns, kept);
    remove_columns(columns, &gone);
    VECTOR_FREE(gone);
}

void followed_rules_keep_tables(struct followed_rules *self, const struct span_set *tables)
{
    VECTOR_EACH (rule, *self)
        keep_columns(&rule->columns, tables);
    keep_columns(&self->seen, tables);
    keep_columns(&self->doubted, tables);
}

struct span columns_of_table(uint32_t oid)
{
    return span_of((uint64_t)oid << NUMBER_BITS, ((uint64_t)oid + 1) << NUMBER_BITS);
}

static struct span span_of_column(struct column_address column)
{
    uint64_t key = columns_of_table(column.table).start + column.number;
    return span_of(key, key + 1);
}

static bool is_named_by_rule(const struct column_rule *rule, struct rule_subject subject)
{
    bool needs_path = rule->name.count == 2 && !rule->name.parts[0].is_pattern;
    return column_rule_matches_table(rule, subject.schema, subject.table) &&
           (!needs_path || text_list_has(subject.search_path, subject.schema));
}

static bool is_of_subject(const struct later_name *name, struct rule_subject subject)
{
    return strcmp(name->table, subject.table) == 0 && strcmp(name->schema, subject.schema) == 0;
}

bool followed_rule_names_table(const struct followed_rule *self, struct rule_subject subject)
{
    VECTOR_EACH (name, self->later_names)
        if (is_of_subject(name, subject))
            return true;
    return is_named_by_rule(&self->rule, subject);
}

bool followed_rule_names_column(const struct followed_rule *self, struct rule_subject subject,
                                const char *column)
{
    VECTOR_EACH (name, self->later_names)
        if (strcmp(name->column, column) == 0 && is_of_subject(name, subject))
            return true;
    return column_rule_matches_column(&self->rule, column) && followed_rule_names_table(self, subject);
}

bool followed_rule_matches(const struct followed_rule *self, struct rule_subject subject, uint32_t oid,
                           const char *column)
{
    return followed_rule_names_column(self, subject, column) ||
           (followed_rule_has_table(self, oid) && column_rule_matches_column(&self->rule, column));
}

bool followed_rule_has_column(const struct followed_rule *self, struct column_address column)
{
    return span_set_covers(&self->columns, span_of_column(column));
}

static int compare_with_table(const void *table, const void *columns)
{
    const struct span *left = table;
    const struct span *right = columns;
    return (left->start >= right->end) - (left->end <= right->start);
}

static bool has_any_of_table(const struct span_set *columns, uint32_t oid)
{
    struct span table = columns_of_table(oid);
    return columns->count > 0 &&
           bsearch(&table, columns->items, columns->count, sizeof table, compare_with_table) != NULL;
}

bool followed_rule_has_table(const struct followed_rule *self, uint32_t oid)
{
    return has_any_of_table(&self->columns, oid);
}

bool followed_rules_have_table(const struct followed_rules *self, uint32_t oid)
{
    VECTOR_EACH (rule, *self)
        if (followed_rule_has_table(rule, oid))
            return true;
    return has_any_of_table(&self->doubted, oid);
}

enum treatment followed_rules_treatment(const struct followed_rules *self, struct column_address column)
{
    enum treatment treatment = TREATMENT_PLAIN;
    VECTOR_EACH (rule, *self)
        if (rule->rule.treatment > treatment && followed_rule_has_column(rule, column))
            treatment = rule->rule.treatment;
    return followed_rules_are_in_doubt(self, column) ? TREATMENT_EXCLUDED : treatment;
}

bool followed_rules_catch(struct followed_rules *self, struct followed_rule *rule,
                          struct column_address column)
{
    if (followed_rule_has_column(rule, column))
        return false;
    span_set_add(&rule->columns, span_of_column(column));
    return self->is_changed = true;
}

bool followed_rules_pass_on(struct followed_rules *self, struct column_address from, struct column_address to)
{
    bool is_news = false;
    VECTOR_EACH (rule, *self)
        if (followed_rule_has_column(rule, from))
            is_news |= followed_rules_catch(self, rule, to);
    return is_news;
}

bool followed_rules_have_seen(const struct followed_rules *self, struct column_address column)
{
    return span_set_covers(&self->seen, span_of_column(column));
}

/* That alone is not worth storing: a column that the feed takes changes the catalog anyway. */
void followed_rules_see(struct followed_rules *self, struct column_address last)
{
    span_set_add(&self->seen, span_of(columns_of_table(last.table).start, span_of_column(last).end));
}

bool followed_rules_call_public(const struct followed_rules *self, struct rule_subject subject,
                                const char *column)
{
    VECTOR_EACH (name, self->public_columns)
        if (is_named_by_rule(name, subject) && column_rule_matches_column(name, column))
            return true;
    return false;
}

bool followed_rules_are_in_doubt(const struct followed_rules *self, struct column_address column)
{
    if (!span_set_covers(&self->doubted, span_of_column(column)))
        return false;
    VECTOR_EACH (rule, *self)
        if (followed_rule_has_column(rule, column))
            return false;
    return true;
}

bool followed_rules_doubt(struct followed_rules *self, struct column_address column)
{
    if (span_set_covers(&self->doubted, span_of_column(column)))
        return false;
    span_set_add(&self->doubted, span_of_column(column));
    return self->is_changed = true;
}

void followed_rules_settle(struct followed_rules *self, struct column_address column)
{
    struct span settled = span_of_column(column);
    remove_columns(&self->doubted, &(struct span_set){&settled, 1});
    self->is_changed = true;
}
