#include "drivers/postgres/facts.h"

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

uint64_t fact_of_key(const struct layout *layout)
{
    uint64_t hash = 0;
    VECTOR_EACH (index, layout->key) {
        const struct column *column = &layout->columns.items[*index];
        hash = hash_name(column->shape, hash_name(column->name, hash));
    }
    return fact_of(FACT_ROWS, "key", hash, slice_of("", 0));
}

uint64_t fact_of_leaf(uint32_t oid)
{
    return fact_of(FACT_ROWS, "leaf", oid, slice_of("", 0));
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

/* The log shows the labels that a plain enum column uses. It does not for one inside another value. */
static void add_labels(struct facts *facts, const struct types *types, uint32_t oid, bool in_key, bool nested)
{
    const struct type *type = types_base(types, oid);
    if (type == NULL)
        return;
    if (type->category == 'a' || type->category == 'r' || type->category == 'm')
        add_labels(facts, types, type->inner, in_key, true);
    VECTOR_EACH (part, type->parts) {
        struct slice label = slice_of(part->name, strlen(part->name));
        if (type->category == 'c') {
            add_labels(facts, types, part->oid, in_key, true);
        } else {
            facts_add(facts, fact_of_label(type->oid, label, in_key));
            facts_add(facts, fact_of_label(part->oid, label, in_key)); /* two labels may swap their names */
        }
    }
    if (type->category == 'e' && nested)
        facts_add(facts, fact_of(in_key ? FACT_ROWS : FACT_DOUBT, "labels",
                                 (uint64_t)type->oid << 32 | type->parts.count, slice_of("", 0)));
}

void facts_add_labels(struct facts *facts, const struct types *types, uint32_t oid, bool in_key)
{
    add_labels(facts, types, oid, in_key, false);
}

unsigned facts_lost(const struct facts *before, const struct facts *after)
{
    unsigned kinds = 0;
    VECTOR_EACH (fact, *before)
        if (!facts_have(after, *fact))
            kinds |= 1U << (*fact & KIND_MASK);
    return kinds;
}
