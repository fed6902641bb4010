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
    uint64_t warnings_hash;  /* of the tables that are left out */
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
/* Sorts the wanted tables that are not in the feed yet: an error for each that has to be and cannot, a
 * warning for the others that cannot, and the names of those to publish. */
bool publisher_admit(struct publisher *self, const struct live_catalog *live, bool strictly,
                     struct text_list *to_publish);

/* Makes the feed's own publication, if it has one, with all its tables. It waits for their locks. */
bool publisher_create(struct publisher *self, bool strictly);
/* A table that is no longer asked for stops at once, not when the log catches up. Returns whether any did. */
bool publisher_retire_tables(struct publisher *self);
/* A table that lost its key must leave the publication, or the application's UPDATEs fail. The gap that this
 * makes is stored first. Returns whether there is such a gap to store. */
bool publisher_note_lapsed(struct publisher *self, const struct live_catalog *live);
/* Takes out the tables that harm the application, and those that are neither wanted nor in `relations`: a
 * table stays until its end is stored, since it may yet get its name back, and would then have a gap. With
 * no `relations` only the first go. One that is locked clears `*complete`. */
bool publisher_unpublish(struct publisher *self, const struct live_catalog *live,
                         const struct relations *relations, bool *complete);
