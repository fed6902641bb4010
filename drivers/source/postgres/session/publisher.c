#include "drivers/source/postgres/session/publisher.h"

#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/connection/options.h"
#include "drivers/source/postgres/log/history.h"
#include "drivers/source/postgres/slot/publication.h"
#include "drivers/system/clock.h"

#define FINDINGS_SHOWN_MAX (6 * KIB)
#define WARNING_INTERVAL_NS (600 * SECOND)

void publisher_init(struct publisher *self, struct database *database, const struct source_start *start,
                    struct stored_catalog *stored, const char *publication)
{
    const struct source_settings *settings = &start->settings;
    *self =
        (struct publisher){.database = database, .start = start, .stored = stored, .next_warning_ns = NEVER};
    self->request =
        (struct catalog_request){.publication = publication != NULL ? publication : database->held_name,
                                 .publication_is_own = publication == NULL,
                                 .diff = settings->diff,
                                 .keeps_types = settings->needs_layouts,
                                 .needs_bounds = settings->deletes_by_value,
                                 .takes_all = settings->tables.count == 0,
                                 .excluded = settings->excluded.count,
                                 .troubles = &stored->troubles,
                                 .rules = &stored->rules};
    struct postgres_options options = {0};
    option_fill(postgres_option_table, &settings->options, &options, &(struct error){0});
    self->lock_timeout_ns = options.lock_timeout_ns;
    self->follows_excluded = options.follow_excluded;
    postgres_options_free(&options);
}

void publisher_free(struct publisher *self)
{
    selection_free(&self->selection);
    aside_tables_free(&self->unfit);
    VECTOR_FREE(self->withdrawn);
}

bool publisher_select(struct publisher *self, struct live_catalog *live)
{
    if (!live_catalog_read_now(live, self->database, self->request) ||
        !selection_resolve(&self->selection, self->database, self->start, self->stored, live,
                           !self->request.publication_is_own))
        return false;
    self->selection.followed = self->follows_excluded ? &self->stored->exclusions : NULL;
    selection_note_exclusions(&self->selection, self->database, self->stored, live);
    return true;
}

bool publisher_check(struct publisher *self, const struct live_catalog *live)
{
    if (self->request.publication_is_own || (live->publication_version != 0 && live->publishes_all_kinds))
        return true;
    char *name = sql_identifier(self->request.publication);
    if (live->publication_version == 0)
        error_set(self->database->error, ERROR_FATAL,
                  "there is no publication %s; have it made, with the tables to take: CREATE PUBLICATION %s "
                  "FOR TABLE ... "
                  "WITH (publish_via_partition_root);",
                  name, name);
    else
        error_set(self->database->error, ERROR_FATAL,
                  "the publication %s leaves some kinds of change out; run: ALTER PUBLICATION %s SET "
                  "(publish = 'insert, "
                  "update, delete, truncate');",
                  name, name);
    free(name);
    return false;
}

static struct table *active_twin(const struct publisher *self, const struct live_table *live_table)
{
    struct table *table = stored_catalog_find(self->stored, live_table->table.schema, live_table->table.name);
    return table != NULL && table->standing == TABLE_ACTIVE && live_table_is(live_table, table) ? table
                                                                                                : NULL;
}

enum fate {
    FATE_UNWANTED,
    FATE_TAKEN,
    FATE_SET_ASIDE,
    FATE_REFUSED,
};

static enum fate fate_of(const struct publisher *self, const struct live_table *live_table, bool is_new)
{
    const struct table *known =
        stored_catalog_find(self->stored, live_table->table.schema, live_table->table.name);
    const struct table *active = active_twin(self, live_table);
    bool was_set_aside = known != NULL && table_is_set_aside(known);
    if (active == NULL && !(was_set_aside && live_table_is(live_table, known)) &&
        !selection_wants(&self->selection, live_table))
        return FATE_UNWANTED;
    if (!live_table_is_unfit(live_table, active))
        return FATE_TAKEN;
    if (is_new && (live_table->obstacles & OBSTACLE_OPTIONS) != 0)
        return FATE_REFUSED;
    bool is_newly_named = selection_names(&self->selection, &live_table->table) &&
                          (known == NULL || (known->standing == TABLE_RETIRED && !was_set_aside));
    /* An export ends before a table could rejoin it. */
    bool is_exported = self->start->settings.initial_scan == INITIAL_SCAN_ONLY && (is_new || active != NULL);
    return is_newly_named || is_exported || self->start->needs_every_table ? FATE_REFUSED : FATE_SET_ASIDE;
}

