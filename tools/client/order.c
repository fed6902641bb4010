#include "tools/client/order.h"

enum key_standing {
    KEY_SILENT,
    KEY_LACKING,
    KEY_WELL,
    KEY_REVOKED,
    KEY_STANDINGS
};

static int by_rank(const void *a, const void *b)
{
    double left = field_number(*(const json_t *const *)a, "rank");
    double right = field_number(*(const json_t *const *)b, "rank");
    return (left > right) - (left < right);
}

struct json_list worst_first(const json_t *ranked)
{
    struct json_list list = {0};
    EACH_ELEMENT (item, ranked)
        *VECTOR_PUSH(list) = item;
    VECTOR_SORT(list, by_rank);
    return list;
}

static enum key_standing standing_of(const json_t *key)
{
    return strcmp(field_text(key, "state"), "revoked") == 0                     ? KEY_REVOKED
           : field_is_true(key, "silent")                                       ? KEY_SILENT
           : field_number(key, "connected") < field_number(key, "source_count") ? KEY_LACKING
                                                                                : KEY_WELL;
}

struct json_list keys_worst_first(const json_t *relays)
{
    struct json_list list = {0};
    for (enum key_standing standing = 0; standing < KEY_STANDINGS; standing++)
        EACH_ELEMENT (key, json_object_get(relays, "keys"))
            if (standing_of(key) == standing)
                *VECTOR_PUSH(list) = key;
    return list;
}
