#include "drivers/source/postgres/catalog/reconcile.h"

#include "drivers/source/postgres/catalog/migration.h"
#include "drivers/source/postgres/catalog/partition_change.h"
#include "drivers/source/postgres/catalog/private_columns.h"

#define LIMIT_LENGTH_MAX (256 * KIB)

/* In rising order of cost. */
enum need {
    NEED_NOTHING,
    NEED_NEW_LEAVES,  /* partitions were attached */
    NEED_SOME_LEAVES, /* a truncate and a scan that are limited to some partitions */
    NEED_ROWS,
    NEED_TRUNCATE_AND_ROWS,
};

bool refuse_schema_change(const struct table *table, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "the rows of table %s changed with nothing in the log, and schema_change_policy is stop; go on with "
        "--with schema_change_policy=backfill to scan it again, or nobackfill",
        table->sql_name);
}

static bool is_attached(const struct table *before, const struct leaf *leaf)
{
    return table_leaf(before, leaf->oid) == NULL && !leaf->is_born_empty;
}

/* Whether rows that the sink has of this leaf may be gone, or have other keys. */
static bool may_have_lost_rows(const struct table *before, const struct table *after, const struct leaf *leaf)
{
    /* If the log gave rows of it, it may have been emptied since, or detached for a while. */
    if (is_attached(before, leaf))
        return facts_have(&before->facts, fact_of_leaf(leaf->oid));
    /* ALTER TYPE ... USING; VACUUM FULL leaves the columns alone. */
    const struct leaf *was = table_leaf(before, leaf->oid);
    return was != NULL && was->filenode != leaf->filenode &&
           before->columns_version != after->columns_version;
}

/* `harmless` has a bit for each kind of fact whose loss is to be passed over. */
static enum need silent_change(const struct table *before, const struct table *after, unsigned harmless,
                               const struct facts *explained)
{
    unsigned lost = facts_lost(&before->facts, &after->facts, explained);
    enum need need = NEED_NOTHING;
    VECTOR_EACH (leaf, after->leaves) {
        if (may_have_lost_rows(before, after, leaf))
            lost |= 1U << FACT_ROWS;
        else if (is_attached(before, leaf))
            need = NEED_NEW_LEAVES;
        else if (table_leaf(before, leaf->oid) == NULL && leaf->filenode != leaf->oid)
            lost |= 1U << FACT_STORAGE;
    }
    lost &= ~harmless;
    if ((lost & (1U << FACT_ROWS | 1U << FACT_STORAGE)) != 0)
        return NEED_TRUNCATE_AND_ROWS;
    return lost != 0 ? NEED_ROWS : need;
}

/* What is probably harmless is worth a scan, but not a stop. Nor is it worth one that was just given up: a
 * table that is truncated all the time would never be read. */
static unsigned harmless_losses(const struct table *before, const struct live_table *live_table,
                                enum schema_change_policy policy)
{
    unsigned storage = before->truncated_in_log ? 1U << FACT_STORAGE : 0;
    if (policy == SCHEMA_CHANGE_STOP)
        return 1U << FACT_DOUBT | storage;
    return before->lacks_rows && live_table->was_truncated ? storage : 0;
}

static bool is_done(const struct reconcile_input *input, uint64_t first_chunk, uint64_t chunks)
{
    return span_set_covers(input->chunks_done, span_of(first_chunk, first_chunk + chunks));
}

static bool owes_truncate(const struct reconcile_input *input, const struct table *table)
{
    return table->truncate_chunk != 0 && !is_done(input, table->truncate_chunk, 1);
}

static bool is_unfinished(const struct reconcile_input *input, const struct table *table)
{
    return table_chunks_left(table, input->chunks_done) > 0;
}

/* Finished chunks are good only while every row that has not changed is still on its page. */
static bool pages_are_intact(const struct table *before, const struct table *after)
{
    VECTOR_EACH (was, before->leaves) {
        const struct leaf *leaf = table_leaf(after, was->oid);
        if ((was->is_scanned || before->lacks_rows) && (leaf == NULL || leaf->filenode != was->filenode))
            return false;
    }
    return true;
}

static void carry_scan_over(const struct table *before, struct table *after)
{
    after->truncate_chunk = before->truncate_chunk;
    after->limit = scan_limit_copy(&before->limit);
    after->scan_xmin = before->scan_xmin;
    VECTOR_EACH (leaf, after->leaves) {
        const struct leaf *was = table_leaf(before, leaf->oid);
        if (was != NULL) {
            leaf->is_scanned = was->is_scanned;
            leaf->first_chunk = was->first_chunk;
            leaf->chunks = was->chunks;
            leaf->chunk_pages = was->chunk_pages;
        }
    }
}

