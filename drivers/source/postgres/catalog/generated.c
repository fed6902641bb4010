#include "drivers/source/postgres/catalog/generated.h"

bool generated_must_be_sent(const struct relation_row *relation)
{
    VECTOR_EACH (attribute, relation->attributes)
        if (attribute->can_be_sent &&
            (!attribute->is_generated ||
             (relation->kind == 'r' && (relation->identity == 'f' || attribute->key_place != 0))))
            return true;
    VECTOR_EACH (partition, relation->partitions)
        if (generated_must_be_sent(*partition))
            return true;
    return false;
}

uint64_t fact_of_unwanted(const char *name)
{
    return fact_of(FACT_DOUBT, "unwanted", 0, slice_of(name, strlen(name)));
}
