#include "drivers/source/postgres/catalog/bounds.h"

#include "frontier/base/utf8.h"

#define KEY_COLUMNS_MAX 32
#define HASH_OPENING "FOR VALUES WITH (modulus "

/* In another encoding, a bound may have a byte that the server cannot send. */
#define PARTITIONS_SQL                                                                                    \
    "SELECT oid, bound FROM pg_class, pg_get_expr(relpartbound, 0) bound WHERE relpartbound IS NOT NULL " \
    "AND (getdatabaseencoding() = 'UTF8' OR bound ~ '^[ -~]*$') ORDER BY oid"
/* For each column of a partition key: whether values are equal just when their texts are, and whether text
 * sorts by its bytes. An expression has no name. */
#define KEYS_SQL                                                                           \
    "SELECT partrelid, attname, opcdefault AND (key.collid = 0 AND opcname <> 'enum_ops' " \
    "  OR key.collid = attcollation AND collisdeterministic IS NOT FALSE "                 \
    "  AND getdatabaseencoding() = 'UTF8'), collname IN ('C', 'POSIX') "                   \
    "FROM pg_partitioned_table CROSS JOIN unnest(partattrs::int2[], partclass::oid[], "    \
    "  partcollation::oid[]) WITH ORDINALITY key(number, class, collid, place) "           \
    "JOIN pg_opclass o ON o.oid = class LEFT JOIN pg_collation c ON c.oid = key.collid "   \
    "LEFT JOIN pg_attribute ON attrelid = partrelid AND attnum = number ORDER BY partrelid, place"

struct key_column {
    char *name;
    enum compared_type type;
    bool is_ordered;
    bool is_required;
};

/* A partition key. It has no columns if a reader could not compare one of them. */
struct key {
    struct key_column items[KEY_COLUMNS_MAX];
    size_t count;
};

struct description {
    const struct bounds *bounds;
    const struct types *types;
    struct table *table;
};

bool bounds_load(struct bounds *self, struct database *database, PGconn *connection)
{
    self->of_partitions = database_query(database, connection, PARTITIONS_SQL);
    self->of_keys = database_query(database, connection, KEYS_SQL);
    return !database_failed(database);
}

void bounds_free(struct bounds *self)
{
    PQclear(self->of_partitions);
    PQclear(self->of_keys);
}

