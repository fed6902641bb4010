#include "drivers/source/mysql/changes/changes.h"

#include "drivers/source/mysql/catalog/debts.h"
#include "drivers/source/mysql/catalog/migration.h"
#include "frontier/schema/row.h"

#define EVENTS_BEFORE_YIELD 1024

static bool has_failed(const struct changes *self)
{
    return self->catalog->error->kind != ERROR_NONE;
}

static struct logged_table *logged_table_of(struct changes *self, struct mysql_table *table)
{
    uint32_t id = table->layout.table;
    while (UNLIKELY(id >= self->tables.count))
        (void)VECTOR_PUSH(self->tables);
    if (UNLIKELY(self->tables.items[id] == NULL))
        (self->tables.items[id] = NEW(struct logged_table))->table = table;
    return self->tables.items[id];
}

static void take_map(struct changes *self, const struct binlog_map *map)
{
    struct mysql_table *table = mysql_catalog_find_logged(self->catalog, map->database, map->table);
    bool matters = table != NULL && (table->standing == STANDING_TAKEN || table->dependents.count > 0);
    struct logged_table *logged = matters ? logged_table_of(self, table) : NULL;
    if (logged != NULL && UNLIKELY(!logged_table_fits(logged, map->description)))
        logged_table_update(logged, map->description, self->catalog, self->charsets,
                            self->log->client->is_mariadb);
    if (UNLIKELY(self->map_count == self->maps.count))
        (void)VECTOR_PUSH(self->maps);
    self->maps.items[self->map_count++] = (struct mapped_table){map->table_id, logged};
}

static void take_rows_of(struct changes *self, struct logged_table *logged, const struct binlog_rows *rows)
{
    struct mysql_table *table = logged->table;
    if (UNLIKELY(table->dependents.count > 0))
        logged_table_watch(logged, *rows, self->catalog);
    if (table->standing != STANDING_TAKEN)
        return;
    logged->last_position = self->log->place.position;
    if (UNLIKELY(logged->decoder == NULL)) {
        debts_spoil(self->catalog, table, "has changes that were logged without the names of its columns",
                    "keep binlog_row_metadata at FULL");
    } else if (UNLIKELY(rows->lacks_columns)) {
        debts_spoil(self->catalog, table, "has changes that were logged without all their columns",
                    "let no session change binlog_row_image from FULL");
    } else {
        self->rows = *rows;
        self->rows_table = logged;
    }
}

static void take_rows(struct changes *self, const struct binlog_rows *rows)
{
    if (UNLIKELY(self->catalog->has_unknown_causes) && rows->hides_cascades)
        migration_take_hidden_cascade(self->catalog);
    size_t index = self->map_count;
    while (index > 0 && self->maps.items[index - 1].table_id != rows->table_id)
        index--;
    if (UNLIKELY(index == 0 && rows->images.length > 0))
        error_set(self->catalog->error, ERROR_UNREADABLE,
                  "the transaction %s has rows without their table map; " RESCAN_REMEDY,
                  gtid_format(&self->log->head.gtid, (char[GTID_TEXT_SIZE]){0}));
    else if (index > 0 && self->maps.items[index - 1].logged != NULL)
        take_rows_of(self, self->maps.items[index - 1].logged, rows);
    if (rows->ends_statement)
        self->map_count = 0;
}

static inline const uint8_t *after_value(const uint8_t *value)
{
    return *value == VALUE_TEXT ? value + 5 + load_be32(value + 1) : value + 1;
}

/* The old row has only its key, whose columns are never null. */
static bool has_same_key(const struct changes *self, const struct logged_table *logged)
{
    const uint8_t *old_value = self->old_row.data + 2;
    const uint8_t *new_value = self->new_row.data + 2;
    for (size_t place = 0; place < logged->key_end; place++) {
        const uint8_t *old_end = after_value(old_value);
        const uint8_t *new_end = after_value(new_value);
        if (*old_value == VALUE_TEXT && !slice_equal(slice_of(old_value, (size_t)(old_end - old_value)),
                                                     slice_of(new_value, (size_t)(new_end - new_value))))
            return false;
        old_value = old_end;
        new_value = new_end;
    }
    return true;
}

/* A MySQL replica finds the rows of a table without a key in an order of its own. */
static void distrust_order(struct changes *self, struct logged_table *logged)
{
    if (logged->key_end == 0 && self->rows.operation != BINLOG_INSERT && self->rows.images.length > 0 &&
        transactions_are_replayed(self->log))
        debts_spoil(self->catalog, logged->table, "has no key, and was being changed at a failover",
                    "give it a primary key");
}

static inline enum source_event_kind next_row(struct changes *self, struct source_event *event)
{
    struct logged_table *logged = self->rows_table;
    if (UNLIKELY(!row_decoder_take(logged->decoder, &self->rows, &self->old_row, &self->new_row,
                                   self->catalog->error))) {
        error_set(self->catalog->error, self->catalog->error->kind, "table %s.%s: %s",
                  logged->table->name.database, logged->table->name.name, self->catalog->error->text);
        return EVENT_ERROR;
    }
    if (UNLIKELY(self->replays_other_server))
        distrust_order(self, logged);
    if (UNLIKELY(logged->table->is_muted))
        return EVENT_PASS;
    event->layout = &logged->layout;
    event->old_row = buffer_slice(&self->old_row);
    event->new_row = buffer_slice(&self->new_row);
    event->is_insert = self->rows.operation == BINLOG_INSERT;
    if (self->rows.operation == BINLOG_UPDATE && logged->key_end > 0 && !self->catalog->settings->diff &&
        has_same_key(self, logged))
        event->old_row.length = 0;
    return EVENT_CHANGE;
}

