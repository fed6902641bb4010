#include "drivers/source/postgres/log/relations.h"

#include "drivers/source/postgres/catalog/generated.h"
#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/catalog/type_mapping.h"

#include <stdio.h>

static void forget_resolution(struct relation *relation)
{
    layout_free(&relation->layout);
    VECTOR_FREE(relation->enums);
    VECTOR_FREE(relation->is_unwanted);
    relation->generation = 0;
    relation->is_filter_check_current = false;
    relation->table = NULL;
    relation->is_withheld = false;
}

void relations_free(struct relations *self)
{
    VECTOR_EACH (relation, self->all) {
        forget_resolution(relation);
        buffer_free(&relation->description);
        key_set_free(&relation->key_set);
        filter_check_free(&relation->filter_check);
    }
    VECTOR_FREE(self->filtered);
    VECTOR_FREE(self->all);
    VECTOR_FREE(self->tables);
    types_free(&self->types);
}

void relations_refresh(struct relations *self, struct stored_catalog *stored)
{
    self->generation++;
    self->tables.count = 0;
    VECTOR_EACH (table, stored->tables)
        if (table->standing == TABLE_ACTIVE)
            *VECTOR_PUSH(self->tables) = (struct table_by_oid){table->oid, table};
    VECTOR_SORT(self->tables, compare_oids);
    /* A scan may bring keys that were never in the log. */
    VECTOR_EACH (relation, self->all) {
        const struct table *table = relations_table(self, relation->oid);
        if (table == NULL || table_owes_rows(table))
            key_set_free(&relation->key_set);
    }
}

void relations_adopt_types(struct relations *self, struct types *types, struct stored_catalog *stored)
{
    types_free(&self->types);
    self->types = *types;
    *types = (struct types){0};
    relations_refresh(self, stored);
}

struct table *relations_table(const struct relations *self, uint32_t oid)
{
    const struct table_by_oid *entry =
        self->tables.count > 0
            ? bsearch(&oid, self->tables.items, self->tables.count, sizeof *entry, compare_oids)
            : NULL;
    return entry != NULL ? entry->table : NULL;
}

static struct relation *find(const struct relations *self, uint32_t oid)
{
    return self->all.count > 0
               ? bsearch(&oid, self->all.items, self->all.count, sizeof(struct relation), compare_oids)
               : NULL;
}

void relations_describe(struct relations *self, const struct pgoutput_message *message, struct slice bytes)
{
    uint32_t oid = message->relation;
    struct relation *relation = find(self, oid);
    if (relation == NULL) {
        relation = VECTOR_PUSH(self->all);
        for (; relation > self->all.items && relation[-1].oid > oid; relation--)
            relation[0] = relation[-1];
        *relation = (struct relation){.oid = oid};
    }
    self->described_last = oid;
    relation->is_described_again = relation->described_in == self->xid;
    relation->described_in = self->xid;
    relation->is_filter_check_current = false;
    /* The same names may be those of other columns now. */
    if (slice_equal(buffer_slice(&relation->description), bytes) &&
        !followed_rules_have_table(self->rules.rules, oid))
        return;
    buffer_assign(&relation->description, bytes);
    relation->identity = message->identity;
    relation->flagged = 0;
    struct slice columns = message->list;
    for (size_t index = 0; index < message->count; index++)
        relation->flagged += pgoutput_next_column(&columns).is_identity;
    forget_resolution(relation);
}

static size_t index_of_column(const struct layout *layout, const char *name)
{
    size_t index = 0;
    while (index < layout->columns.count && strcmp(layout->columns.items[index].name, name) != 0)
        index++;
    return index;
}

/* The stored shape is right for the start of the log, and the catalog's for its end. */
static char *shape_of(struct relations *self, const struct table *table, const struct pgoutput_column *column)
{
    if (types_find(&self->types, column->type) == NULL) {
        char seed[32];
        snprintf(seed, sizeof seed, "SELECT %u::oid", column->type);
        types_load(&self->types, self->database, self->database->catalog, seed);
    }
    const char *stored = NULL;
    for (size_t index = 0; index < table->type_oids.count; index++)
        if (table->type_oids.items[index] == column->type)
            stored = table->layout.columns.items[index].shape;
    if (stored != NULL && types_find(&self->types, column->type) == NULL)
        return text_copy(stored);
    char *current = types_shape(&self->types, column->type, NULL);
    if (stored == NULL || strcmp(stored, current) == 0)
        return current;
    char *either = text_format("%c%s%s", SHAPE_EITHER, stored, current);
    free(current);
    return either;
}

