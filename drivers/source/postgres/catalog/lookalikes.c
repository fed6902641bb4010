#include "drivers/source/postgres/catalog/lookalikes.h"

#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/connection/server.h"
#include "frontier/base/utf8.h"

#define KEY_SHOWN_MAX 200
#define LOGGED_KEYS_MIN (1 << 20)
#define VIEW_WAITS_MAX 500
#define BYTEA_OID 17
#define DATE_OID 1082
#define UUID_OID 2950

/* What the server converts from two codes of EUC_JP: those of JIS, and NEC's or IBM's. */
#define DOUBLED_IN_EUC_JP "№℡ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩ√∠∩∪∫∵≒≡⊥㈱"
#define DOUBLED_LENGTH 3
#define ROUND_TRIP_SQL "convert_from(convert_to(key, 'UTF8'), 'UTF8')"

enum encoding {
    ENCODING_EXACT,
    ENCODING_SQL_ASCII,
    ENCODING_EUC_JP,
    ENCODING_EUC_TW, /* each character of its first plane has a second, long code, which the log cannot show
                      */
};

enum trait {
    TRAIT_BENT = 1,   /* the feed shows it otherwise than the database holds it */
    TRAIT_TARGET = 2, /* a bent key could be shown with a part of it */
    TRAITS_OF_PAIR = 3,
    TRAIT_DOUBLED = 4, /* it may be bent, and only the server knows */
    TRAIT_HIDDEN =
        8, /* the same, but of so many keys that asking would mean reading the table all the time */
};

struct reading {
    struct key_hashes hashes;
    unsigned traits;
};

struct count {
    struct key_set *key_set;
    struct database *database;
    PGconn *connection;
    const struct table *table;
    struct buffer pair; /* the key that two rows share in the feed */
};

static enum encoding encoding_of(const struct database *database)
{
    const char *name = PQparameterStatus(database->catalog, "server_encoding");
    return name == NULL                     ? ENCODING_EXACT
           : strcmp(name, "SQL_ASCII") == 0 ? ENCODING_SQL_ASCII
           : strcmp(name, "EUC_JP") == 0    ? ENCODING_EUC_JP
           : strcmp(name, "EUC_TW") == 0    ? ENCODING_EUC_TW
                                            : ENCODING_EXACT;
}

static bool may_have_bounds(const struct column *column)
{
    char kind = column->shape[0];
    return kind == SHAPE_ARRAY || kind == SHAPE_COMPOSITE || kind == SHAPE_EITHER;
}

static bool may_have_text(const struct column *column)
{
    char kind = column->shape[0];
    return kind != SHAPE_NUMBER && kind != SHAPE_BOOLEAN && kind != SHAPE_TIMESTAMP &&
           kind != SHAPE_TIMESTAMPTZ && column->source_type != BYTEA_OID && column->source_type != DATE_OID &&
           column->source_type != UUID_OID;
}

static bool key_has(const struct layout *layout, bool (*test)(const struct column *))
{
    VECTOR_EACH (index, layout->key)
        if (test(&layout->columns.items[*index]))
            return true;
    return false;
}

bool lookalikes_are_possible(const struct database *database, const struct layout *layout)
{
    return key_has(layout, may_have_bounds) ||
           (encoding_of(database) != ENCODING_EXACT && key_has(layout, may_have_text));
}

/* The length of an array's bounds at `at`, such as [0:1][2:3]= before a brace, or 0. */
static size_t bounds_length(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *past = at;
    while (*at == '[' && past < end && *past != '\0' && strchr("[]:-0123456789", *past) != NULL)
        past++;
    return past > at && end - past >= 2 && memcmp(past, "={", 2) == 0 ? (size_t)(past - at) + 1 : 0;
}