struct findings {
    struct buffer text;
    size_t left_out;
};

static void add_findings(struct findings *findings, const struct live_table *live_table, const char *prefix)
{
    if (findings->text.length > FINDINGS_SHOWN_MAX) {
        findings->left_out++;
        return;
    }
    buffer_append_text(&findings->text, prefix);
    buffer_append(&findings->text, live_table->findings.data, live_table->findings.length);
}

static const char *finish_findings(struct findings *findings)
{
    if (findings->left_out > 0)
        buffer_printf(&findings->text, "%zu more %s findings; they are shown once these are mended",
                      findings->left_out, findings->left_out == 1 ? "table has" : "tables have");
    return buffer_text(&findings->text);
}

static void warn_now_and_then(struct publisher *self, const char *text)
{
    uint64_t hash = bytes_hash(text, strlen(text), 0);
    int64_t now_ns = clock_steady_ns();
    if (text[0] != '\0' && (hash != self->warnings_hash || now_ns >= self->next_warning_ns))
        database_notice(self->database, true, "%s", text);
    if (hash != self->warnings_hash || now_ns >= self->next_warning_ns)
        self->next_warning_ns = text[0] != '\0' ? now_ns + WARNING_INTERVAL_NS : NEVER;
    self->warnings_hash = hash;
}

bool publisher_admit(struct publisher *self, const struct live_catalog *live, bool is_new,
                     struct text_list *to_publish)
{
    struct findings errors = {0};
    VECTOR_EACH (live_table, live->tables) {
        enum fate fate = fate_of(self, live_table, is_new);
        if (fate == FATE_REFUSED)
            add_findings(&errors, live_table, "");
        else if (fate == FATE_TAKEN && to_publish != NULL && live_table->table.membership == 0)
            text_list_add(to_publish, live_table->table.sql_name);
    }
    if (errors.text.length > 0)
        error_set(self->database->error, ERROR_FATAL, "%s", finish_findings(&errors));
    buffer_free(&errors.text);
    return !database_failed(self->database);
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp(((const struct aside_table *)a)->topic, ((const struct aside_table *)b)->topic);
}

static void add_doubts(struct publisher *self, const struct table *table, struct findings *warnings)
{
    VECTOR_EACH (column, table->layout.columns) {
        if (!followed_rules_are_in_doubt(&self->stored->rules,
                                         (struct column_address){table->oid, column->id}))
            continue;
        self->doubted_columns++;
        if (warnings->text.length > FINDINGS_SHOWN_MAX)
            continue;
        char *name = sql_identifier(column->name);
        buffer_printf(
            &warnings->text,
            "the column %s.%s is left out, as it may have had a private name before the feed saw it; "
            "give it a rule, or publish it by naming it in --with public_columns\n",
            table->sql_name, name);
        free(name);
    }
}

void publisher_note_unfit(struct publisher *self, const struct live_catalog *live)
{
    struct findings warnings = {0};
    aside_tables_free(&self->unfit);
    VECTOR_EACH (live_table, live->tables)
        if (fate_of(self, live_table, false) == FATE_SET_ASIDE) {
            add_findings(&warnings, live_table, "set aside, and left out of the feed: ");
            aside_tables_add(&self->unfit, live_table->table.layout.topic,
                             buffer_slice(&live_table->findings));
        }
    VECTOR_SORT(self->unfit, compare_topics);
    self->doubted_columns = 0;
    VECTOR_EACH (live_table, live->tables)
        if (self->stored->rules.doubted.count > 0 && fate_of(self, live_table, false) != FATE_UNWANTED)
            add_doubts(self, &live_table->table, &warnings);
    warn_now_and_then(self, finish_findings(&warnings));
    buffer_free(&warnings.text);
}

struct aside_tables publisher_list_set_aside(const struct publisher *self)
{
    const struct aside_tables *unfit = &self->unfit;
    struct aside_tables list = {0};
    VECTOR_EACH (table, *unfit)
        aside_tables_add(&list, table->topic, slice_of(table->reason, strlen(table->reason)));
    VECTOR_EACH (table, self->stored->tables) {
        struct aside_table wanted = {.topic = table->layout.topic};
        if (!table_is_set_aside(table) ||
            (unfit->count > 0 &&
             bsearch(&wanted, unfit->items, unfit->count, sizeof wanted, compare_topics) != NULL))
            continue;
        char *reason = text_format("table %s has no fault left, and waits for its truncate; if that lasts, "
                                   "end the transactions that are open in the database",
                                   table->sql_name);
        aside_tables_add(&list, wanted.topic, slice_of(reason, strlen(reason)));
        free(reason);
    }
    return list;
}

