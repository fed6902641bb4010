#include "tests/simulation/checker.h"

#include <inttypes.h>
#include <stdio.h>

#include "drivers/compression/expander.h"
#include "tests/simulation/fake_scan.h"

#define NAME_TIME_DIGITS 33
/* TS-SESSION-NODE-SINK-FILEID- */
#define NAME_TOPIC_OFFSET (NAME_TIME_DIGITS + 1 + 16 + 1 + 2 + 2 + 8 + 1)

void checker_init(struct checker *self, const struct database *databases, const struct node *staging_folder)
{
    *self = (struct checker){.staging_folder = staging_folder, .end_time = NEVER};
    for (unsigned shard = 0; shard < SHARDS_MAX; shard++)
        self->shards[shard].database = self->shards[shard].replica.database = &databases[shard];
}

void checker_free(struct checker *self)
{
    VECTOR_EACH (file, self->files)
        free(file->path);
    VECTOR_FREE(self->files);
    for (unsigned shard = 0; shard < SHARDS_MAX; shard++) {
        VECTOR_FREE(self->shards[shard].file_of_change);
        replica_free(&self->shards[shard].replica);
    }
}

static const struct node *file_of(const struct shard_history *shard, size_t change)
{
    return change < shard->file_of_change.count ? shard->file_of_change.items[change] : NULL;
}

static bool leaves_row(const struct logged_change *change)
{
    return change->kind == CHANGE_INSERT || change->kind == CHANGE_UPDATE || change->kind == CHANGE_MOVE_IN;
}

static bool concerns(const struct logged_change *change, const struct sink_row *row)
{
    if (change->table != row->table || change->kind == CHANGE_TRUNCATE)
        return false;
    return row->key < 0 ||
           (leaves_row(change) ? change->after.key : change->before.key) == (uint32_t)row->key;
}

static bool shows(const struct sink_image *image, const struct row *row)
{
    return image->present && image->row.key == row->key && image->row.version == row->version &&
           (!image->has_body || image->row.body_hash == row->body_hash);
}

static bool is_faithful(const struct sink_row *row, const struct logged_change *change)
{
    if (row->time.logical != change->logical || row->after.present != leaves_row(change) ||
        row->moved_from != (change->kind == CHANGE_MOVE_IN ? (int)change->before.key : -1) ||
        (row->has_unchanged && (!change->keeps_body || row->before.present)))
        return false;
    if (row->before.present ? !shows(&row->before, &change->before)
                            : row->key < 0 && change->before.version != 0)
        return false;
    return !row->after.present || (shows(&row->after, &change->after) && row->after.schema == change->schema);
}

/* The first change of the table that has not appeared: a truncate waits for all before it. */
static size_t first_missing(struct shard_history *shard, unsigned table)
{
    const struct database *database = shard->database;
    size_t *index = &shard->tables[table].changes_checked;
    for (; *index < database->changes.count; ++*index) {
        const struct logged_change *change = &database->changes.items[*index];
        if (change->table == table && change_is_owed(database, change) && file_of(shard, *index) == NULL)
            break;
    }
    return *index;
}

static size_t next_of_key(const struct shard_history *shard, struct key_history *key,
                          const struct sink_row *row)
{
    const struct database *database = shard->database;
    while (key->next_change < database->changes.count &&
           !(concerns(&database->changes.items[key->next_change], row) &&
             change_is_owed(database, &database->changes.items[key->next_change])))
        key->next_change++;
    return key->next_change++;
}