/* The first row whose first column is at least `oid`. */
static int first_row(const PGresult *result, uint32_t oid)
{
    int low = 0;
    for (int high = PQntuples(result); low < high;) {
        int middle = (low + high) / 2;
        if (result_number(result, middle, 0) < oid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *bound_of(const struct description *self, const struct relation_row *partition)
{
    const PGresult *result = self->bounds->of_partitions;
    int row = first_row(result, partition->oid);
    return result_number(result, row, 0) == partition->oid ? PQgetvalue(result, row, 1) : "";
}

/* A change that leaves large values out is sure to have only the key's. */
static bool is_in_every_change(const struct layout *layout, size_t index)
{
    VECTOR_EACH (key_index, layout->key)
        if (*key_index == index)
            return true;
    return layout->key.count == 0;
}

static bool read_key_column(const struct description *self, int row, struct key_column *key_column)
{
    const PGresult *result = self->bounds->of_keys;
    const struct layout *layout = &self->table->layout;
    const char *name = PQgetvalue(result, row, 1);
    size_t index = 0;
    while (index < layout->columns.count && strcmp(layout->columns.items[index].name, name) != 0)
        index++;
    if (index == layout->columns.count || !is_in_every_change(layout, index) ||
        layout->columns.items[index].treatment != TREATMENT_PLAIN || !result_flag(result, row, 2) ||
        !utf8_is_valid(slice_of(name, strlen(name))))
        return false;
    const struct type *type = types_base(self->types, self->table->type_oids.items[index]);
    uint32_t oid = type != NULL ? type->oid : 0;
    bool is_integer = oid == OID_INT2 || oid == OID_INT4 || oid == OID_INT8;
    bool is_time = oid == OID_DATE || oid == OID_TIMESTAMP || oid == OID_TIMESTAMPTZ;
    bool is_text = oid == OID_TEXT || oid == OID_VARCHAR;
    bool is_label = type != NULL && type->category == 'e';
    *key_column = (struct key_column){.name = layout->columns.items[index].name,
                                      .type = is_integer ? COMPARED_INTEGER
                                              : is_time  ? COMPARED_TIME
                                                         : COMPARED_TEXT,
                                      .is_ordered = is_text ? result_flag(result, row, 3) : !is_label,
                                      .is_required = layout->columns.items[index].is_required};
    return is_integer || is_time || is_text || oid == OID_UUID || oid == OID_BOOL ||
           (is_label && type->json_cast[0] == '\0');
}

static struct key key_of(const struct description *self, const struct relation_row *parent)
{
    const PGresult *result = self->bounds->of_keys;
    struct key key = {0};
    for (int row = first_row(result, parent->oid); result_number(result, row, 0) == parent->oid; row++)
        if (key.count == KEY_COLUMNS_MAX || !read_key_column(self, row, &key.items[key.count++]))
            return (struct key){0};
    return key;
}

static bool take(const char **at, const char *words)
{
    bool is_there = strncmp(*at, words, strlen(words)) == 0;
    *at += is_there ? strlen(words) : 0;
    return is_there;
}

/* From the server's ISO form to JSON's. False for a year outside 1 to 9999. */
static bool respell_time(struct buffer *value)
{
    char *text = buffer_text(value);
    if (strstr(text, "infinity") != NULL)
        return true;
    if (strspn(text, "0123456789") != 4 || strstr(text, "BC") != NULL)
        return false;
    char *space = strchr(text, ' ');
    char *zone = strchr(text, '+');
    if (space != NULL)
        *space = 'T';
    if (zone != NULL) {
        *zone = 'Z';
        value->length = (size_t)(zone + 1 - text);
    }
    return true;
}

static bool take_value(const char **at, const struct key_column *column, struct buffer *value)
{
    value->length = 0;
    if (take(at, "'")) {
        while (**at != '\0' && (!take(at, "'") || **at == '\''))
            buffer_append_byte(value, (uint8_t) * (*at)++);
    } else {
        buffer_append(value, *at, strcspn(*at, ",)"));
        *at += value->length;
    }
    return utf8_is_valid(buffer_slice(value)) && (column->type != COMPARED_TIME || respell_time(value));
}

static void add_condition(struct box *box, const struct key_column *column, enum compared_by comparison,
                          char *value)
{
    box_add(box, (struct condition){column->name, column->type, comparison, value});
}

static bool take_list(const char **at, const struct key *key, struct region *region)
{
    struct buffer value = {0};
    bool is_sound = true;
    do {
        bool is_null = take(at, "NULL");
        is_sound = is_null || take_value(at, key->items, &value);
        add_condition(VECTOR_PUSH(*region), key->items, COMPARE_EQUAL, is_null ? NULL : buffer_text(&value));
    } while (is_sound && take(at, ", "));
    buffer_free(&value);
    return is_sound;
}

/* The rows at or above a lower bound, or below an upper one. Each column decides where those before it are
 * equal, and an infinite one decides for all that follow. */
static bool take_range_end(const char **at, const struct key *key, bool is_lower, struct region *region)
{
    struct box equal = {0};
    struct buffer value = {0};
    bool is_sound = true;
    bool is_decided = false;
    for (const struct key_column *column = key->items; column < key->items + key->count; column++) {
        take(at, ", ");
        bool takes_all = take(at, is_lower ? "MINVALUE" : "MAXVALUE");
        bool takes_none = !takes_all && take(at, is_lower ? "MAXVALUE" : "MINVALUE");
        if (takes_all && !is_decided)
            box_add_all(VECTOR_PUSH(*region), &equal);
        if ((is_decided |= takes_all || takes_none))
            continue;
        is_sound &= take_value(at, column, &value) && column->is_ordered;
        bool is_last = column + 1 == key->items + key->count;
        struct box *box = VECTOR_PUSH(*region);
        box_add_all(box, &equal);
        add_condition(box, column,
                      !is_lower ? COMPARE_LESS
                      : is_last ? COMPARE_AT_LEAST
                                : COMPARE_GREATER,
                      buffer_text(&value));
        add_condition(&equal, column, COMPARE_EQUAL, buffer_text(&value));
    }
    box_free(&equal);
    buffer_free(&value);
    return is_sound;
}

static bool take_range(const char **at, const struct key *key, struct region *region)
{
    struct region ends[2] = {{0}, {0}};
    bool is_sound = take_range_end(at, key, true, &ends[0]) && take(at, ") TO (") &&
                    take_range_end(at, key, false, &ends[1]);
    *region = region_intersect(&ends[0], &ends[1]);
    /* No range has a null, even in a column that does not decide. */
    VECTOR_EACH (box, *region)
        if (key->count > 1 || box->count == 0)
            for (size_t index = 0; index < key->count; index++)
                if (!key->items[index].is_required)
                    add_condition(box, &key->items[index], COMPARE_UNEQUAL, NULL);
    region_free(&ends[0]);
    region_free(&ends[1]);
    return is_sound;
}

static bool take_hash(const char **at, const struct key *key, struct region *region)
{
    char *end = NULL;
    unsigned long modulus = strtoul(*at, &end, 10);
    *at = end;
    if (key->count != 1 || key->items->type != COMPARED_INTEGER || !take(at, ", remainder "))
        return false;
    char *partition = text_format("%lu/%lu", strtoul(*at, &end, 10), modulus);
    add_condition(VECTOR_PUSH(*region), key->items, COMPARE_HASH, partition);
    free(partition);
    *at = end;
    return true;
}

static bool take_bound(const char **at, const struct key *key, struct region *region)
{
    if (take(at, "FOR VALUES IN ("))
        return take_list(at, key, region);
    if (take(at, "FOR VALUES FROM ("))
        return take_range(at, key, region);
    return take(at, HASH_OPENING) && take_hash(at, key, region);
}

/* Within its parent's; empty if it has none. */
static struct region region_of(const char *bound, const struct key *key, const struct region *parent)
{
    struct region own = {0};
    bool is_sound = key->count > 0 && take_bound(&bound, key, &own) && strcmp(bound, ")") == 0;
    struct region region = is_sound ? region_intersect(parent, &own) : (struct region){0};
    region_free(&own);
    return region;
}

/* Whether it is a leaf, or is divided by hash with no room for another partition. */
static bool is_filled(const struct description *self, const struct relation_row *relation)
{
    double share = relation->kind == 'r';
    VECTOR_EACH (partition, relation->partitions) {
        const char *bound = bound_of(self, *partition);
        if (!take(&bound, HASH_OPENING) || !is_filled(self, *partition))
            return false;
        share += 1 / strtod(bound, NULL);
    }
    return share > 1 - 1e-10; /* a modulus is below 2^31 */
}

static void share_region(const struct description *self, const struct relation_row *relation,
                         const struct region *region, uint32_t owner)
{
    struct partition *leaf = partitions_find(&self->table->partitions, relation->oid);
    if (leaf != NULL) {
        region_add_all(&leaf->region, region);
        leaf->region_owner = owner;
    }
    VECTOR_EACH (partition, relation->partitions)
        share_region(self, *partition, region, owner);
}

static void describe_partitions(const struct description *self, const struct relation_row *parent,
                                const struct region *parent_region)
{
    struct key key = key_of(self, parent);
    VECTOR_EACH (partition, parent->partitions) {
        struct region region = region_of(bound_of(self, *partition), &key, parent_region);
        if (region.count > 0 && is_filled(self, *partition))
            share_region(self, *partition, &region, (*partition)->oid);
        else if (region.count > 0)
            describe_partitions(self, *partition, &region);
        region_free(&region);
    }
}

void bounds_describe(const struct bounds *self, const struct relation_row *root, const struct types *types,
                     struct table *table)
{
    struct box everything = {0};
    describe_partitions(&(struct description){self, types, table}, root, &(struct region){&everything, 1});
}