static bool keeps_publication(const struct publisher *self)
{
    const char *stored = self->stored->publication;
    return strcmp(stored, self->request.publication_is_own ? "" : self->request.publication) == 0 ||
           error_set(self->database->error, history_mismatch_kind(self->start),
                     "the feed began with %s%s; keep to that, or " RESCAN_REMEDY,
                     stored[0] != '\0' ? "--with publication=" : "a publication of its own", stored);
}

bool publisher_check_change(struct publisher *self, const struct live_catalog *live)
{
    const struct source_change *change = self->start->change;
    if (!publisher_check(self, live) || !publisher_admit(self, live, false, NULL) ||
        (self->start->catalog.length > 0 && !change->may_rescan && !keeps_publication(self)))
        return false;
    struct text_list added = {0};
    struct findings errors = {0};
    selection_look_up(self->database, self->stored, live, &change->added_tables, &added);
    text_list_sort(&added);
    VECTOR_EACH (live_table, live->tables)
        if (fate_of(self, live_table, false) == FATE_SET_ASIDE &&
            selection_covers(&self->selection, &live_table->table) &&
            (active_twin(self, live_table) != NULL ||
             text_list_has_sorted(&added, live_table->table.layout.topic)))
            add_findings(&errors, live_table, "");
    if (errors.text.length > 0 && !database_failed(self->database))
        error_set(self->database->error, ERROR_FATAL, "%s", finish_findings(&errors));
    buffer_free(&errors.text);
    text_list_free(&added);
    return !database_failed(self->database);
}

/* The server changes a list or a filter by taking the table out and putting it in again. That costs the table
 * a truncate and a scan, which also make good whatever was lost between the two. */
static bool is_restricted_anew(const struct publisher *self, const struct table *table,
                               const struct live_table *live_table)
{
    uint32_t membership = live_table->table.membership;
    return !self->request.publication_is_own && membership != 0 && membership != table->membership &&
           (table_is_restricted(table) || table_is_restricted(&live_table->table));
}

bool publisher_is_intact(struct publisher *self, const struct live_catalog *live)
{
    struct error *gap = self->database->error;
    const char *name = self->request.publication;
    if (!keeps_publication(self))
        return false;
    uint64_t *version = &self->stored->publication_version;
    if (live->publication_version != *version &&
        publication_has_own_edit(self->database, *version, live->publication_version))
        *version = live->publication_version;
    if (database_failed(self->database))
        return false;
    if (live->publication_version != *version)
        return error_set(gap, ERROR_GAP, "the publication %s was %s, so changes may be lost; " RESCAN_REMEDY,
                         name, live->publication_version == 0 ? "dropped" : "edited");
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = active_twin(self, live_table);
        if (table != NULL && table->membership != 0 && table->membership != live_table->table.membership &&
            !is_restricted_anew(self, table, live_table))
            return error_set(gap, ERROR_GAP,
                             "the publication %s was edited: table %s was taken out of it, so changes may be "
                             "lost; " RESCAN_REMEDY,
                             name, table->sql_name);
    }
    return true;
}

bool publisher_send_generated(struct publisher *self, struct live_catalog *live)
{
    bool is_needed = false;
    VECTOR_EACH (live_table, live->tables)
        is_needed |= live_table->needs_generated && (live_table->obstacles & OBSTACLE_STREAM) == 0 &&
                     selection_wants(&self->selection, live_table);
    if (!is_needed || live->publishes_generated || !self->request.publication_is_own)
        return true;
    live_catalog_free(live);
    publication_send_generated(self->database);
    if (!live_catalog_read_now(live, self->database, self->request))
        return false;
    self->stored->publication_version = live->publication_version;
    return true;
}

bool publisher_publish(struct publisher *self, const struct live_catalog *live, const struct text_list *names,
                       bool *complete)
{
    int64_t began_ns = self->locked_since_ns != 0 ? self->locked_since_ns : clock_steady_ns();
    publication_alter(self->database, "ADD", names, complete);
    self->locked_since_ns = *complete ? 0 : began_ns;
    /* A table that is named, or is to be exported, would be refused for it. */
    if (*complete || clock_steady_ns() - began_ns < self->lock_timeout_ns ||
        self->start->settings.initial_scan == INITIAL_SCAN_ONLY)
        return !database_failed(self->database);
    self->locked_since_ns = 0;
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = &live_table->table;
        if (text_list_has(names, table->sql_name) && !selection_names(&self->selection, table) &&
            trouble_is_locked(self->database, table->oid))
            troubles_add(&self->stored->troubles,
                         (struct trouble){table->oid, trouble_of_lock(table->sql_name), true});
    }
    return !database_failed(self->database);
}

