#include "drivers/source/mysql/catalog/admission.h"

#include "drivers/source/mysql/catalog/debts.h"

#define NAMES_SHOWN_MAX 8

static bool has_table(const struct live_tables *live, const struct name_pattern *pattern)
{
    VECTOR_EACH (table, live->tables)
        if (name_part_matches_folded(&pattern->parts[1], table->name.name) &&
            name_part_matches_folded(&pattern->parts[0], table->name.database))
            return true;
    return false;
}

static void find_missing_names(const struct mysql_catalog *self, const struct live_tables *live,
                               struct buffer *faults)
{
    struct text_list known = text_list_copy(&self->choice.excluded.exact);
    VECTOR_EACH (table, live->tables)
        *VECTOR_PUSH(known) = chosen_key(table->name);
    VECTOR_EACH (table, self->tables)
        *VECTOR_PUSH(known) = chosen_key((*table)->name);
    text_list_sort(&known);
    VECTOR_EACH (name, self->choice.taken.all) {
        struct table_name table = {name->pattern.parts[0].text, name->pattern.parts[1].text};
        char *key = chosen_key(table);
        if (name_is_pattern(name->written) && !has_table(live, &name->pattern))
            host_tell(self->host, true, "--table %s matches no table yet", name->written);
        else if (!name_is_pattern(name->written) && !text_list_has_sorted(&known, key) &&
                 table_choice_takes(&self->choice, table))
            buffer_printf(faults,
                          "there is no table %s that this user may see; check its spelling, and grant SELECT "
                          "on it\n",
                          name->written);
        free(key);
    }
    text_list_free(&known);
}

static void find_obstacles(const struct mysql_catalog *self, const struct live_tables *live,
                           const struct source_start *start, struct buffer *faults)
{
    bool needs_all = start->needs_every_table || start->settings.initial_scan == INITIAL_SCAN_ONLY;
    struct table_choice added = {0};
    if (start->change != NULL)
        table_choice_init(&added, self->home,
                          &(struct source_settings){.tables = start->change->added_tables}, self->error);
    VECTOR_EACH (table, live->tables) {
        const struct mysql_table *stored = mysql_catalog_find(self, table->name);
        bool is_new = stored == NULL || stored->standing == STANDING_OUTSIDE;
        if (table->obstacles.length > 0 && (needs_all || table_choice_names(&added, table->name) ||
                                            (is_new && table_choice_names(&self->choice, table->name))))
            buffer_append(faults, table->obstacles.data, table->obstacles.length);
    }
    table_choice_free(&added);
}

static bool check_rule(const struct mysql_catalog *self, const struct column_rule *rule,
                       const struct live_tables *live)
{
    bool has_matched = false;
    VECTOR_EACH (table, live->tables)
        VECTOR_EACH (column, table->shape.columns) {
            if (!privacy_rule_holds(&self->privacy, rule, table->name, column->name))
                continue;
            has_matched = true;
            if (rule->treatment == TREATMENT_EXCLUDED && text_list_has(&table->key_candidates, column->name))
                return error_set(
                    self->error, ERROR_FATAL,
                    "table %s.%s has the column \"%s\" in its key, so that cannot be excluded; use "
                    "--hash-column for it, or leave the table out with --exclude",
                    table->name.database, table->name.name, column->name);
        }
    VECTOR_EACH (table, self->tables)
        VECTOR_EACH (column, (*table)->names)
            has_matched |= privacy_rule_holds(&self->privacy, rule, (*table)->name, column->name);
    VECTOR_EACH (table, live->tables) /* which may hide the column from this user */
        if (!has_matched && !name_is_pattern(rule->written) && table->obstacles.length > 0 &&
            privacy_rule_names_table(rule, table->name))
            return error_set(self->error, ERROR_FATAL, "%.*s", (int)table->obstacles.length - 1,
                             (const char *)table->obstacles.data);
    if (!has_matched && name_is_pattern(rule->written))
        host_tell(self->host, true, "--%s %s matches no column yet", column_rule_flag(rule->treatment),
                  rule->written);
    return has_matched || name_is_pattern(rule->written) ||
           column_rule_refuse_unmatched(rule, "the feed's tables", self->error);
}

/* The log may still have a column under a name that a new rule does not know. */
static bool is_treated_otherwise(const struct mysql_catalog *self, const struct mysql_table *table,
                                 const struct live_table *live, bool has_new_key)
{
    bool differs = false;
    VECTOR_EACH (name, table->names) {
        int place = mysql_table_place_of(table, name->id);
        enum treatment treatment = privacy_treatment(&self->privacy, table->name, name->name);
        differs |= place < 0 || treatment != table->layout.columns.items[place].treatment ||
                   (has_new_key && treatment == TREATMENT_HASHED);
        if (place >= 0 && treatment == TREATMENT_PLAIN &&
            table->layout.columns.items[place].treatment != treatment)
            host_tell(self->host, true,
                      "the column \"%s\" of %s.%s has no rule any more, and is published in the clear",
                      name->name, table->name.database, table->name.name);
    }
    for (size_t place = 0; live != NULL && place < live->shape.columns.count; place++) {
        const char *name = live->shape.columns.items[place].name;
        differs |= mysql_table_column(table, name) == NULL &&
                   privacy_treatment(&self->privacy, table->name, name) != TREATMENT_PLAIN;
    }
    return differs;
}