/* The role may have lost the privileges for it. */
static bool can_read_as_planned(const struct table *before, const struct table *after)
{
    VECTOR_EACH (leaf, after->leaves) {
        const struct leaf *was = table_leaf(before, leaf->oid);
        if (was != NULL && was->chunks > 1 && leaf->access != ACCESS_BY_PAGES)
            return false;
    }
    return true;
}

/* Before its truncate is done, the log may have given rows of a new partition, which that scan leaves out. */
static bool can_resume(const struct reconcile_input *input, const struct table *before,
                       const struct table *after, enum need change)
{
    return change == NEED_NOTHING && pages_are_intact(before, after) && can_read_as_planned(before, after) &&
           (after->layout.key.count > 0 || input->is_scanning) && !owes_truncate(input, before);
}

/* Limits what `change` costs, if nothing but partitions has changed. */
static bool limit_scan(const struct reconcile_input *input, const struct table *before, struct table *after,
                       enum need change, struct facts *explained)
{
    bool is_resumed = is_unfinished(input, before);
    bool is_wanted = is_resumed ? before->limit.json != NULL && !can_resume(input, before, after, change)
                                : change == NEED_TRUNCATE_AND_ROWS ||
                                      (change == NEED_NEW_LEAVES && after->layout.key.count == 0);
    if (!is_wanted || before->lacks_rows || input->before_cursor)
        return false;
    partition_change_explain(before, explained);
    return facts_lost(&before->facts, &after->facts, explained) == 0 &&
           partition_change_limit(before, after, is_resumed,
                                  LESSER(LIMIT_LENGTH_MAX, input->settings->max_row_bytes));
}

static void owe_scan(struct table *table, enum need need, const struct table *before)
{
    /* A bag's rows cannot replace their older selves. */
    if (need != NEED_NOTHING && before != NULL && table->layout.key.count == 0)
        need = NEED_TRUNCATE_AND_ROWS;
    table->owes_truncate = need == NEED_TRUNCATE_AND_ROWS;
    VECTOR_EACH (leaf, table->leaves)
        leaf->is_scanned =
            need >= NEED_ROWS || (need == NEED_NEW_LEAVES && before != NULL && is_attached(before, leaf));
}

/* A partition that was made while its root was itself a partition had its first rows logged under another
 * table's name. */
static void doubt_new_leaves(const struct stored_catalog *stored, const struct table *before,
                             struct table *table)
{
    VECTOR_EACH (leaf, table->leaves) {
        if (!table->is_partitioned || table_leaf(before, leaf->oid) != NULL)
            continue;
        uint64_t fact = fact_of_leaf(leaf->oid);
        VECTOR_EACH (other, stored->tables)
            leaf->is_born_empty &= other == before || !facts_have(&other->facts, fact);
    }
}

/* What a migration explains does not count. The table keeps its history unless all its rows are replaced. */
static enum need judge_change(struct reconciliation *result, const struct reconcile_input *input,
                              const struct table *before, const struct live_table *live_table,
                              struct table *table)
{
    enum schema_change_policy policy = input->settings->schema_change_policy;
    bool is_minimal = policy == SCHEMA_CHANGE_MINIMAL;
    struct facts explained = {0};
    struct buffer story = {0};
    if (is_minimal && !before->lacks_rows && !is_unfinished(input, before))
        migration_explain(before, live_table, &explained, &story);
    enum need change = silent_change(before, table, harmless_losses(before, live_table, policy), &explained);
    if (limit_scan(input, before, table, change, &explained))
        change = NEED_SOME_LEAVES;
    if (change < NEED_ROWS && !before->lacks_rows &&
        (is_minimal || column_history_matters(&before->history, &before->layout)))
        table->history = column_history_copy(&before->history);
    if (change < NEED_ROWS && story.length > 0)
        buffer_printf(&result->story, "table %s changed, and needs no scan%s\n", table->sql_name,
                      buffer_text(&story));
    VECTOR_FREE(explained);
    buffer_free(&story);
    return change;
}

static void continue_table(struct reconciliation *result, const struct reconcile_input *input,
                           const struct table *before, const struct live_table *live_table,
                           struct table *table)
{
    enum schema_change_policy policy = input->settings->schema_change_policy;
    doubt_new_leaves(input->stored, before, table);
    table->holds_log = before->holds_log;
    bool has_gap = before->oid != table->oid || before->membership == 0;
    if (!has_gap && private_columns_have_changed(&input->stored->rules, before)) {
        buffer_printf(&result->story, "table %s" CHANGED_RULES_WORDS "\n", table->sql_name);
        has_gap = true;
    }
    enum need change =
        has_gap ? NEED_TRUNCATE_AND_ROWS : judge_change(result, input, before, live_table, table);
    if (change == NEED_SOME_LEAVES) {
        buffer_printf(&result->story, "partitions of table %s changed; only their rows are replaced\n",
                      table->sql_name);
        return;
    }
    if (change != NEED_NOTHING && !has_gap && policy == SCHEMA_CHANGE_STOP && !input->before_cursor)
        refuse_schema_change(table, &result->refusal);