/* The log has no column's number or nullability, so those are the stored table's, if it has the column. */
static void add_column(struct relations *self, struct relation *relation,
                       const struct pgoutput_column *logged)
{
    const struct layout *stored = &relation->table->layout;
    size_t index = index_of_column(stored, logged->name);
    struct column known = index < stored->columns.count ? stored->columns.items[index] : (struct column){0};
    char *shape = shape_of(self, relation->table, logged);
    struct column *column = layout_add_column(&relation->layout, logged->name, shape,
                                              logged->type < FIRST_USER_OID ? logged->type : 0);
    column_describe(column, known.id, known.is_required,
                    data_type_of(&self->types, logged->type, logged->modifier));
    free(shape);
}

/* The log flags the identity's columns, but gives no order, and under FULL flags them all. So the key is the
 * stored one if that fits. Otherwise it has changed, and a rescan will follow. Either way it depends only on
 * the log and the stored state, so that a replay routes alike. */
static void choose_key(struct relation *relation, const bool *flagged)
{
    const struct layout *stored = &relation->table->layout;
    struct layout *layout = &relation->layout;
    size_t flags = 0;
    for (size_t index = 0; index < layout->columns.count; index++)
        flags += flagged[index];
    bool fits = relation->logs_whole_rows || flags == stored->key.count;
    VECTOR_EACH (stored_index, stored->key) {
        size_t index = index_of_column(layout, stored->columns.items[*stored_index].name);
        if (index == layout->columns.count && layout->columns.count == stored->columns.count &&
            *stored_index < layout->columns.count &&
            index_of_column(stored, layout->columns.items[*stored_index].name) == stored->columns.count)
            index = *stored_index; /* renamed */
        fits &= index < layout->columns.count && flagged[index];
        *VECTOR_PUSH(layout->key) = (uint32_t)index;
    }
    if (fits)
        return;
    layout->key.count = 0;
    for (uint32_t index = 0; index < layout->columns.count && !relation->logs_whole_rows; index++)
        if (flagged[index])
            *VECTOR_PUSH(layout->key) = index;
}

static void note_enums(const struct relations *self, struct relation *relation, const uint32_t *type_oids)
{
    for (uint32_t index = 0; index < relation->layout.columns.count; index++) {
        const struct type *type = types_base(&self->types, type_oids[index]);
        if (type == NULL || type->category != 'e')
            continue;
        bool in_key = false;
        VECTOR_EACH (key_index, relation->layout.key)
            in_key |= *key_index == index;
        *VECTOR_PUSH(relation->enums) = (struct enum_column){index, type->oid, in_key};
    }
}

static void resolve(struct relations *self, struct relation *relation)
{
    forget_resolution(relation);
    relation->generation = self->generation;
    struct table *table = relation->table = relations_table(self, relation->oid);
    struct pgoutput_message message = {0};
    INVARIANT(pgoutput_parse(buffer_slice(&relation->description), &message));
    if (table == NULL) {
        if (self->rules.rules->count > 0)
            logged_rules_catch(&self->rules, message, self->xid);
        return;
    }
    relation->logs_whole_rows = message.identity == 'f';
    relation->has_row_filter = table_has_row_filter(table);
    relation->layout = (struct layout){
        .serial = ++self->last_serial, .table = table->layout.table, .topic = text_copy(table->layout.topic)};
    bool flagged[COLUMNS_MAX] = {0};
    uint32_t type_oids[COLUMNS_MAX] = {0};
    for (size_t index = 0; index < message.count; index++) {
        struct pgoutput_column column = pgoutput_next_column(&message.list);
        bool is_unwanted = facts_have(&table->facts, fact_of_unwanted(column.name));
        *VECTOR_PUSH(relation->is_unwanted) = is_unwanted;
        if (is_unwanted)
            continue;
        flagged[relation->layout.columns.count] = column.is_identity;
        type_oids[relation->layout.columns.count] = column.type;
        add_column(self, relation, &column);
    }
    choose_key(relation, flagged);
    relation->is_withheld =
        !logged_rules_treat(&self->rules, (struct logged_table){table, &relation->layout, message.schema,
                                                                message.name, self->xid});
    note_enums(self, relation, type_oids);
    relation->layout_facts[0] = fact_of_columns(&relation->layout, type_oids);
    relation->layout_facts[1] = fact_of_key(&relation->layout);
    relation->key_types_fact = fact_of_key_types(&relation->layout, type_oids, &self->types);
    relation->may_have_lookalikes = lookalikes_are_possible(self->database, &relation->layout);
    if (relation->key_set_key != relation->layout_facts[1])
        key_set_free(&relation->key_set);
    relation->key_set_key = relation->layout_facts[1];
}