static bool take_rules(struct mysql_catalog *self, const struct live_tables *live,
                       const struct source_start *start)
{
    struct privacy *privacy = &self->privacy;
    struct text_list former = text_list_copy(&privacy->options);
    bool has_new_key = privacy->hash_key_mark != start->hash_key_mark;
    bool is_sound = privacy_set_rules(privacy, &start->settings.options, self->error);
    bool has_news = has_new_key || former.count != privacy->options.count;
    privacy->hash_key_mark = start->hash_key_mark;
    for (size_t index = 0; is_sound && index < privacy->rules.count; index++)
        if (!text_list_has(&former, privacy->options.items[index])) {
            is_sound = check_rule(self, &privacy->rules.items[index], live);
            has_news = true;
        }
    text_list_free(&former);
    VECTOR_EACH (entry, self->tables) {
        struct mysql_table *table = *entry;
        if (!is_sound || !has_news || table->standing != STANDING_TAKEN ||
            !is_treated_otherwise(self, table, live_tables_find(live, table->name), has_new_key))
            continue;
        host_tell(self->host, true, "table %s.%s" CHANGED_RULES_WORDS, table->name.database,
                  table->name.name);
        debts_owe_scan(self, table, true);
        table->is_muted = true;
    }
    self->must_store |= has_news;
    return is_sound;
}

static void take_tables(struct mysql_catalog *self, const struct source_start *start)
{
    VECTOR_EACH (entry, self->tables) {
        struct mysql_table *table = *entry;
        if (table->standing != STANDING_OUTSIDE && !table_choice_takes(&self->choice, table->name))
            table->is_leaving = table->is_muted = self->must_store = true;
        else if (table->standing == STANDING_TAKEN &&
                 (start->settings.rescan ||
                  text_list_has(&start->settings.rescanned_topics, table->layout.topic)))
            debts_owe_scan(self, table, true);
        table->is_muted |= start->has_gap && table->standing == STANDING_TAKEN;
        self->has_departures |= table->is_leaving || table->is_dropped;
    }
}

/* Takes over the names. */
static void tell_of(const struct mysql_catalog *self, bool warning, struct text_list names,
                    const char *before, const char *after)
{
    struct buffer list = {0};
    for (size_t index = 0; index < LESSER(names.count, NAMES_SHOWN_MAX); index++)
        buffer_printf(&list, "%s%s", index > 0 ? ", " : "", names.items[index]);
    if (names.count > NAMES_SHOWN_MAX)
        buffer_printf(&list, " and %zu more", names.count - NAMES_SHOWN_MAX);
    if (names.count > 0)
        host_tell(self->host, warning, "%s%s%s", before, buffer_text(&list), after);
    buffer_free(&list);
    text_list_free(&names);
}

static void tell_of_tables(const struct mysql_catalog *self, const struct live_tables *live)
{
    struct text_list cascaded = {0};
    VECTOR_EACH (table, live->tables)
        if (table->causes.count > 0 && !live->logs_cascades &&
            self->settings->initial_scan != INITIAL_SCAN_ONLY)
            *VECTOR_PUSH(cascaded) = text_format("%s.%s", table->name.database, table->name.name);
    tell_of(self, true, cascaded, "this server does not log what foreign keys cascade to in ",
            ", so each such table is scanned again when that may have happened; MySQL logs it from 9.6");
    tell_of(self, false, text_list_copy(&live->work_tables), "leaving out the work tables ",
            "; name one with --table to take it");
}

bool mysql_catalog_admit(struct mysql_catalog *self, struct comparison *first,
                         const struct source_start *start)
{
    struct buffer faults = {0};
    if (!first->live.has_home && (start->catalog.length == 0 || start->has_gap))
        return error_set(
            self->error, ERROR_FATAL,
            "there is no database %s that this user may see; check the URL, and grant SELECT on it",
            self->home);
    if (!take_rules(self, &first->live, start))
        return false;
    comparison_judge_keys(first, self);
    find_missing_names(self, &first->live, &faults);
    find_obstacles(self, &first->live, start, &faults);
    if (faults.length > 0)
        error_set(self->error, ERROR_FATAL, "%.*s", (int)faults.length - 1, buffer_text(&faults));
    buffer_free(&faults);
    take_tables(self, start);
    tell_of_tables(self, &first->live);
    return self->error->kind == ERROR_NONE;
}
