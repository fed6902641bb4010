#include "drivers/source/postgres/catalog/facts.h"

#define KIND_MASK UINT64_C(3)

uint64_t fact_of(enum fact_kind kind, const char *subject, uint64_t number, struct slice bytes)
{
    uint64_t hash = bytes_hash(bytes.data, bytes.length, bytes_hash(subject, strlen(subject), number));
    return (hash & ~KIND_MASK) | kind;
}

static uint64_t hash_name(const char *name, uint64_t seed)
{
    return bytes_hash(name, strlen(name), seed);
}

uint64_t fact_of_columns(const struct layout *layout, const uint32_t *type_oids)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < layout->columns.count; index++)
        hash = hash_name(layout->columns.items[index].name, hash + type_oids[index]);
    return fact_of(FACT_VALUES, "columns", hash, slice_of("", 0));
}

uint64_t fact_of_structure(const struct layout *layout, uint32_t columns_ever)
{
    uint64_t hash = columns_ever;
    VECTOR_EACH (column, layout->columns)
        hash = hash_name(column->shape, hash + column->id);
    return fact_of(FACT_VALUES, "structure", hash, slice_of("", 0));
}

uint64_t fact_of_key(const struct layout *layout)
{
    uint64_t hash = 0;
    VECTOR_EACH (index, layout->key) {
        const struct column *column = &layout->columns.items[*index];
        hash = hash_name(column->shape, hash_name(column->name, hash));
    }
    return fact_of(FACT_ROWS, "key", hash, slice_of("", 0));
}

/* Another type can show the same bytes otherwise, with no rewrite: a cidr as an inet loses its /32. */
uint64_t fact_of_key_types(const struct layout *layout, const uint32_t *type_oids, const struct types *types)
{
    uint64_t hash = 0;
    VECTOR_EACH (index, layout->key) {
        const struct type *base = types_base(types, type_oids[*index]);
        uint32_t oid = base != NULL ? base->oid : type_oids[*index];
        hash = hash_name("type", hash + (oid == OID_VARCHAR ? OID_TEXT : oid));
    }
    return fact_of(FACT_ROWS, "key types", hash, slice_of("", 0));
}

uint64_t fact_of_few_digits(uint32_t column, bool in_key)
{
    return fact_of(in_key ? FACT_ROWS : FACT_VALUES, "few digits", column, slice_of("", 0));
}

uint64_t fact_of_identity(char identity)
{
    return fact_of(FACT_DOUBT, "identity", (uint8_t)identity, slice_of("", 0));
}

uint64_t fact_of_leaf(uint32_t oid)
{
    return fact_of(FACT_ROWS, "leaf", oid, slice_of("", 0));
}

static uint64_t fact_about_leaf(enum fact_kind kind, const char *subject, uint64_t number, uint32_t leaf_oid)
{
    uint8_t oid[4];
    store_le32(oid, leaf_oid);
    return fact_of(kind, subject, number, slice_of(oid, sizeof oid));
}

uint64_t fact_of_lineage(uint32_t leaf_oid, uint64_t lineage)
{
    return fact_about_leaf(FACT_ROWS, "lineage", lineage, leaf_oid);
}

uint64_t fact_of_storage(uint32_t leaf_oid, uint32_t filenode)
{
    return fact_about_leaf(FACT_STORAGE, "storage", filenode, leaf_oid);
}

uint64_t fact_of_emptied(uint32_t leaf_oid)
{
    return fact_of(FACT_ROWS, "emptied", leaf_oid, slice_of("", 0));
}

uint64_t fact_of_label(uint32_t enum_oid, struct slice label, bool in_key)
{
    return fact_of(in_key ? FACT_ROWS : FACT_VALUES, "label", enum_oid, label);
}

static size_t place_of(const struct facts *facts, uint64_t fact)
{
    size_t low = 0;
    for (size_t high = facts->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (facts->items[middle] < fact)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool facts_have(const struct facts *facts, uint64_t fact)
{
    size_t place = place_of(facts, fact);
    return place < facts->count && facts->items[place] == fact;
}

bool facts_add(struct facts *facts, uint64_t fact)
{
    if (facts_have(facts, fact))
        return false;
    size_t place = place_of(facts, fact);
    (void)VECTOR_PUSH(*facts);
    memmove(&facts->items[place + 1], &facts->items[place], (facts->count - 1 - place) * sizeof fact);
    facts->items[place] = fact;
    return true;
}

static uint64_t fact_of_pair(enum fact_kind kind, const char *subject, uint32_t oid, uint32_t number)
{
    return fact_of(kind, subject, (uint64_t)oid << 32 | number, slice_of("", 0));
}

uint64_t fact_of_naming(uint32_t label_oid, uint32_t xid, bool in_key)
{
    return fact_of_pair(in_key ? FACT_ROWS : FACT_DOUBT, "naming", label_oid, xid);
}

/* The log shows the labels that a plain enum column uses. It does not for one inside another value, where a
 * new label may have been used under another name. */
static void add_labels(struct facts *facts, const struct type *type, bool in_key, bool nested)
{
    enum fact_kind doubt = in_key ? FACT_ROWS : FACT_DOUBT;
    VECTOR_EACH (part, type->parts) {
        struct slice label = slice_of(part->name, strlen(part->name));
        facts_add(facts, fact_of_label(type->oid, label, in_key));
        facts_add(facts, fact_of_label(part->oid, label, in_key)); /* two labels may swap their names */
        facts_add(facts, fact_of_naming(part->oid, part->version, in_key));
    }
    if (nested)
        facts_add(facts, fact_of_pair(doubt, "labels", type->oid, (uint32_t)type->parts.count));
}

static void add_type(struct facts *facts, const struct types *types, uint32_t oid, bool in_key, bool nested)
{
    const struct type *type = types_base(types, oid);
    if (type == NULL)
        return;
    if (type->category == 'a' || type->category == 'r' || type->category == 'm')
        add_type(facts, types, type->inner, in_key, true);
    if (type->category == 'e')
        add_labels(facts, type, in_key, nested);
    if (type->category != 'c')
        return;
    /* A field that is dropped and added again leaves the shape as it was, and the values not. */
    enum fact_kind kind = in_key ? FACT_ROWS : FACT_VALUES;
    facts_add(facts, fact_of_pair(kind, "fields ever", type->oid, type->fields_ever));
    facts_add(facts, fact_of_pair(kind, "fields", type->oid, (uint32_t)type->parts.count));
    VECTOR_EACH (field, type->parts)
        add_type(facts, types, field->oid, in_key, true);
}

void facts_add_type(struct facts *facts, const struct types *types, uint32_t oid, bool in_key)
{
    add_type(facts, types, oid, in_key, false);
}

unsigned facts_lost(const struct facts *before, const struct facts *after, const struct facts *explained)
{
    unsigned kinds = 0;
    VECTOR_EACH (fact, *before)
        if (!facts_have(after, *fact) && !facts_have(explained, *fact))
            kinds |= 1U << (*fact & KIND_MASK);
    return kinds;
}