/* Appends a value as the feed shows it, and returns its traits. */
static unsigned show(struct slice text, enum encoding encoding, bool has_bounds, struct buffer *shown)
{
    unsigned traits = has_bounds ? TRAIT_TARGET : 0;
    const uint8_t *end = text.data + text.length;
    size_t length = 0;
    for (const uint8_t *at = text.data; at < end; at += length) {
        if (has_bounds && (length = bounds_length(at, end)) > 0) {
            traits |= TRAIT_BENT;
        } else if ((length = *at < 0x80 ? 1 : utf8_sequence_length(at, end)) == 0) {
            traits |= TRAIT_BENT;
            buffer_append(shown, (uint8_t[]){0xc0 | *at >> 6, 0x80 | (*at & 0x3f)}, 2);
            length = 1;
        } else {
            if (encoding == ENCODING_SQL_ASCII && (*at == 0xc2 || *at == 0xc3))
                traits |= TRAIT_TARGET;
            if (encoding == ENCODING_EUC_JP && length == DOUBLED_LENGTH &&
                memmem(DOUBLED_IN_EUC_JP, sizeof DOUBLED_IN_EUC_JP, at, length) != NULL)
                traits |= TRAIT_DOUBLED;
            if (encoding == ENCODING_EUC_TW && length > 1)
                traits |= TRAIT_HIDDEN;
            buffer_append(shown, at, length);
        }
    }
    return traits;
}

static void read_part(struct reading *reading, struct slice text, const struct column *column,
                      enum encoding encoding, struct buffer *shown)
{
    size_t start = shown->length;
    reading->traits |= show(text, encoding, may_have_bounds(column), shown);
    buffer_append_text(shown, ", ");
    reading->hashes.shown = bytes_hash(shown->data + start, shown->length - start, reading->hashes.shown) | 1;
    reading->hashes.held = bytes_hash(text.data, text.length, reading->hashes.held);
}

bool lookalike_names(const char *a, const char *b)
{
    struct buffer shown[2] = {{0}, {0}};
    show(slice_of(a, strlen(a)), ENCODING_SQL_ASCII, false, &shown[0]);
    show(slice_of(b, strlen(b)), ENCODING_SQL_ASCII, false, &shown[1]);
    bool are_alike = slice_equal(buffer_slice(&shown[0]), buffer_slice(&shown[1]));
    buffer_free(&shown[0]);
    buffer_free(&shown[1]);
    return are_alike;
}

void key_set_free(struct key_set *self)
{
    free(self->slots);
    VECTOR_FREE(self->running);
    *self = (struct key_set){0};
}

static struct key_hashes *slot_of(const struct key_set *self, uint64_t shown)
{
    size_t index = (shown >> 1) % self->capacity;
    while (self->slots[index].shown != 0 && self->slots[index].shown != shown)
        index = (index + 1) % self->capacity;
    return &self->slots[index];
}

/* The slot that has this key, or the free one where it belongs. */
static struct key_hashes *key_set_place(struct key_set *self, uint64_t shown)
{
    if (4 * self->count >= 3 * self->capacity) {
        struct key_set old = *self;
        self->capacity = GREATER(2 * old.capacity, 64);
        self->slots = memory_zeroed(self->capacity, sizeof *self->slots);
        for (size_t index = 0; index < old.capacity; index++)
            if (old.slots[index].shown != 0)
                *slot_of(self, old.slots[index].shown) = old.slots[index];
        free(old.slots);
    }
    return slot_of(self, shown);
}

static bool allows_pair(unsigned traits)
{
    return (traits & TRAITS_OF_PAIR) == TRAITS_OF_PAIR;
}

static void count_row(struct count *self, const PGresult *rows, int row, bool keeps_keys,
                      struct buffer *shown)
{
    const struct layout *layout = &self->table->layout;
    struct key_set *key_set = self->key_set;
    enum encoding encoding = encoding_of(self->database);
    struct reading reading = {0};
    shown->length = 0;
    for (int part = 0; part < PQnfields(rows); part++)
        read_part(&reading, slice_of(PQgetvalue(rows, row, part), (size_t)PQgetlength(rows, row, part)),
                  &layout->columns.items[layout->key.items[part]], encoding, shown);
    key_set->traits |=
        encoding == ENCODING_EUC_JP || encoding == ENCODING_EUC_TW ? TRAITS_OF_PAIR : reading.traits;
    if (!keeps_keys)
        return;
    struct key_hashes *slot = key_set_place(key_set, reading.hashes.shown);
    if (slot->shown != 0)
        buffer_assign(&self->pair, slice_of(shown->data, shown->length - strlen(", ")));
    key_set->count += slot->shown == 0;
    *slot = reading.hashes;
}