/* Returns what is wrong with a row from the log, or NULL. */
static const char *match_change(struct shard_history *shard, struct key_history *key, struct sink_row *row,
                                const struct node *file)
{
    const struct database *database = shard->database;
    size_t index = row->truncate ? first_missing(shard, row->table) : next_of_key(shard, key, row);
    if (index >= database->changes.count)
        return "guarantee 1: a change appears that is not owed, or appears again";
    const struct logged_change *change = &database->changes.items[index];
    if (row->truncate != (change->kind == CHANGE_TRUNCATE) || !is_faithful(row, change))
        return "guarantees 1 and 2: a change is lost, doubled, altered or out of order before";
    if (row->time.wall < database->log.items[change->position].commit_time)
        return "a change is stamped before its commit";
    if (row->moved_from >= 0 && row->has_unchanged && file_of(shard, index - 1) == NULL)
        return "a key's move, with unchanged values, comes before the old key's delete";
    while (shard->file_of_change.count <= index)
        (void)VECTOR_PUSH(shard->file_of_change);
    shard->file_of_change.items[index] = file;
    row->change = (long)index;
    world.tallies[SEEN_TRUNCATES] += row->truncate;
    world.tallies[SEEN_KEY_MOVES] += row->moved_from >= 0;
    return NULL;
}

static const char *check_order(struct table_history *table, struct key_history *key,
                               const struct sink_row *row, bool is_scanned)
{
    bool may_share_time = is_scanned && row->key < 0 && timestamp_equal(key->last, row->time);
    if (!timestamp_less(row->truncate ? table->newest : table->truncated, row->time))
        return "guarantee 2: a truncate is out of order with its table's rows";
    if (!row->truncate && !timestamp_less(key->last, row->time) && !may_share_time)
        return "guarantee 2: a key's rows are out of order, or doubled";
    if (timestamp_less(table->newest, row->time))
        table->newest = row->time;
    *(row->truncate ? &table->truncated : &key->last) = row->time;
    for (unsigned other = 0; row->truncate && other < KEYS; other++)
        table->keys[other].last_scanned.present = false;
    if (row->after.origin != ORIGIN_SCAN || row->key < 0)
        return NULL;
    bool is_repeated =
        shows(&key->last_scanned, &row->after.row) && key->last_scanned.schema == row->after.schema;
    key->last_scanned = row->after;
    return is_repeated ? "guarantee 1: a row that has not changed is scanned twice" : NULL;
}

static const char *check_history(const struct shard_history *shard, struct table_history *table,
                                 const struct sink_row *row)
{
    uint32_t version = row->after.present ? row->after.row.version : 0;
    table->newest_version = row->truncate ? 0 : GREATER(table->newest_version, version);
    table->has_undone_row &= !row->truncate;
    if (table->has_undone_row && version > shard->undone_version)
        return "guarantee 5: a restored database's new history follows its old one, with no truncate between";
    return NULL;
}

static const char *check_row(struct checker *self, struct sink_row *row, const struct node *file)
{
    if (row->shard >= self->shard_count || !self->shards[row->shard].database->joinings[row->table].joined)
        return "a row appears of a table that is not in the feed";
    struct shard_history *shard = &self->shards[row->shard];
    struct table_history *table = &shard->tables[row->table];
    struct key_history *key = &table->keys[row->key < 0 ? KEYS : row->key];
    bool is_scanned =
        row->truncate ? row->time.logical == 1 : row->after.present && row->after.origin != ORIGIN_LOG;
    if (!timestamp_less(timestamp_at(self->resolved, 0), row->time))
        return "guarantee 3: a row appears at or below a RESOLVED";
    if (!timestamp_less(timestamp_at(self->complete[row->table], 0), row->time))
        return "a row appears at or below its table's complete time";
    if (!is_scanned && row->time.wall >= self->end_time)
        return "a change appears at or after end_time";
    const char *finding = check_order(table, key, row, is_scanned);
    finding = finding != NULL ? finding : check_history(shard, table, row);
    self->newest_wall = GREATER(self->newest_wall, row->time.wall);
    if (finding == NULL && !is_scanned && !shard->database->is_inexact)
        finding = match_change(shard, key, row, file);
    *VECTOR_PUSH(shard->replica.unresolved) = *row;
    world.tallies[SEEN_ROWS]++;
    return finding;
}

