#include "drivers/source/postgres/session/publisher.h"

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
                                 .takes_all = settings->tables.count == 0,
                                 .excluded = settings->excluded.count};
}

void publisher_free(struct publisher *self)
{
    selection_free(&self->selection);
}

bool publisher_select(struct publisher *self, struct live_catalog *live)
{
    return live_catalog_read_now(live, self->database, self->request) &&
           selection_resolve(&self->selection, self->database, self->start, self->stored, live,
                             !self->request.publication_is_own);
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
    return table != NULL && table->standing == TABLE_ACTIVE && table->oid == live_table->table.oid &&
                   live_table->is_candidate
               ? table
               : NULL;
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
        buffer_printf(&findings->text, "%zu more tables have findings; they are shown once these are mended",
                      findings->left_out);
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

bool publisher_admit(struct publisher *self, const struct live_catalog *live, bool strictly,
                     struct text_list *to_publish)
{
    struct findings errors = {0};
    struct findings warnings = {0};
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = active_twin(self, live_table);
        bool is_flowing = table != NULL && table->membership != 0;
        if (table == NULL && !selection_wants(&self->selection, live_table))
            continue;
        if ((is_flowing ? live_table->obstacles & OBSTACLE_STREAM : live_table->obstacles) != 0) {
            bool is_required = strictly || table != NULL || self->selection.included.count > 0;
            add_findings(is_required ? &errors : &warnings, live_table,
                         is_required ? "" : "left out of the feed: ");
        } else if (to_publish != NULL && live_table->table.membership == 0) {
            text_list_add(to_publish, live_table->table.sql_name);
        }
    }
    if (errors.text.length > 0)
        error_set(self->database->error, ERROR_FATAL, "%s", finish_findings(&errors));
    else
        warn_now_and_then(self, finish_findings(&warnings));
    buffer_free(&errors.text);
    buffer_free(&warnings.text);
    return !database_failed(self->database);
}

bool publisher_is_intact(struct publisher *self, const struct live_catalog *live)
{
    struct error *gap = self->database->error;
    const char *name = self->request.publication;
    const char *stored = self->stored->publication;
    if (strcmp(stored, self->request.publication_is_own ? "" : name) != 0)
        return error_set(gap, history_mismatch_kind(self->start),
                         "the feed began with %s%s; keep to that, or " RESCAN_REMEDY,
                         stored[0] != '\0' ? "--with publication=" : "a publication of its own", stored);
    if (live->publication_version != self->stored->publication_version)
        return error_set(gap, ERROR_GAP, "the publication %s was %s, so changes may be lost; " RESCAN_REMEDY,
                         name, live->publication_version == 0 ? "dropped" : "edited");
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = active_twin(self, live_table);
        if (table != NULL && table->membership != 0 && table->membership != live_table->table.membership)
            return error_set(gap, ERROR_GAP,
                             "the publication %s was edited: table %s was taken out of it, so changes may be "
                             "lost; " RESCAN_REMEDY,
                             name, table->sql_name);
    }
    return true;
}

bool publisher_create(struct publisher *self, bool strictly)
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
            publisher_admit(self, &live, strictly, &names))
            publication_alter(self->database, "ADD", &names, &complete);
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
        if (table->standing == TABLE_ACTIVE && !selection_covers(&self->selection, table)) {
            table->standing = TABLE_RETIRED;
            table_forget_scan(table);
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
        if (table != NULL && table->membership != 0 && (live_table->obstacles & OBSTACLE_UPDATES) != 0) {
            table->membership = 0;
            found = true;
        }
    }
    return found;
}

bool publisher_unpublish(struct publisher *self, const struct live_catalog *live,
                         const struct relations *relations, bool *complete)
{
    struct text_list names = {0};
    VECTOR_EACH (live_table, live->tables) {
        bool is_wanted = relations == NULL || relations_table(relations, live_table->table.oid) != NULL ||
                         (selection_wants(&self->selection, live_table) && live_table->is_candidate);
        if (live_table->is_listed && (!is_wanted || (live_table->obstacles & OBSTACLE_UPDATES) != 0))
            text_list_add(&names, live_table->table.sql_name);
    }
    publication_alter(self->database, "DROP", &names, complete);
    text_list_free(&names);
    return !database_failed(self->database);
}