/* SQL for the keys that may be bent, or with `and_targets` for all that may be half of a pair. */
static char *filter_of(const struct count *self, const char *columns, bool and_targets)
{
    enum encoding encoding = encoding_of(self->database);
    bool has_bounds = key_has(&self->table->layout, may_have_bounds);
    if (has_bounds && and_targets)
        return text_copy("true");
    const char *test = encoding == ENCODING_EXACT    ? "false"
                       : encoding == ENCODING_EUC_JP ? ROUND_TRIP_SQL " ~ '[" DOUBLED_IN_EUC_JP "]'"
                       : encoding == ENCODING_EUC_TW && !and_targets ? ROUND_TRIP_SQL " <> key"
                                                                     : "key ~ '[^\\x01-\\x7f]'";
    return text_format("(SELECT %s%s FROM (SELECT concat(%s) COLLATE \"C\") whole(key))", test,
                       has_bounds ? " OR strpos(key, ']={') > 0" : "", columns);
}

static void count_rows(struct count *self, bool keeps_keys)
{
    const struct table *table = self->table;
    struct buffer columns = {0};
    struct buffer shown = {0};
    VECTOR_EACH (index, table->layout.key) {
        char *name = sql_identifier(table->layout.columns.items[*index].name);
        buffer_printf(&columns, "%s%s", columns.length > 0 ? ", " : "", name);
        free(name);
    }
    char *filter = filter_of(self, buffer_text(&columns), keeps_keys);
    char *published = restriction_filter_sql(self->database, self->connection, table);
    bool has_more = database_execute(self->database, self->connection,
                                     "DECLARE keys CURSOR FOR SELECT %s FROM %s%s WHERE %s AND %s",
                                     buffer_text(&columns), table->is_partitioned ? "" : "ONLY ",
                                     table->sql_name, published != NULL ? published : "true", filter);
    free(published);
    while (has_more) {
        PGresult *rows = database_query(self->database, self->connection, "FETCH 10000 FROM keys");
        for (int row = 0; row < PQntuples(rows); row++)
            count_row(self, rows, row, keeps_keys, &shown);
        has_more = PQntuples(rows) > 0 &&
                   (keeps_keys ? self->pair.length == 0 : !allows_pair(self->key_set->traits));
        PQclear(rows);
    }
    database_execute(self->database, self->connection, "CLOSE keys");
    free(filter);
    buffer_free(&columns);
    buffer_free(&shown);
}

/* Most tables have keys of one kind only, and then none is kept. The traits are those known beforehand. */
static void take_key_set(struct count *self, unsigned traits)
{
    struct key_set *key_set = self->key_set;
    key_set->traits = traits;
    if (!allows_pair(key_set->traits))
        count_rows(self, false);
    if (allows_pair(key_set->traits))
        count_rows(self, true);
    key_set->is_taken = true;
    key_set->count_max = 2 * key_set->count + LOGGED_KEYS_MIN;
}

char *lookalikes_find(struct database *database, PGconn *connection, const struct table *table)
{
    struct key_set key_set = {0};
    struct count count = {&key_set, database, connection, table, {0}};
    take_key_set(&count, 0);
    char *finding = NULL;
    if (count.pair.length > 0 && (layout_key_column_with(&table->layout, TREATMENT_HASHED) != NULL ||
                                  layout_key_column_with(&table->layout, TREATMENT_EXCLUDED) != NULL))
        buffer_assign(&count.pair, slice_of("private", strlen("private")));
    if (count.pair.length > 0)
        finding = text_format(
            "table %s has two keys that are both (%.*s) in the feed, since they differ only in %s; change or "
            "delete one of the rows, or leave the table out with --exclude",
            table->sql_name, (int)LESSER(count.pair.length, KEY_SHOWN_MAX), (char *)count.pair.data,
            encoding_of(database) == ENCODING_EXACT    ? "an array's bounds"
            : key_has(&table->layout, may_have_bounds) ? "an array's bounds or the encoding of a character"
                                                       : "the encoding of a character");
    buffer_free(&count.pair);
    key_set_free(&key_set);
    return finding;
}

static bool key_set_covers(const struct key_set *self, const struct logged_key *key)
{
    VECTOR_EACH (xid, self->running)
        if (*xid == key->xid)
            return false;
    return key->commit_position < self->position && (int32_t)(key->xid - self->xmax) < 0;
}

/* Leaves the catalog connection in a transaction, whose snapshot it notes. A standby does not list its
 * running transactions, so there the position is one from before the snapshot. */