void relations_share_rules(struct relations *self, uint32_t oid)
{
    uint32_t leaf = self->described_last;
    struct relation *root = leaf != 0 && leaf != oid && self->rules.rules->count > 0 ? find(self, oid) : NULL;
    const struct table *table = root != NULL ? relations_table(self, oid) : NULL;
    if (root != NULL && (table == NULL || table_leaf(table, leaf) == NULL) &&
        logged_rules_share(&self->rules, oid, leaf))
        forget_resolution(root);
}

struct relation *relations_find(struct relations *self, uint32_t oid)
{
    struct relation *relation = find(self, oid);
    if (relation == NULL)
        error_set(self->database->error, ERROR_TRANSIENT,
                  "PostgreSQL sent a change to a table that it had not described");
    else if (UNLIKELY(relation->generation != self->generation))
        resolve(self, relation);
    return database_failed(self->database) ? NULL : relation;
}

bool relations_doubt_old_row(struct relations *self, const struct relation *relation, struct slice old_row)
{
    size_t columns = relation->layout.columns.count;
    if (relation->table == NULL || !relation->table->is_partitioned || relation->layout.key.count == 0 ||
        !tuple_split(&old_row, self->values, columns))
        return false;
    size_t filled = 0;
    for (size_t index = 0; index < columns; index++)
        filled += self->values[index].state != VALUE_NULL;
    if (filled == columns || filled > relation->layout.key.count)
        return false;
    VECTOR_EACH (leaf, self->all)
        if (leaf->root == relation->oid && leaf->identity != 'f')
            return true;
    return false;
}

bool relations_cannot_identify(struct relations *self, const struct relation *relation, struct slice old_row)
{
    size_t columns = relation->layout.columns.count;
    if (!relation->table->is_partitioned || !tuple_split(&old_row, self->values, columns))
        return false;
    VECTOR_EACH (index, relation->layout.key)
        if (self->values[*index].state == VALUE_NULL)
            return true;
    if (relation->layout.key.count > 0)
        return false;
    size_t filled = 0;
    for (size_t index = 0; index < columns; index++)
        filled += self->values[index].state != VALUE_NULL;
    VECTOR_EACH (leaf, self->all)
        if (leaf->root == relation->oid && leaf->identity != 'f' && filled == leaf->flagged &&
            filled < columns)
            return true;
    return false;
}

bool relations_lack_values(struct relations *self, const struct relation *relation,
                           const struct pgoutput_message *change)
{
    struct slice row = change->new_row;
    size_t columns = relation->layout.columns.count;
    if (change->kind != PGOUTPUT_INSERT || !tuple_split(&row, self->values, columns))
        return false;
    for (size_t index = 0; index < columns; index++)
        if (self->values[index].state == VALUE_UNCHANGED &&
            relation->layout.columns.items[index].treatment != TREATMENT_EXCLUDED)
            return true;
    return false;
}

