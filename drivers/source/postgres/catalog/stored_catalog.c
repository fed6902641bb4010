#include "drivers/source/postgres/catalog/stored_catalog.h"

#define CATALOG_TAG 0x31306770 /* "pg01" */

enum catalog_field {
    CATALOG_SLOT_NAME = 1,
    CATALOG_HISTORIES,
    CATALOG_PARTITIONS,
    CATALOG_HOME,
    CATALOG_TROUBLES,
    CATALOG_RULES,
    CATALOG_DOUBTS,
};

static void code_leaf(struct codec *codec, struct leaf *leaf)
{
    codec_u32(codec, &leaf->oid);
    codec_u32(codec, &leaf->filenode);
    codec_text(codec, &leaf->sql_name);
    codec_bool(codec, &leaf->is_born_empty);
    codec_bool(codec, &leaf->has_toast);
    codec_bool(codec, &leaf->is_scanned);
    codec_u64(codec, &leaf->first_chunk);
    codec_u64(codec, &leaf->chunks);
    codec_u64(codec, &leaf->chunk_pages);
}

void table_code(struct codec *codec, struct table *table)
{
    codec_u32(codec, &table->oid);
    CODEC_ENUM(codec, table->standing, TABLE_RETIRED);
    codec_text(codec, &table->schema);
    codec_text(codec, &table->name);
    codec_text(codec, &table->sql_name);
    codec_u32(codec, &table->layout.table);
    layout_code(codec, &table->layout);
    CODEC_EACH (codec, oid, table->type_oids)
        codec_u32(codec, oid);
    codec_bool(codec, &table->is_partitioned);
    CODEC_EACH (codec, leaf, table->leaves)
        code_leaf(codec, leaf);
    CODEC_EACH (codec, fact, table->facts)
        codec_u64(codec, fact);
    codec_u64(codec, &table->columns_version);
    codec_u32(codec, table->lacks_rows ? &(uint32_t){0} : &table->membership);
    codec_u64(codec, &table->truncate_chunk);
    codec_u32(codec, &table->scan_xmin);
    codec->failed |=
        table->type_oids.count != table->layout.columns.count || table->layout.table >= TABLES_MAX;
}

static bool has_histories(const struct stored_catalog *stored)
{
    VECTOR_EACH (table, stored->tables)
        if (table->history.names.count > 0)
            return true;
    return false;
}

static bool has_partitions(const struct stored_catalog *stored)
{
    VECTOR_EACH (table, stored->tables)
        if (table->partitions.count > 0 || table->limit.json != NULL)
            return true;
    return false;
}

static void code_partitions(struct codec *codec, struct table *table)
{
    partitions_code(codec, &table->partitions);
    scan_limit_code(codec, &table->limit);
}

/* A table keeps its treatments after the last rule has gone, until it starts again. */
static bool has_rules(const struct stored_catalog *stored)
{
    VECTOR_EACH (table, stored->tables)
        if (table->standing == TABLE_ACTIVE && layout_has_private_columns(&table->layout))
            return true;
    return stored->rules.count > 0;
}

static void code_rules(struct codec *codec, struct stored_catalog *stored)
{
    followed_rules_code(codec, &stored->rules);
    VECTOR_EACH (table, stored->tables)
        column_stamps_code(codec, &table->stamps, &table->layout);
}

/* The exclusions are the leaves of a first, ended table that has no name. An older relay drops that, while a
 * field would keep it from reading the catalog of any feed with --exclude. */
static void write_tables(struct codec *codec, struct stored_catalog *stored)
{
    struct table holder = {.standing = TABLE_ENDED};
    VECTOR_EACH (exclusion, stored->exclusions)
        *VECTOR_PUSH(holder.leaves) = (struct leaf){.oid = exclusion->oid, .sql_name = exclusion->topic};
    codec_count(codec, stored->tables.count + (holder.leaves.count > 0));
    if (holder.leaves.count > 0)
        table_code(codec, &holder);
    VECTOR_EACH (table, stored->tables)
        table_code(codec, table);
    VECTOR_FREE(holder.leaves);
}

static void read_tables(struct codec *codec, struct stored_catalog *stored)
{
    CODEC_EACH (codec, table, stored->tables)
        table_code(codec, table);
    struct table *holder = stored->tables.items;
    if (codec->failed || stored->tables.count == 0 || holder->oid != 0)
        return;
    VECTOR_EACH (leaf, holder->leaves)
        *VECTOR_PUSH(stored->exclusions) = (struct exclusion){leaf->oid, text_copy(leaf->sql_name), false};
    table_free(holder);
    VECTOR_REMOVE(stored->tables, 0);
}