static void check_name(const char *name, const struct scenario *scenario, unsigned table, long schema,
                       struct timestamp oldest)
{
    char digits[TIMESTAMP_TEXT_SIZE];
    REQUIRE(strncmp(name, timestamp_format_name(oldest, digits), NAME_TIME_DIGITS) <= 0,
            "the time in the name of %s is above one of its rows", name);
    if (schema < 0)
        return;
    struct layout layout;
    table_describe(scenario, table, (uint32_t)schema, &layout);
    REQUIRE(strtoull(strrchr(name, '-') + 1, NULL, 16) == layout_schema_id(&layout),
            "%s is named after another schema than its rows have", name);
    layout_free(&layout);
}

/* Read as its name says, whichever run has written it or published it. */
static struct buffer rows_of(const char *name, const struct node *file)
{
    bool is_compressed = strcmp(strrchr(name, '.'), compression_suffix(COMPRESSION_ZSTD)) == 0;
    FILE *input = expander_open(fmemopen(file->contents.data, file->contents.length, "r"),
                                is_compressed ? COMPRESSION_ZSTD : COMPRESSION_NONE);
    struct buffer rows = {0};
    for (size_t count; (count = fread(buffer_reserve(&rows, 4 * KIB), 1, 4 * KIB, input)) > 0;)
        rows.length += count;
    REQUIRE(!ferror(input) && rows.length > 0, "guarantee 4: %s is not whole, or not what its name says",
            name);
    fclose(input);
    return rows;
}

static void check_rows(struct checker *self, const char *name, const struct node *file)
{
    unsigned table =
        strlen(name) > NAME_TOPIC_OFFSET + 1 ? (unsigned)(name[NAME_TOPIC_OFFSET + 1] - '0') : TABLES;
    REQUIRE(table < TABLES && file->contents.length > 0, "guarantee 4: %s is empty or misnamed", name);
    struct timestamp oldest = timestamp_at(NEVER, 0);
    long schema = -1;
    struct buffer rows = rows_of(name, file);
    for (struct slice rest = buffer_slice(&rows); rest.length > 0;) {
        const uint8_t *newline = memchr(rest.data, '\n', rest.length);
        struct slice line = slice_of(rest.data, newline != NULL ? (size_t)(newline - rest.data) : 0);
        struct sink_row row;
        REQUIRE(sink_row_parse(&row, line), "guarantee 4: %s is not whole", name);
        NARRATE("    %.*s", (int)LESSER(line.length, 300), (const char *)line.data);
        row.table = table;
        const char *finding = check_row(self, &row, file);
        REQUIRE(finding == NULL, "%s: %.*s in %s", finding, (int)LESSER(line.length, 300),
                (const char *)line.data, name);
        REQUIRE(!row.after.present || schema < 0 || schema == row.after.schema, "%s mixes schemas", name);
        schema = row.after.present ? row.after.schema : schema;
        oldest = timestamp_less(row.time, oldest) ? row.time : oldest;
        rest = slice_after(rest, line.length + 1);
    }
    buffer_free(&rows);
    check_name(name, self->shards[0].database->scenario, table, schema, oldest);
}

static void check_resolved(struct checker *self, const char *name, const struct node *file)
{
    char text[64] = {0};
    char digits[TIMESTAMP_TEXT_SIZE];
    const char *prefix = "{\"resolved\":\"";
    char *rest = text;
    if (file->contents.length > 0)
        memcpy(text, file->contents.data, LESSER(file->contents.length, sizeof text - 1));
    int64_t wall = strtoll(text + strlen(prefix), &rest, 10);
    REQUIRE(strncmp(text, prefix, strlen(prefix)) == 0 && strcmp(rest, ".0000000000\"}\n") == 0 &&
                strncmp(name, timestamp_format_name(timestamp_at(wall, 0), digits), NAME_TIME_DIGITS) == 0,
            "guarantee 4: %s is not whole", name);
    self->resolved = wall;
    self->newest_wall = GREATER(self->newest_wall, wall);
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        replica_resolve(&self->shards[shard].replica, wall);
    world.tallies[SEEN_RESOLVED]++;
}