void relations_check_filter(struct relations *self, struct relation *relation,
                            const struct pgoutput_message *change)
{
    struct filter_check *check = &relation->filter_check;
    if (!relation->is_filter_check_current)
        filter_check_begin(check, self->database, relation->table);
    relation->is_filter_check_current = true;
    if (self->commit_position >= check->end)
        return;
    struct slice rows[] = {change->old_row, change->new_row};
    for (size_t index = 0; index < COUNT_OF(rows); index++)
        if (tuple_split(&rows[index], self->values, relation->layout.columns.count))
            filter_check_add(check, self->database, &relation->layout, self->values);
    VECTOR_EACH (oid, self->filtered)
        if (*oid == relation->oid)
            return;
    *VECTOR_PUSH(self->filtered) = relation->oid;
}

bool relations_finish_filter_checks(struct relations *self)
{
    bool has_news = false;
    VECTOR_EACH (oid, self->filtered) {
        struct table *table = relations_table(self, *oid);
        if (filter_check_finish(&find(self, *oid)->filter_check, self->database) || table == NULL ||
            table->membership == 0)
            continue;
        database_notice(
            self->database, true,
            "the log has rows of table %s that may lie outside its row filter, as when its schema "
            "was published for a while, so it gets a truncate and a scan; older files keep what "
            "they have",
            table->sql_name);
        table->membership = 0;
        has_news = true;
    }
    self->filtered.count = 0;
    return has_news;
}

/* The root's key, or whole rows. A partition with no identity at all cannot be updated or deleted from. Under
 * a column list the server picks a partition's columns by the root's numbers, so it may not show them all. */
static bool logs_enough(const struct relation *leaf, const struct layout *root)
{
    if (leaf->identity == 'f' || leaf->flagged == 0)
        return true;
    struct pgoutput_message message = {0};
    INVARIANT(pgoutput_parse(buffer_slice(&leaf->description), &message));
    bool has_key = root->key.count > 0;
    for (size_t index = 0; index < message.count; index++) {
        struct pgoutput_column column = pgoutput_next_column(&message.list);
        VECTOR_EACH (key_index, root->key)
            has_key &= column.is_identity || strcmp(column.name, root->columns.items[*key_index].name) != 0;
    }
    return has_key;
}

/* A table of the feed that is a partition for a while has its changes logged under another root's name. It
 * gets a fact that the catalog never has. */
static bool observe_strays(struct relations *self, uint32_t leaf, uint32_t root)
{
    bool has_news = false;
    VECTOR_EACH (entry, self->tables)
        if (entry->oid != root && table_leaf(entry->table, leaf) != NULL)
            has_news |= facts_add(&entry->table->facts, fact_of_leaf(root));
    return has_news;
}

/* See new_partition.h. A table without a key may have no index, and so lacks the second sign. */
static bool may_have_been_emptied(struct relations *self, struct relation *leaf, const struct layout *root)
{
    if (leaf->aged_in != self->xid)
        leaf->age = partition_age_in(self->database, leaf->oid, self->xid);
    leaf->aged_in = self->xid;
    return leaf->age == PARTITION_DOUBTFUL ||
           (leaf->age == PARTITION_NEW && (leaf->is_described_again || root->key.count == 0));
}

bool relations_observe_partition(struct relations *self, const struct relation *relation)
{
    if (LIKELY(self->described_last == 0 || self->described_last == relation->oid))
        return false;
    struct relation *leaf = find(self, self->described_last);
    struct table *table = relation->table;
    leaf->root = relation->oid;
    bool has_news = table != NULL && facts_add(&table->facts, fact_of_leaf(leaf->oid));
    if (table == NULL || table_leaf(table, leaf->oid) == NULL)
        has_news |= observe_strays(self, leaf->oid, relation->oid);
    if (table != NULL)
        has_news |= partitions_note_write(&table->partitions, leaf->oid);
    if (table != NULL && table_leaf(table, leaf->oid) == NULL &&
        may_have_been_emptied(self, leaf, &relation->layout))
        has_news |= facts_add(&table->facts, fact_of_emptied(leaf->oid));
    if (table != NULL && table->membership != 0 && !logs_enough(leaf, &relation->layout)) {
        table->membership = 0;
        has_news = true;
    }
    return has_news;
}

/* If the label that has this name got it after the transaction began, that may have meant another label. The
 * fact is then one that the catalog never has. */