static struct effects effects_of(struct changes *self, const struct binlog_query *query)
{
    struct error *error = self->catalog->error;
    const char *name = query->client_collation != 0
                           ? charsets_name_of_collation(self->charsets, query->client_collation, error)
                           : "binary";
    const struct charset *charset =
        name != NULL ? charsets_find(self->charsets, strcmp(name, "binary") == 0 ? "utf8mb4" : name, error)
                     : NULL;
    if (charset == NULL)
        return (struct effects){0};
    struct buffer text = {0};
    char *database = text_format("%.*s", (int)query->database.length, query->database.data);
    charset_append(charset, query->text, &text);
    struct effects effects = statement_effects(buffer_slice(&text), query->sql_mode, database);
    if (self->server->folds_names)
        effects_fold_names(&effects);
    free(database);
    buffer_free(&text);
    return effects;
}

static void note_effect(struct changes *self, const struct effect *effect)
{
    if (effect->kind == EFFECT_WRITE && !self->has_warned_of_statements) {
        self->has_warned_of_statements = true;
        host_tell(
            self->catalog->host, true,
            "a session logs statements in place of rows. If one of another database changes the feed's "
            "tables through a trigger, a view or a function, that is missed; keep binlog_format at ROW");
    }
    if (self->comparison == NULL || effect->kind >= EFFECT_GRANT || effect->kind == EFFECT_TRUNCATE ||
        gtid_set_has(&self->comparison->live.shown, &self->log->head.gtid))
        return;
    comparison_note_change(self->comparison, effect->table);
    if (effect->kind == EFFECT_RENAME)
        comparison_note_change(self->comparison, effect->target);
}

static enum source_event_kind take_truncate(struct changes *self, struct table_name name,
                                            bool may_be_temporary, struct source_event *event)
{
    struct mysql_table *table = mysql_catalog_find(self->catalog, name);
    if (table == NULL || table->standing != STANDING_TAKEN)
        return EVENT_NONE;
    if (may_be_temporary)
        debts_spoil(self->catalog, table, "or a temporary one of its name was truncated",
                    "give temporary tables names of their own");
    *event = (struct source_event){.layout = &table->layout};
    return may_be_temporary || table->is_muted ? EVENT_PASS : EVENT_TRUNCATE;
}

static enum source_event_kind take_statement(struct changes *self, const struct binlog_query *query,
                                             struct source_event *event)
{
    struct effects effects = effects_of(self, query);
    enum source_event_kind kind = EVENT_NONE;
    VECTOR_EACH (effect, effects) {
        note_effect(self, effect);
        if (effect->kind == EFFECT_TRUNCATE)
            kind = take_truncate(self, effect->table, query->uses_temporary_table, event);
    }
    if (self->log->place.position >= self->catalog->applied_position)
        migration_apply(self->catalog, &effects);
    effects_free(&effects);
    return kind;
}

/* The log keeps such rows only if the transaction also changed something that cannot be rolled back. */
static void take_rollback(struct changes *self)
{
    VECTOR_EACH (logged, self->tables)
        if (*logged != NULL && (*logged)->last_position == self->log->place.position)
            debts_spoil(self->catalog, (*logged)->table, "has rows in the log that were rolled back",
                        "use no temporary or MyISAM table in a transaction that rolls back");
}

void changes_take_loss(struct changes *self)
{
    char *reason = text_format("may have changed unseen: %s", self->log->loss);
    debts_spoil_all(self->catalog, reason, "find the cause in the server's error log");
    free(reason);
}

enum source_event_kind changes_next(struct changes *self, struct source_event *event)
{
    self->has_yielded = false;
    for (unsigned events = 0; self->rows.images.length == 0; events++) {
        if (UNLIKELY(has_failed(self)))
            return EVENT_ERROR;
        if (UNLIKELY((self->has_yielded = events == EVENTS_BEFORE_YIELD)))
            return EVENT_NONE;
        enum transaction_step step = transactions_next(self->log);
        const struct binlog_event *logged = &self->log->event;
        enum source_event_kind kind = EVENT_NONE;
        if (step == STEP_END) {
            self->map_count = 0;
            return EVENT_COMMIT;
        }
        if (step == STEP_IDLE || step == STEP_FAILED)
            return step == STEP_IDLE ? EVENT_NONE : EVENT_ERROR;
        if (UNLIKELY(step == STEP_ROLLBACK))
            take_rollback(self);
        else if (UNLIKELY(step == STEP_LOSS))
            changes_take_loss(self);
        else if (logged->kind == BINLOG_TABLE_MAP)
            take_map(self, &logged->map);
        else if (logged->kind == BINLOG_ROWS)
            take_rows(self, &logged->rows);
        else if ((kind = take_statement(self, &logged->query, event)) != EVENT_NONE)
            return kind;
    }
    return next_row(self, event);
}

void changes_free(struct changes *self)
{
    VECTOR_EACH (logged, self->tables) {
        if (*logged != NULL)
            logged_table_free(*logged);
        free(*logged);
    }
    VECTOR_FREE(self->tables);
    VECTOR_FREE(self->maps);
    buffer_free(&self->old_row);
    buffer_free(&self->new_row);
}