/* A power loss can undo a rename, which recovery then makes again. */
static bool was_published(const struct checker *self, const char *path, uint64_t hash)
{
    for (size_t index = self->files.count; index-- > 0;)
        if (strcmp(self->files.items[index].path, path) == 0)
            return self->files.items[index].hash == hash;
    return false;
}

void checker_on_published(struct checker *self, const char *path, const struct node *file)
{
    uint64_t hash = bytes_hash(file->contents.data, file->contents.length, 0);
    NARRATE("published %s", path);
    trace(hash);
    if (self->files.count > 0 && strcmp(path, self->files.items[self->files.count - 1].path) <= 0) {
        /* A restored sink may resolve its old rows again before it is found out. */
        REQUIRE(was_published(self, path, hash) ||
                    (self->sink_was_restored && strstr(path, ".RESOLVED") != NULL),
                "guarantee 4: %s has changed, or sorts before %s", path,
                self->files.items[self->files.count - 1].path);
        return;
    }
    *VECTOR_PUSH(self->files) = (struct published_file){text_copy(path), hash, file, false};
    const char *name = strrchr(path, '/') + 1;
    (strstr(name, ".RESOLVED") != NULL ? check_resolved : check_rows)(self, name, file);
}

void checker_on_complete(struct checker *self, const struct completeness *complete)
{
    for (unsigned table = 0; table < TABLES; table++) {
        int64_t wall = completeness_of(complete, (char[]){'t', (char)('0' + table), '\0'});
        if (wall <= GREATER(self->complete[table], self->resolved))
            continue;
        self->complete[table] = wall;
        NARRATE("t%u is complete through %" PRId64, table, wall);
        for (unsigned shard = 0; shard < self->shard_count; shard++)
            replica_require_complete(&self->shards[shard].replica, table, wall);
        world.tallies[SEEN_TABLES_AHEAD] += complete->lagging.count > 0;
    }
}

void checker_on_restored(struct checker *self, unsigned shard_number, uint32_t version)
{
    struct shard_history *shard = &self->shards[shard_number];
    const struct database *database = shard->database;
    shard->undone_version = database->states.items[database->states.count - 1].last_version;
    for (struct table_history *table = shard->tables; table < shard->tables + TABLES; table++)
        table->has_undone_row |= table->newest_version > version;
}

void checker_on_gap(struct checker *self, unsigned shard)
{
    for (struct table_history *table = self->shards[shard].tables;
         table < self->shards[shard].tables + TABLES; table++) {
        table->newest_version = 0;
        table->has_undone_row = false;
    }
}

void checker_on_clean_up(struct checker *self)
{
    VECTOR_EACH (entry, self->staging_folder->entries)
        VECTOR_EACH (file, self->files)
            file->may_be_withdrawn |= file->node == entry->node;
}

void checker_on_released(struct checker *self, unsigned shard_number)
{
    struct shard_history *shard = &self->shards[shard_number];
    const struct database *database = shard->database;
    REQUIRE(database->released <= database_head(database), "a log is released beyond its end");
    for (size_t end = database_at(database, database->released)->changes_end;
         shard->changes_released < end;) {
        const struct logged_change *change = &database->changes.items[shard->changes_released];
        const struct node *file = file_of(shard, shard->changes_released++);
        bool is_durable = file != NULL && !file->dirty && file->durable_folder != NULL &&
                          file->durable_folder != self->staging_folder;
        REQUIRE(is_durable || !change_is_owed(database, change),
                "guarantee 5: shard %u is released up to %" PRIu64 ", but transaction %u is not durable",
                shard_number, database->released, change->position);
    }
}

bool checker_is_drained(const struct checker *self)
{
    for (const struct shard_history *shard = self->shards; shard < self->shards + self->shard_count; shard++)
        if (!shard->database->joinings[0].joined || shard->database->has_told_gap ||
            shard->database->has_lost_slot ||
            shard->changes_released <
                database_at(shard->database, database_head(shard->database))->changes_end)
            return false;
    return true;
}
