/* Which columns the rules make private. A rule follows a column through renames, as it then holds for every
 * name that the column has had. */
#pragma once

#include "drivers/source/column_rules.h"
#include "drivers/source/mysql/sql/names.h"

/* With empty columns it is of a whole table. */
struct former_name {
    struct table_name table;
    char *column;
    struct table_name former_table;
    char *former_column;
};

struct privacy {
    struct text_list options; /* the rules, as among a source's options */
    uint64_t hash_key_mark;
    VECTOR(struct former_name) names;
    struct column_rules rules; /* not stored */
};

/* Takes the rules among these options in place of its own. */
bool privacy_set_rules(struct privacy *self, const struct text_list *options, struct error *error);
void privacy_code(struct codec *codec, struct privacy *self);
void privacy_free(struct privacy *self);

bool privacy_rule_names_table(const struct column_rule *rule, struct table_name table);
bool privacy_rule_holds(const struct privacy *self, const struct column_rule *rule, struct table_name table,
                        const char *column);
enum treatment privacy_treatment(const struct privacy *self, struct table_name table, const char *column);

/* These return whether they have noted a former name. */
bool privacy_follow_move(struct privacy *self, struct table_name table, const char *from,
                         struct table_name new_table, const char *to);
bool privacy_follow_column(struct privacy *self, struct table_name table, const char *from, const char *to);
bool privacy_follow_table(struct privacy *self, struct table_name from, struct table_name to);