    enum need need = has_gap || policy == SCHEMA_CHANGE_BACKFILL || policy == SCHEMA_CHANGE_MINIMAL
                         ? change
                         : NEED_NOTHING;
    if (before->lacks_rows) {
        /* The log has all the rows of a table that it shows truncated. */
        if (before->truncated_in_log && change == NEED_NOTHING)
            return;
        table->scans_given_up = before->scans_given_up;
        need = pages_are_intact(before, table) ? GREATER(change, NEED_ROWS) : NEED_TRUNCATE_AND_ROWS;
    } else if (is_unfinished(input, before)) {
        if (can_resume(input, before, table, change)) {
            table->scans_given_up = before->scans_given_up;
            carry_scan_over(before, table);
            return;
        }
        need = !pages_are_intact(before, table) || owes_truncate(input, before) ? NEED_TRUNCATE_AND_ROWS
                                                                                : GREATER(change, NEED_ROWS);
    }
    if (input->before_cursor)
        return;
    owe_scan(table, need, before);
    if (need != NEED_NOTHING)
        buffer_printf(&result->story, "scanning table %s again%s\n", table->sql_name,
                      change != NEED_NOTHING && !has_gap ? ": its rows changed with nothing in the log" : "");
    else if (change != NEED_NOTHING)
        buffer_printf(
            &result->story,
            "the rows of table %s changed with nothing in the log; by nobackfill it is not scanned again\n",
            table->sql_name);
}

static void join_table(struct reconciliation *result, const struct reconcile_input *input,
                       const struct table *before, struct table *table)
{
    bool is_asked_for_now = input->is_first || (before == NULL && selection_names(input->selection, table));
    bool has_old_rows = before != NULL && (before->standing == TABLE_RETIRED || owes_truncate(input, before));
    if (input->after_gap && !input->before_cursor)
        owe_scan(table, NEED_TRUNCATE_AND_ROWS, NULL);
    else if (!input->before_cursor && (!is_asked_for_now || input->settings->initial_scan != INITIAL_SCAN_NO))
        owe_scan(table, has_old_rows ? NEED_TRUNCATE_AND_ROWS : NEED_ROWS, NULL);
    if (!input->is_first)
        buffer_printf(&result->story, "table %s joins the feed\n", table->sql_name);
}

static bool is_export(const struct reconcile_input *input)
{
    return input->settings->initial_scan == INITIAL_SCAN_ONLY;
}

/* A table of the feed that is not taken, though it is still there, is set aside. */
static void take_table(struct reconciliation *result, const struct reconcile_input *input,
                       const struct live_table *live_table)
{
    const struct table *before =
        stored_catalog_find(input->stored, live_table->table.schema, live_table->table.name);
    bool was_active = before != NULL && before->standing == TABLE_ACTIVE;
    bool is_same = was_active && before->oid == live_table->table.oid;
    if (!live_table->is_candidate ||
        (!is_same && (!selection_wants(input->selection, live_table) || live_table->obstacles != 0 ||
                      live_table->table.membership == 0)))
        return;
    if (is_same && !is_export(input) && live_table_is_unfit(live_table, before))
        return;
    struct table *table = VECTOR_PUSH(result->stored.tables);
    *table = table_copy(&live_table->table);
    size_t story_length = result->story.length;
    if (was_active)
        continue_table(result, input, before, live_table, table);
    else
        join_table(result, input, before, table);
    if (is_same && input->is_scanning && (before->lacks_rows || is_unfinished(input, before)))
        result->story.length = story_length;
    if (input->settings->schema_change_policy == SCHEMA_CHANGE_MINIMAL)
        column_history_extend(&table->history, &table->layout, live_table->columns_ever);
    if (!table_owes_rows(table) || live_table->obstacles == 0) {
        result->needs_snapshot |= table_owes_rows(table);
    } else if (is_export(input)) {
        error_set(&result->refusal, ERROR_FATAL, "%.*s", (int)live_table->findings.length,
                  (char *)live_table->findings.data);
    } else {
        table_free(table);
        result->stored.tables.count--;
        result->story.length = story_length;
    }
}

