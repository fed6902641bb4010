/* Which tables the feed is asked for: --table and --exclude, resolved to schemas and names. */
#pragma once

#include "drivers/source/postgres/catalog/live_catalog.h"
#include "frontier/schema/name_pattern.h"

struct table_name {
    char *schema;
    char *name;
};

struct table_names {
    struct table_name *items;
    size_t count;
};

struct table_patterns {
    struct name_pattern *items;
    size_t count;
};

/* With nothing included it takes all tables, but the work tables of tools. A pattern takes a part of those.
 */
struct selection {
    struct table_names included;
    struct table_names excluded;
    struct table_patterns included_patterns;
    struct table_patterns excluded_patterns;
    const struct exclusions *followed; /* these stay out under any name, unless --table has it; or NULL */
    bool only_published;               /* "all" is then what the DBA's publication has */
};

/* A name without a schema is looked up along the role's search path: among the tables that the feed knows,
 * and then in the database. A name that is in neither is an error, unless a feed that has begun excludes it.
 */
bool selection_resolve(struct selection *selection, struct database *database,
                       const struct source_start *start, const struct stored_catalog *stored,
                       const struct live_catalog *live, bool only_published);
void selection_free(struct selection *selection);
/* Adds the topic of the table that each name would be resolved to, or "" for a pattern or no table. */
bool selection_look_up(struct database *database, const struct stored_catalog *stored,
                       const struct live_catalog *live, const struct text_list *names,
                       struct text_list *topics);

/* Brings the stored exclusions up to date, and warns of each excluded table that has another name now. */
void selection_note_exclusions(const struct selection *selection, const struct database *database,
                               struct stored_catalog *stored, const struct live_catalog *live);

/* Whether --table has its very name. */
bool selection_names(const struct selection *selection, const struct table *table);
/* Whatever kind of table it is. */
bool selection_covers(const struct selection *selection, const struct table *table);
/* A table that is asked for by name is wanted even if it cannot be captured, so that this can be said. */
bool selection_wants(const struct selection *selection, const struct live_table *live_table);
