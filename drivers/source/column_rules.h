/* --exclude-column and --hash-column: the columns whose values may not leave the relay.
 *
 * The rules travel among a source's options, as exclude-column=NAME and hash-column=NAME. A relay refuses an
 * option that it does not know, so one that is too old to apply them sends nothing. A driver gives each
 * column of its layouts a treatment, and the relay carries that out. */
#pragma once

#include "frontier/base/error.h"
#include "frontier/schema/layout.h"
#include "frontier/schema/name_pattern.h"

#define OLD_FILES_NOTE "files that are already published keep what they had"
/* It follows a table's name. */
#define CHANGED_RULES_WORDS                                                                      \
    " has other column rules or another hash key now, so it starts again with a truncate and a " \
    "scan; " OLD_FILES_NOTE

struct column_rule {
    enum treatment treatment;
    char *written; /* [SCHEMA.]TABLE.COLUMN */
    struct name_pattern name;
};

struct column_rules {
    struct column_rule *items;
    size_t count;
};

/* Without the dashes. */
const char *column_rule_flag(enum treatment treatment);
/* Free it either way. */
bool column_rule_parse(struct column_rule *self, enum treatment treatment, const char *written,
                       struct error *error);
void column_rule_free(struct column_rule *self);
bool column_rule_matches_table(const struct column_rule *self, const char *schema, const char *table);
bool column_rule_matches_column(const struct column_rule *self, const char *column);
/* These two go by the names alone. The second says whether it matches all that the other does. */
bool column_rule_is_namesake(const struct column_rule *self, const struct column_rule *other);
bool column_rule_covers(const struct column_rule *self, const struct column_rule *other);
/* For one that matches nothing. `place` completes "no column of". Returns false. */
bool column_rule_refuse_unmatched(const struct column_rule *self, const char *place, struct error *error);

/* Checks these names, and adds them to a source's options. */
bool column_rules_assign(struct text_list *options, enum treatment treatment, const struct text_list *names,
                         struct error *error);
/* TREATMENT_PLAIN for an option that is no rule. */
enum treatment column_rule_treatment_of(const char *option);
bool column_rules_have(const struct text_list *options, enum treatment treatment);
bool column_rules_exist(const struct text_list *options);
/* Free them either way. */
bool column_rules_read(struct column_rules *self, const struct text_list *options, struct error *error);
bool column_rules_have_namesake(const struct column_rules *self, const struct column_rule *other);
bool column_rules_cover(const struct column_rules *self, const struct column_rule *other);
void column_rules_free(struct column_rules *self);

/* Fails if the layout's key has an excluded column. */
bool column_rules_check_key(const struct layout *layout, const char *table, struct error *error);
/* For a source whose tables and columns never change. Gives all its layouts their treatments, and refuses a
 * rule that matches nothing. */
bool column_rules_apply(const struct text_list *options, struct layout *layouts, size_t count,
                        struct error *error);
/* It differs if the layouts' rows would, and is 0 if all are plain. */
uint64_t column_rules_digest(const struct layout *layouts, size_t count, uint64_t hash_key_mark);