static uint64_t fact_of_first_use(struct relations *self, const struct enum_column *column,
                                  struct slice label)
{
    char *name = text_format("%.*s", (int)label.length, (const char *)label.data);
    char *literal = sql_literal(name);
    PGresult *result = database_query(self->database, self->database->catalog,
                                      "SELECT oid, xmin FROM pg_enum WHERE enumtypid = %u AND enumlabel = %s",
                                      column->type, literal);
    uint32_t named_by = (uint32_t)result_number(result, 0, 1);
    bool is_older = (int32_t)(named_by - self->xid) < 0;
    uint64_t fact =
        fact_of_naming((uint32_t)result_number(result, 0, 0), is_older ? named_by : 0, column->in_key);
    PQclear(result);
    free(literal);
    free(name);
    return fact;
}

static bool observe_labels(struct relations *self, const struct relation *relation, struct slice row)
{
    struct facts *facts = &relation->table->facts;
    bool has_news = false;
    if (!tuple_split(&row, self->values, relation->layout.columns.count))
        return false;
    VECTOR_EACH (column, relation->enums) {
        const struct value *value = &self->values[column->index];
        if (value->state != VALUE_TEXT ||
            !facts_add(facts, fact_of_label(column->type, value_slice(value), column->in_key)))
            continue;
        if (self->xid != 0)
            facts_add(facts, fact_of_first_use(self, column, value_slice(value)));
        has_news = true;
    }
    return has_news;
}

static bool suspect_key(struct relations *self, struct relation *relation, struct slice row, bool is_removed)
{
    return tuple_split(&row, self->values, relation->layout.columns.count) &&
           lookalikes_suspect(&relation->key_set, self->database, relation->table,
                              (struct logged_key){&relation->layout, self->values, is_removed,
                                                  self->commit_position, self->xid});
}

static uint64_t hash_key(struct relations *self, const struct layout *layout, struct slice row)
{
    uint64_t hash = 0;
    if (tuple_split(&row, self->values, layout->columns.count))
        VECTOR_EACH (index, layout->key)
            hash = bytes_hash(self->values[*index].data, self->values[*index].length, hash);
    return hash;
}

/* A key that may have met its like gives its table a gap. The scan then tells whether both are still there.
 */
static bool observe_lookalikes(struct relations *self, struct relation *relation,
                               const struct pgoutput_message *change)
{
    bool keeps_key = change->kind == PGOUTPUT_UPDATE &&
                     (change->old_row.length == 0 || hash_key(self, &relation->layout, change->old_row) ==
                                                         hash_key(self, &relation->layout, change->new_row));
    if (keeps_key || relation->table->membership == 0 ||
        (!suspect_key(self, relation, change->old_row, true) &&
         !suspect_key(self, relation, change->new_row, false)))
        return false;
    relation->table->membership = 0;
    key_set_free(&relation->key_set);
    return true;
}

enum news relations_observe(struct relations *self, struct relation *relation,
                            const struct pgoutput_message *change, bool take_layout)
{
    struct facts *facts = &relation->table->facts;
    if (UNLIKELY(relation->layout_facts[0] != 0)) {
        /* While whole rows were logged the identity index may have been gone, and rows have shared a key. */
        if (relation->logs_whole_rows && facts_have(facts, fact_of_identity('i')) &&
            facts_add(facts, fact_of_identity('f')))
            return NEWS_MEMBER;
        bool is_new =
            !facts_have(facts, relation->layout_facts[0]) || !facts_have(facts, relation->layout_facts[1]);
        if (is_new && take_layout)
            facts_add(facts, relation->key_types_fact);
        if (!is_new || take_layout) {
            facts_add(facts, relation->layout_facts[0]);
            facts_add(facts, relation->layout_facts[1]);
            relation->layout_facts[0] = 0;
        }
        if (is_new)
            return NEWS_LAYOUT;
    }
    if (UNLIKELY(relation->may_have_lookalikes) && observe_lookalikes(self, relation, change))
        return NEWS_MEMBER;
    if (LIKELY(relation->enums.count == 0))
        return NEWS_NONE;
    bool has_news = observe_labels(self, relation, change->old_row);
    return observe_labels(self, relation, change->new_row) || has_news ? NEWS_MEMBER : NEWS_NONE;
}
