#include "control/cluster/member/key_pool.h"

#include "control/api/requests.h"
#include "drivers/net/tls/credential.h"
#include "drivers/system/log.h"

#define WRITES_MAX 8

void key_pool_take(const struct roster *roster, struct key_store *keys, struct holders *holders)
{
    json_t *known = json_object();
    VECTOR_EACH (key, keys->keys) {
        char *id = hex_format(key->tls.identity, TLS_IDENTITY_SIZE);
        json_object_set_new(known, id, json_boolean(key->revoked));
        free(id);
    }
    bool has_changed = false;
    const char *id = NULL;
    json_t *pooled = NULL;
    json_object_foreach (roster->keys, id, pooled) {
        json_t *entry = json_object_get(pooled, "entry");
        const json_t *is_revoked = json_object_get(known, id);
        bool is_news =
            is_revoked == NULL || (json_is_false(is_revoked) && json_object_get(entry, "secret") == NULL);
        const struct relay_key *key = is_news ? key_store_merge(keys, entry) : NULL;
        has_changed |= key != NULL;
        if (key != NULL && key->revoked)
            holders_revoke(holders, key);
    }
    json_decref(known);
    struct error error;
    if (has_changed && !key_store_save(keys, &error))
        log_warning("%s", error.text);
}

bool key_pool_plan(const struct roster *roster, const struct key_store *keys,
                   struct etcd_transaction *transaction)
{
    size_t count = 0;
    for (size_t index = 0; index < keys->keys.count && count < WRITES_MAX; index++) {
        const struct relay_key *key = &keys->keys.items[index];
        char *id = hex_format(key->tls.identity, TLS_IDENTITY_SIZE);
        const json_t *pooled = json_object_get(roster->keys, id);
        const json_t *entry = json_object_get(pooled, "entry");
        if (!json_is_object(entry) || (key->revoked && json_object_get(entry, "secret") != NULL)) {
            struct buffer text = {0};
            append_json_line(&text, relay_key_json(key));
            roster_put_sealed(roster, transaction, roster_key(KEYS_FOLDER, id),
                              json_integer_value(json_object_get(pooled, "revision")), buffer_text(&text));
            buffer_free(&text);
            count++;
        }
        free(id);
    }
    return count > 0;
}