/* An ended table is remembered only if --table names it, so that the same command still works. */
static void keep_absent_table(struct reconciliation *result, const struct reconcile_input *input,
                              const struct table *before)
{
    const struct live_table *live_table = live_catalog_find(input->live, before->schema, before->name);
    bool is_asked_for = before->standing == TABLE_ACTIVE || table_is_set_aside(before);
    bool is_set_aside = is_asked_for && live_table != NULL && live_table_is(live_table, before);
    bool ends_now = is_asked_for && !is_set_aside && !input->before_cursor;
    bool is_ending = ends_now || (before->standing == TABLE_ENDING && owes_truncate(input, before));
    bool is_retired = is_asked_for ? is_set_aside : before->standing == TABLE_RETIRED;
    if (!is_ending && !is_retired && !selection_names(input->selection, before))
        return;
    struct table *table = VECTOR_PUSH(result->stored.tables);
    *table = table_copy(before);
    table_forget_scan(table);
    column_history_free(&table->history);
    partitions_free(&table->partitions);
    /* Types are not stored, and the truncate that ends it has no values. */
    VECTOR_EACH (column, table->layout.columns)
        if (column->type.kind == TYPE_UNKNOWN)
            column->type.kind = TYPE_STRING;
    table->standing = is_ending ? TABLE_ENDING : is_retired ? TABLE_RETIRED : TABLE_ENDED;
    table->owes_truncate = is_ending;
    if (is_set_aside && before->standing == TABLE_ACTIVE) {
        table_retire(table, true);
        buffer_printf(&result->story, "table %s is set aside until it is mended; the other tables go on\n",
                      table->sql_name);
    }
    if (ends_now)
        buffer_printf(&result->story, "table %s is gone, so its topic ends with a truncate\n",
                      table->sql_name);
}

/* A table keeps its id for as long as it is known, and a new one takes the lowest that is free. */
static void assign_ids(struct stored_catalog *stored, const struct stored_catalog *before,
                       struct error *refusal)
{
    struct span_set taken = {0};
    VECTOR_EACH (table, before->tables)
        span_set_add(&taken, span_of(table->layout.table, table->layout.table + 1));
    VECTOR_EACH (table, stored->tables) {
        const struct table *was = stored_catalog_find(before, table->schema, table->name);
        uint64_t lowest_free = taken.count > 0 && taken.items[0].start == 0 ? taken.items[0].end : 0;
        table->layout.table = was != NULL ? was->layout.table : (uint32_t)lowest_free;
        span_set_add(&taken, span_of(table->layout.table, table->layout.table + 1));
    }
    if (taken.count > 0 && taken.items[taken.count - 1].end > TABLES_MAX)
        error_set(refusal, ERROR_FATAL,
                  "a source can have at most %d tables, and this one has more, with those that have left the "
                  "feed; " TABLE_LIMIT_REMEDY,
                  TABLES_MAX);
    VECTOR_FREE(taken);
}

static bool is_equal(const struct stored_catalog *a, const struct stored_catalog *b)
{
    struct buffer bytes[2] = {{0}, {0}};
    struct codec first = codec_writer(&bytes[0]);
    struct codec second = codec_writer(&bytes[1]);
    stored_catalog_code(&first, (struct stored_catalog *)a);
    stored_catalog_code(&second, (struct stored_catalog *)b);
    bool equal = slice_equal(buffer_slice(&bytes[0]), buffer_slice(&bytes[1]));
    buffer_free(&bytes[0]);
    buffer_free(&bytes[1]);
    return equal;
}

void reconcile(struct reconciliation *result, const struct reconcile_input *input)
{
    *result = (struct reconciliation){.stored = *input->stored};
    struct stored_catalog *stored = &result->stored;
    stored->publication = text_copy(input->stored->publication);
    if (stored->slot_name != NULL)
        stored->slot_name = text_copy(stored->slot_name);
    stored->troubles = troubles_copy(&input->stored->troubles);
    stored->rules = followed_rules_copy(&input->stored->rules);
    stored->exclusions = exclusions_copy(&input->stored->exclusions);
    stored->tables.items = NULL;
    stored->tables.count = 0;
    VECTOR_EACH (live_table, input->live->tables)
        take_table(result, input, live_table);
    struct stored_catalog present = *stored;
    VECTOR_EACH (before, input->stored->tables) {
        present.tables.items = stored->tables.items;
        if (stored_catalog_find(&present, before->schema, before->name) == NULL)
            keep_absent_table(result, input, before);
    }
    VECTOR_SORT(stored->tables, table_compare_names);
    assign_ids(stored, input->stored, &result->refusal);
    result->differs = result->needs_snapshot || result->story.length > 0 ||
                      result->refusal.kind != ERROR_NONE || !is_equal(stored, input->stored);
}

void reconciliation_free(struct reconciliation *result)
{
    stored_catalog_free(&result->stored);
    buffer_free(&result->story);
}