static void begin_key_set(struct key_set *key_set, struct database *database)
{
    uint64_t replayed = database->is_standby ? database_log_end(database) : 0;
    PGresult *now = database_query(
        database, database->catalog,
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '5s'; "
        "SELECT %s, pg_snapshot_xmax(snapshot), running "
        "FROM pg_current_snapshot() snapshot LEFT JOIN pg_snapshot_xip(snapshot) running ON true",
        database->is_standby ? "NULL" : "pg_current_wal_insert_lsn()");
    struct key_set fresh = {.has_warned = key_set->has_warned,
                            .position = GREATER(replayed, result_lsn(now, 0, 0)),
                            .xmax = (uint32_t)result_number(now, 0, 1)};
    for (int row = 0; row < PQntuples(now) && !PQgetisnull(now, row, 2); row++)
        *VECTOR_PUSH(fresh.running) = (uint32_t)result_number(now, row, 2);
    key_set_free(key_set);
    *key_set = fresh;
    PQclear(now);
}

/* Returns whether it found a pair. A table that cannot be read as it was is suspect too, and so is one whose
 * `awaited` key, if there is one, does not come into view. */
static bool take_key_set_now(struct key_set *key_set, struct database *database, const struct table *table,
                             unsigned traits, const struct logged_key *awaited)
{
    struct count count = {key_set, database, database->catalog, table, {0}};
    begin_key_set(key_set, database);
    for (unsigned waits = 0; awaited != NULL && !key_set_covers(key_set, awaited); waits++) {
        if (!database_execute(database, database->catalog, "ROLLBACK; SELECT pg_sleep(0.01)") ||
            waits == VIEW_WAITS_MAX)
            return true;
        begin_key_set(key_set, database);
    }
    take_key_set(&count, traits);
    bool is_suspect =
        (trouble_is_own(database) && database_forgive(database, database->sqlstate)) || count.pair.length > 0;
    database_execute(database, database->catalog, "ROLLBACK");
    buffer_free(&count.pair);
    return is_suspect;
}

/* A large key that an update left alone has no traits here; the old row has it. */
static struct reading read_logged(struct logged_key key, enum encoding encoding)
{
    struct reading reading = {0};
    struct buffer shown = {0};
    bool is_whole = true;
    VECTOR_EACH (index, key.layout->key) {
        is_whole &= key.row[*index].state == VALUE_TEXT;
        read_part(&reading, value_slice(&key.row[*index]), &key.layout->columns.items[*index], encoding,
                  &shown);
    }
    buffer_free(&shown);
    return is_whole ? reading : (struct reading){0};
}

static void warn_of_hidden(struct key_set *key_set, const struct database *database,
                           const struct table *table)
{
    if (!key_set->has_warned)
        database_notice(
            database, true,
            "the log does not show which of a character's two codes in EUC_TW a key of table %s has, so two "
            "keys "
            "that differ only in that are one row in the feed; if a client writes the four-byte codes of "
            "plane 1, check with `tidemark verify --source`, or move the data to a UTF-8 database",
            table->sql_name);
    key_set->has_warned = true;
}

bool lookalikes_suspect(struct key_set *key_set, struct database *database, const struct table *table,
                        struct logged_key key)
{
    struct reading reading = read_logged(key, encoding_of(database));
    if ((reading.traits & TRAIT_HIDDEN) != 0)
        warn_of_hidden(key_set, database, table);
    reading.traits &= ~(unsigned)TRAIT_HIDDEN;
    if (reading.traits == 0)
        return false;
    /* The log shows both codes of a doubled character alike, so only a later key set can tell. */
    bool is_doubled = (reading.traits & TRAIT_DOUBLED) != 0;
    unsigned traits = key_set->traits | (is_doubled ? TRAITS_OF_PAIR : reading.traits);
    if ((!key_set->is_taken || allows_pair(traits) != allows_pair(key_set->traits) ||
         key_set->count > key_set->count_max || (is_doubled && !key_set_covers(key_set, &key))) &&
        take_key_set_now(key_set, database, table, traits, is_doubled ? &key : NULL))
        return true;
    if (!allows_pair(key_set->traits |= traits))
        return false;
    struct key_hashes *slot = key_set_place(key_set, reading.hashes.shown);
    if (slot->shown != 0)
        return slot->held != reading.hashes.held || (is_doubled && key.is_removed);
    if (!is_doubled) {
        *slot = reading.hashes;
        key_set->count++;
    }
    return false;
}