bool publisher_forget_troubles(struct publisher *self, const struct live_catalog *live)
{
    struct troubles *troubles = &self->stored->troubles;
    size_t count = troubles->count;
    for (size_t index = count; index-- > 0;) {
        bool is_wanted = false;
        VECTOR_EACH (live_table, live->tables)
            is_wanted |= live_table->table.oid == troubles->items[index].oid && live_table->is_candidate &&
                         fate_of(self, live_table, false) != FATE_UNWANTED;
        if (!is_wanted)
            troubles_remove(troubles, troubles->items[index].oid);
    }
    return troubles->count < count;
}

bool publisher_create(struct publisher *self, bool is_new)
{
    if (!self->request.publication_is_own)
        return true;
    bool complete = false;
    publication_create(self->database);
    publication_record_sink(self->database, self->start->sink);
    while (!complete && !database_failed(self->database)) {
        struct live_catalog live;
        struct text_list names = {0};
        complete = true;
        if (live_catalog_read_now(&live, self->database, self->request) &&
            publisher_send_generated(self, &live) && publisher_admit(self, &live, is_new, &names))
            publisher_publish(self, &live, &names, &complete);
        if (!complete)
            database_notice(self->database, true, "waiting for a lock on a table, to publish it");
        text_list_free(&names);
        live_catalog_free(&live);
    }
    return !database_failed(self->database);
}

bool publisher_retire_tables(struct publisher *self)
{
    bool found = false;
    VECTOR_EACH (table, self->stored->tables)
        if ((table->standing == TABLE_ACTIVE || table_is_set_aside(table)) &&
            !selection_covers(&self->selection, table)) {
            table_retire(table, false);
            found = true;
            database_notice(self->database, false, "table %s leaves the feed; its files stay as they are",
                            table->sql_name);
        }
    return found;
}

bool publisher_note_lapsed(struct publisher *self, const struct live_catalog *live)
{
    bool found = false;
    VECTOR_EACH (live_table, live->tables) {
        struct table *table = active_twin(self, live_table);
        if (table == NULL || table->membership == 0)
            continue;
        bool is_other = is_restricted_anew(self, table, live_table);
        if (is_other) {
            table->lacks_rows |= table_owes_rows(table); /* so that its scan sends no more */
            database_notice(self->database, true,
                            "table %s is published with another column list or row filter, so it gets a "
                            "truncate and a scan; older files keep what they have",
                            table->sql_name);
        }
        if (is_other || (live_table->obstacles & OBSTACLE_STREAM) != 0) {
            table->membership = 0;
            found = true;
        }
    }
    return found;
}

static struct span membership_of(const struct live_table *live_table)
{
    return span_of(live_table->table.membership, (uint64_t)live_table->table.membership + 1);
}

void publisher_correct_pending(const struct publisher *self, struct live_catalog *pending)
{
    VECTOR_EACH (live_table, pending->tables)
        if (span_set_covers(&self->withdrawn, membership_of(live_table)))
            live_table->table.membership = 0;
}

void publisher_end_pending(struct publisher *self)
{
    VECTOR_FREE(self->withdrawn);
}

bool publisher_unpublish(struct publisher *self, const struct live_catalog *live,
                         const struct relations *relations, bool *complete)
{
    struct text_list names = {0};
    VECTOR_EACH (live_table, live->tables) {
        bool is_wanted = relations == NULL || relations_table(relations, live_table->table.oid) != NULL ||
                         (selection_wants(&self->selection, live_table) && live_table->is_candidate &&
                          live_table->obstacles == 0);
        bool is_harmless = (live_table->obstacles & OBSTACLE_UPDATES) == 0;
        if (!live_table->is_listed ||
            (is_harmless && (is_wanted || trouble_is_locked(self->database, live_table->table.oid))))
            continue;
        text_list_add(&names, live_table->table.sql_name);
        if (relations == NULL)
            span_set_add(&self->withdrawn, membership_of(live_table));
    }
    publication_alter(self->database, "DROP", &names, complete);
    text_list_free(&names);
    return !database_failed(self->database);
}
