/* Which tables --table and --exclude ask for. A name without a database is in the URL's. Case does not count,
 * since a pattern has lost that of its unquoted parts. */
#pragma once

#include "drivers/source/mysql/sql/names.h"
#include "drivers/source/source.h"
#include "frontier/schema/name_pattern.h"

struct chosen_name {
    const char *written;
    struct name_pattern pattern; /* with its database, and in lower case */
};

struct chosen_names {
    VECTOR(struct chosen_name) all;
    VECTOR(struct name_pattern) patterns; /* borrowed from those */
    struct text_list exact;               /* sorted; see chosen_key */
};

struct table_choice {
    const char *home;
    struct chosen_names taken;
    struct chosen_names excluded;
};

/* It borrows both. Free it either way. */
bool table_choice_init(struct table_choice *self, const char *home, const struct source_settings *settings,
                       struct error *error);
void table_choice_free(struct table_choice *self);

bool table_choice_takes(const struct table_choice *self, struct table_name table);
/* --table has its very name. */
bool table_choice_names(const struct table_choice *self, struct table_name table);
bool table_choice_reaches(const struct table_choice *self, const char *database);
/* It is asked for, and left out as a maintenance tool's. */
bool table_choice_passes_over(const struct table_choice *self, struct table_name table);

/* Gives a pattern of up to `parts` parts the first if it lacks that, and puts it in lower case. */
void name_pattern_settle(struct name_pattern *self, size_t parts, const char *database);
/* For a settled pattern. */
bool name_part_matches_folded(const struct name_part *part, const char *name);
/* Equal for names that differ only in case. To be freed. */
char *chosen_key(struct table_name table);

bool is_work_table(const char *name);
bool is_system_database(const char *name);
/* To be freed. */
char *topic_of_mysql_table(struct table_name table, const char *home);