void stored_catalog_code(struct codec *codec, struct stored_catalog *stored)
{
    uint32_t tag = CATALOG_TAG;
    codec_u32(codec, &tag);
    codec->failed |= tag != CATALOG_TAG;
    codec_u64(codec, &stored->system_identifier);
    codec_u32(codec, &stored->timeline);
    codec_u32(codec, &stored->database_oid);
    codec_text(codec, &stored->publication);
    codec_u64(codec, &stored->publication_version);
    codec_u64(codec, &stored->next_chunk);
    (codec->output != NULL ? write_tables : read_tables)(codec, stored);
    /* Few feeds ever have a ceiling or a field, and without them an older relay can still read the catalog.
     */
    bool has_fields = has_histories(stored) || has_partitions(stored) || stored->troubles.count > 0 ||
                      stored->slot_name != NULL || stored->home != HOME_PRIMARY || has_rules(stored);
    if (codec->output != NULL ? stored->ceiling_position != 0 || has_fields : codec->input.length > 0) {
        codec_u64(codec, &stored->ceiling_position);
        codec_i64(codec, &stored->time_ceiling);
    }
    if (codec->output != NULL ? has_fields : codec->input.length > 0) {
        CODEC_FIELD (codec, CATALOG_SLOT_NAME, stored->slot_name != NULL)
            codec_text(codec, &stored->slot_name);
        CODEC_FIELD (codec, CATALOG_HISTORIES, has_histories(stored))
            VECTOR_EACH (table, stored->tables)
                column_history_code(codec, &table->history);
        CODEC_FIELD (codec, CATALOG_PARTITIONS, has_partitions(stored))
            VECTOR_EACH (table, stored->tables)
                code_partitions(codec, table);
        CODEC_FIELD (codec, CATALOG_HOME, stored->home != HOME_PRIMARY)
            CODEC_ENUM(codec, stored->home, HOME_PROMOTED);
        CODEC_FIELD (codec, CATALOG_TROUBLES, stored->troubles.count > 0)
            troubles_code(codec, &stored->troubles);
        CODEC_FIELD (codec, CATALOG_RULES, has_rules(stored))
            code_rules(codec, stored);
        CODEC_FIELD (codec, CATALOG_DOUBTS, stored->rules.seen.count > 0)
            followed_rules_code_doubts(codec, &stored->rules);
        codec_end_fields(codec);
    }
}

bool stored_catalog_load(struct stored_catalog *stored, const struct source_start *start, struct error *error)
{
    if (start->catalog.length == 0) {
        *stored = (struct stored_catalog){.publication = text_copy(""), .next_chunk = 1};
        return true;
    }
    *stored = (struct stored_catalog){0};
    struct codec codec = codec_reader(buffer_slice(&start->catalog));
    stored_catalog_code(&codec, stored);
    return codec_finished(&codec) || error_set(error, ERROR_FATAL,
                                               "this sink was begun from a source that is not PostgreSQL; "
                                               "give that source, or use an empty folder");
}

struct table table_copy(const struct table *table)
{
    struct buffer bytes = {0};
    struct table copy = {0};
    struct codec codec = codec_writer(&bytes);
    table_code(&codec, (struct table *)table);
    code_partitions(&codec, (struct table *)table);
    column_stamps_code(&codec, (struct column_stamps *)&table->stamps, (struct layout *)&table->layout);
    codec = codec_reader(buffer_slice(&bytes));
    table_code(&codec, &copy);
    code_partitions(&codec, &copy);
    column_stamps_code(&codec, &copy.stamps, &copy.layout);
    INVARIANT(codec_finished(&codec));
    buffer_free(&bytes);
    layout_copy_types(&copy.layout, &table->layout);
    copy.history = column_history_copy(&table->history);
    copy.filter_listing = table->filter_listing;
    for (size_t index = 0; index < copy.leaves.count; index++)
        copy.leaves.items[index].access = table->leaves.items[index].access;
    return copy;
}

void table_free(struct table *table)
{
    free(table->schema);
    free(table->name);
    free(table->sql_name);
    layout_free(&table->layout);
    VECTOR_FREE(table->type_oids);
    VECTOR_EACH (leaf, table->leaves) {
        free(leaf->sql_name);
        free(leaf->rows_sql);
    }
    VECTOR_FREE(table->leaves);
    VECTOR_FREE(table->facts);
    column_history_free(&table->history);
    VECTOR_FREE(table->stamps.columns);
    partitions_free(&table->partitions);
    scan_limit_free(&table->limit);
}

