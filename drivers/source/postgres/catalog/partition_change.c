#include "drivers/source/postgres/catalog/partition_change.h"

/* satisfies_hash_partition() would need the parent, which may be gone. */
#define HASH_SQL                                                                               \
    " AND coalesce((hashint8extended(%s, 8816678312871386365)::numeric + 5305509591434766563 " \
    "+ 18446744073709551616) %% 18446744073709551616, 0) %% %s = %.*s"

struct change_of_leaves {
    const struct table *before;
    const struct table *after;
    bool is_unfinished;
};

void partition_change_explain(const struct table *before, struct facts *explained)
{
    VECTOR_EACH (partition, before->partitions) {
        const struct leaf *leaf = table_leaf(before, partition->oid);
        facts_add(explained, fact_of_leaf(partition->oid));
        facts_add(explained, fact_of_lineage(partition->oid, partition->lineage));
        facts_add(explained, leaf != NULL ? fact_of_storage(leaf->oid, leaf->filenode)
                                          : fact_of_emptied(partition->oid));
    }
}

static bool has_stayed(const struct change_of_leaves *self, uint32_t oid)
{
    const struct partition *was = partitions_find(&self->before->partitions, oid);
    const struct partition *is = partitions_find(&self->after->partitions, oid);
    return was != NULL && is != NULL && was->lineage == is->lineage;
}

static bool is_intact(const struct change_of_leaves *self, uint32_t oid)
{
    const struct leaf *was = table_leaf(self->before, oid);
    return has_stayed(self, oid) && was != NULL && was->filenode == table_leaf(self->after, oid)->filenode &&
           !(self->is_unfinished && was->is_scanned);
}

/* The sink has just its rows, from the log. */
static bool is_new_and_whole(const struct change_of_leaves *self, uint32_t oid)
{
    const struct leaf *leaf = table_leaf(self->after, oid);
    return leaf != NULL && table_leaf(self->before, oid) == NULL && leaf->is_born_empty &&
           leaf->filenode == oid && !facts_have(&self->before->facts, fact_of_emptied(oid));
}

static struct span span_of_owner(const struct partition *partition)
{
    return span_of(partition->region_owner, (uint64_t)partition->region_owner + 1);
}

/* Leaves that share a region add it once. */
static void add_region(struct region *region, struct span_set *owners, const struct partition *partition)
{
    if (!span_set_covers(owners, span_of_owner(partition)))
        region_add_all(region, &partition->region);
    span_set_add(owners, span_of_owner(partition));
}

/* Adds the regions of those that changed, and returns whether they hold every row that may be wrong. */
static bool add_changed(const struct change_of_leaves *self, const struct partitions *partitions,
                        struct region *region)
{
    struct span_set owners = {0};
    bool is_all = true;
    VECTOR_EACH (partition, *partitions) {
        bool has_moved = !has_stayed(self, partition->oid);
        /* One that shared a region with a leaf that went would be deleted with it, and not scanned. */
        is_all &= has_moved || partitions_find(&self->after->partitions, partition->oid)->region_owner ==
                                   partition->region_owner;
        if (is_intact(self, partition->oid) || is_new_and_whole(self, partition->oid))
            continue;
        is_all &= partition->region.count > 0 && !(has_moved && partition->was_written);
        if (has_moved || partitions == &self->before->partitions)
            add_region(region, &owners, partition);
    }
    VECTOR_FREE(owners);
    return is_all;
}

/* Marks the other leaves to be scanned. Returns whether one of those is intact and has no region. */
static bool add_intact(const struct change_of_leaves *self, struct table *after, struct region *region)
{
    struct span_set changed = {0};
    struct span_set owners = {0};
    bool scans_default = false;
    VECTOR_EACH (partition, after->partitions)
        if (!is_intact(self, partition->oid) || partition->region.count == 0)
            span_set_add(&changed, span_of_owner(partition));
    VECTOR_EACH (leaf, after->leaves) {
        const struct partition *partition = partitions_find(&after->partitions, leaf->oid);
        leaf->is_scanned = span_set_covers(&changed, span_of_owner(partition));
        scans_default |= partition->region.count == 0 && is_intact(self, leaf->oid);
        if (!leaf->is_scanned)
            add_region(region, &owners, partition);
    }
    VECTOR_FREE(changed);
    VECTOR_FREE(owners);
    return scans_default;
}

static char *sql_of(const struct region *region)
{
    struct buffer sql = {0};
    VECTOR_EACH (box, *region) {
        buffer_append_text(&sql, box == region->items ? "true" : " OR true");
        VECTOR_EACH (condition, *box) {
            char *name = sql_identifier(condition->column);
            char *value = condition->value != NULL ? sql_literal(condition->value) : NULL;
            if (value != NULL && condition->comparison == COMPARE_HASH)
                buffer_printf(&sql, HASH_SQL, name, strchr(condition->value, '/') + 1,
                              (int)strcspn(condition->value, "/"), condition->value);
            else if (value != NULL)
                buffer_printf(&sql, " AND %s %s %s", name, comparison_names[condition->comparison], value);
            else
                buffer_printf(&sql, " AND %s IS%s NULL", name,
                              condition->comparison == COMPARE_EQUAL ? "" : " NOT");
            free(value);
            free(name);
        }
    }
    return buffer_text(&sql);
}

bool partition_change_limit(const struct table *before, struct table *after, bool is_unfinished,
                            size_t length_max)
{
    if (before->partitions.count == 0 || after->partitions.count == 0)
        return false;
    struct change_of_leaves self = {before, after, is_unfinished};
    struct row_filter outside = {.is_outside = true};
    struct row_filter inside = {0};
    bool is_inside = add_intact(&self, after, &outside.region) && !is_unfinished &&
                     add_changed(&self, &before->partitions, &inside.region) &&
                     add_changed(&self, &after->partitions, &inside.region);
    const struct row_filter *filter = is_inside ? &inside : &outside;
    struct buffer json = {0};
    row_filter_append_json(filter, &json);
    after->owes_truncate = filter->region.count > 0 && json.length <= length_max;
    if (after->owes_truncate)
        after->limit = (struct scan_limit){text_copy(buffer_text(&json)),
                                           is_inside ? sql_of(&inside.region) : text_copy("")};
    buffer_free(&json);
    region_free(&inside.region);
    region_free(&outside.region);
    return after->owes_truncate;
}
