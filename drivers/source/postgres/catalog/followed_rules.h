/* The feed's column rules, each with the columns that it has caught. A column that a rule has once matched
 * keeps that rule, whatever it or its table is called later, for as long as the rule is given. It is known by
 * its number. Its later names count too, so that it stays private if it is made anew, as by a restore. */
#pragma once

#include "drivers/source/column_rules.h"

struct column_address {
    uint32_t table; /* its oid */
    uint32_t number;
};

struct later_name {
    char *schema;
    char *table;
    char *column;
};

struct followed_rule {
    struct column_rule rule;
    bool is_checked; /* against this database, so it may match nothing by now */
    struct span_set columns;
    VECTOR(struct later_name) later_names; /* which the rule itself does not match */
};

struct followed_rules {
    struct followed_rule *items;
    size_t count;
    uint64_t hash_key_mark; /* 0 unless a rule hashes */
    /* See new_columns.h. */
    struct span_set seen;               /* each table's columns, from the number 0 */
    struct span_set doubted;            /* these count as excluded, unless a rule has them */
    struct column_rules public_columns; /* from the option; not stored */
    bool is_changed;                    /* since they were stored; not stored */
};

struct column_stamp {
    uint32_t number;
    uint32_t version; /* changes with any ALTER of it */
};

/* What a table's columns were when its catalog was read. Only a feed with rules keeps it. */
struct column_stamps {
    VECTOR(struct column_stamp) columns; /* of the layout */
    uint32_t columns_ever;               /* 0 if it is not kept */
    uint64_t hash_key_mark;              /* 0 unless a column is hashed */
};

void followed_rules_code(struct codec *codec, struct followed_rules *self);
/* What is seen and doubted. */
void followed_rules_code_doubts(struct codec *codec, struct followed_rules *self);
struct followed_rules followed_rules_copy(const struct followed_rules *self);
void followed_rules_free(struct followed_rules *self);
/* With the treatments of the layout's columns. */
void column_stamps_code(struct codec *codec, struct column_stamps *self, struct layout *layout);

/* Takes the rules among these options in place of its own. One that names what an earlier one did goes on
 * with that one's columns, also if it treats them otherwise. So does a wider pattern that takes its place. */
bool followed_rules_adopt(struct followed_rules *self, const struct text_list *options,
                          uint64_t hash_key_mark, struct error *error);
/* Takes the value of public_columns, which may be NULL. */
bool followed_rules_take_public(struct followed_rules *self, const char *names, struct error *error);
/* For another database, in which the numbers mean nothing. */
void followed_rules_forget_numbers(struct followed_rules *self);
/* Forgets the columns of all tables but these, which are spans of columns_of_table. */
void followed_rules_keep_tables(struct followed_rules *self, const struct span_set *tables);
struct span columns_of_table(uint32_t oid);

/* A table's name without a schema or a * is looked for along the search path. */
struct rule_subject {
    const struct text_list *search_path;
    const char *schema;
    const char *table;
};

/* These two go by names alone: the rule's own, and the later ones. */
bool followed_rule_names_table(const struct followed_rule *self, struct rule_subject subject);
bool followed_rule_names_column(const struct followed_rule *self, struct rule_subject subject,
                                const char *column);
/* By its name, also in a table that the rule has followed through a renaming. */
bool followed_rule_matches(const struct followed_rule *self, struct rule_subject subject, uint32_t oid,
                           const char *column);
bool followed_rule_has_column(const struct followed_rule *self, struct column_address column);
bool followed_rule_has_table(const struct followed_rule *self, uint32_t oid);

bool followed_rules_have_table(const struct followed_rules *self, uint32_t oid);
/* The strictest that it has. */
enum treatment followed_rules_treatment(const struct followed_rules *self, struct column_address column);
/* These two return whether that is news. */
bool followed_rules_catch(struct followed_rules *self, struct followed_rule *rule,
                          struct column_address column);
bool followed_rules_pass_on(struct followed_rules *self, struct column_address from,
                            struct column_address to);

bool followed_rules_have_seen(const struct followed_rules *self, struct column_address column);
/* That column, and all before it. */
void followed_rules_see(struct followed_rules *self, struct column_address last);
bool followed_rules_call_public(const struct followed_rules *self, struct rule_subject subject,
                                const char *column);
/* It is doubted, and no rule has it. */
bool followed_rules_are_in_doubt(const struct followed_rules *self, struct column_address column);
/* Returns whether that is news. */
bool followed_rules_doubt(struct followed_rules *self, struct column_address column);
void followed_rules_settle(struct followed_rules *self, struct column_address column);
