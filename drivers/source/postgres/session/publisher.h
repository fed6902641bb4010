/* Decides which tables the feed takes, and keeps its publication to those. */
#pragma once

#include "drivers/source/postgres/catalog/selection.h"
#include "drivers/source/postgres/log/relations.h"

struct publisher {
    struct database *database;
    const struct source_start *start;
    struct stored_catalog *stored;
    struct catalog_request request;
    struct selection selection;
    struct span_set withdrawn; /* the memberships that were ended while a catalog is pending */
    struct aside_tables unfit; /* by the last catalog that was noted */
    uint64_t warnings_hash;    /* of those */
    size_t doubted_columns;    /* by that catalog too; see catalog/new_columns.h */
    bool follows_excluded;
    int64_t lock_timeout_ns;
    int64_t locked_since_ns; /* of the tries to publish that have all met a lock; 0 for none */
    int64_t next_warning_ns; /* when those are named again */
};

/* `publication` is the DBA's, or NULL. */
void publisher_init(struct publisher *self, struct database *database, const struct source_start *start,
                    struct stored_catalog *stored, const char *publication);
void publisher_free(struct publisher *self);
/* Reads the live catalog, and resolves --table and --exclude against it. */
bool publisher_select(struct publisher *self, struct live_catalog *live);

/* Whether a publication of the DBA's is there, and has every kind of change. */
bool publisher_check(struct publisher *self, const struct live_catalog *live);
/* Whether the publication still gives all changes of the feed's tables. If not, that is a gap. */
bool publisher_is_intact(struct publisher *self, const struct live_catalog *live);
/* Fails if a table is unfit that cannot be set aside: one that --table has just named, or one of an export.
 * Otherwise it gives the names of the fit ones that are not published yet. */
bool publisher_admit(struct publisher *self, const struct live_catalog *live, bool is_new,
                     struct text_list *to_publish);
/* For `feed alter`. Fails if the settings would stop the source, or cost it a table that it takes or adds. */
bool publisher_check_change(struct publisher *self, const struct live_catalog *live);
/* Remembers the unfit tables that can be set aside, and warns of them and of doubted columns now and then. */
void publisher_note_unfit(struct publisher *self, const struct live_catalog *live);
/* Those, and the ones that are mended and have not rejoined yet. */
struct aside_tables publisher_list_set_aside(const struct publisher *self);

/* Adds tables to the feed's own publication. One that is locked clears `*complete`, and in the end gets a
 * trouble. */
bool publisher_publish(struct publisher *self, const struct live_catalog *live, const struct text_list *names,
                       bool *complete);
/* Forgets the troubles of tables that are gone, or no longer asked for. Returns whether there were any. */
bool publisher_forget_troubles(struct publisher *self, const struct live_catalog *live);
/* Makes the feed's own publication, if it has one, with all its tables. It waits for their locks. */
bool publisher_create(struct publisher *self, bool is_new);
/* A table that is no longer asked for stops at once, not when the log catches up. Returns whether any did. */
bool publisher_retire_tables(struct publisher *self);
/* The log of a table that has become unfit cannot be trusted, and if it lost its key it must leave the
 * publication, or the application's UPDATEs fail. Nor does the log continue a table whose column list or
 * row filter has changed. That gap is stored first. Returns whether there is one. */
bool publisher_note_lapsed(struct publisher *self, const struct live_catalog *live);
/* A pending catalog may show a table as published that has been taken out since. If that were stored, the
 * next look would take it for someone else's edit. */
void publisher_correct_pending(const struct publisher *self, struct live_catalog *pending);
void publisher_end_pending(struct publisher *self);
/* Takes out the tables that harm the application, and those that are not in `relations`, nor about to join: a
 * table stays until its end is stored, since it may yet get its name back, and would then have a gap. With
 * no `relations` only the first go. One that is locked clears `*complete`, unless it can wait for
 * the catalog's next change. */
bool publisher_unpublish(struct publisher *self, const struct live_catalog *live,
                         const struct relations *relations, bool *complete);
/* Has the feed's own publication send generated columns if a table needs that. It then reads `live` again,
 * and the stored catalog has the publication's new version. */
bool publisher_send_generated(struct publisher *self, struct live_catalog *live);