void stored_catalog_free(struct stored_catalog *stored)
{
    VECTOR_EACH (table, stored->tables)
        table_free(table);
    VECTOR_FREE(stored->tables);
    troubles_free(&stored->troubles);
    followed_rules_free(&stored->rules);
    exclusions_free(&stored->exclusions);
    free(stored->publication);
    free(stored->slot_name);
    *stored = (struct stored_catalog){0};
}

int table_compare_names(const void *a, const void *b)
{
    const struct table *left = a;
    const struct table *right = b;
    int order = strcmp(left->schema, right->schema);
    return order != 0 ? order : strcmp(left->name, right->name);
}

struct table *stored_catalog_find(const struct stored_catalog *stored, const char *schema, const char *name)
{
    struct table wanted = {.schema = (char *)schema, .name = (char *)name};
    if (stored->tables.count == 0)
        return NULL;
    return bsearch(&wanted, stored->tables.items, stored->tables.count, sizeof wanted, table_compare_names);
}

const struct leaf *table_leaf(const struct table *table, uint32_t oid)
{
    if (table->leaves.count == 0)
        return NULL;
    return bsearch(&oid, table->leaves.items, table->leaves.count, sizeof(struct leaf), compare_oids);
}

bool table_owes_rows(const struct table *table)
{
    VECTOR_EACH (leaf, table->leaves)
        if (leaf->is_scanned)
            return true;
    return false;
}

static uint64_t count_undone(const struct span_set *done, struct span chunks)
{
    struct span_set undone = span_set_without(&(struct span_set){&chunks, 1}, done);
    uint64_t count = span_set_size(&undone);
    VECTOR_FREE(undone);
    return count;
}

uint64_t table_chunks_left(const struct table *table, const struct span_set *done)
{
    uint64_t left = 0;
    if (table->truncate_chunk != 0)
        left += count_undone(done, span_of(table->truncate_chunk, table->truncate_chunk + 1));
    VECTOR_EACH (leaf, table->leaves)
        left += count_undone(done, span_of(leaf->first_chunk, leaf->first_chunk + leaf->chunks));
    return left;
}

void table_outline_scan(const struct table *table, struct scan_outline *outline)
{
    VECTOR_EACH (leaf, table->leaves)
        if (leaf->chunks > 0)
            *VECTOR_PUSH(*outline) = (struct table_chunks){
                table->layout.table, span_of(leaf->first_chunk, leaf->first_chunk + leaf->chunks)};
}

void table_forget_scan(struct table *table)
{
    VECTOR_EACH (leaf, table->leaves) {
        leaf->is_scanned = false;
        leaf->first_chunk = leaf->chunks = leaf->chunk_pages = 0;
    }
    table->truncate_chunk = 0;
    scan_limit_free(&table->limit);
    table->scan_xmin = 0;
    table->owes_truncate = false;
}

/* A fact, and not a standing of its own, so that an older relay can still read the catalog. */
static uint64_t fact_of_set_aside(void)
{
    return fact_of(FACT_ROWS, "set aside", 0, slice_of("", 0));
}

void table_retire(struct table *table, bool is_set_aside)
{
    table->standing = TABLE_RETIRED;
    table_forget_scan(table);
    VECTOR_FREE(table->facts);
    partitions_free(&table->partitions);
    if (is_set_aside)
        facts_add(&table->facts, fact_of_set_aside());
}

bool table_is_set_aside(const struct table *table)
{
    return table->standing == TABLE_RETIRED && facts_have(&table->facts, fact_of_set_aside());
}

void stored_catalog_describe(struct stored_catalog *stored, struct source_state *state)
{
    struct codec codec = codec_writer(&state->catalog);
    stored_catalog_code(&codec, stored);
    VECTOR_EACH (table, stored->tables) {
        bool is_active = table->standing == TABLE_ACTIVE;
        bool is_incomplete = table->truncate_chunk != 0 || table_owes_rows(table) ||
                             (is_active && (table->membership == 0 || table->lacks_rows));
        state->scanning |= is_incomplete;
        if (is_incomplete || table->awaits_scan)
            span_set_add(&state->incomplete, span_of(table->layout.table, table->layout.table + 1));
        if (is_active)
            *VECTOR_PUSH(state->tables) = (struct table_summary){
                table->layout.table, table->layout.key.count > 0, text_copy(table->layout.topic)};
    }
}

bool stored_catalog_has_several(const struct stored_catalog *stored)
{
    size_t count = 0;
    VECTOR_EACH (table, stored->tables)
        count += table->standing == TABLE_ACTIVE || table_is_set_aside(table);
    return count > 1;
}

bool stored_catalog_owes_scan(struct stored_catalog *stored)
{
    struct source_state state = {0};
    stored_catalog_describe(stored, &state);
    bool scanning = state.scanning;
    source_state_free(&state);
    return scanning;
}
