#include "control/api/json_fields.h"
#include "control/relays/listener.h"
#include "drivers/net/tls/credential.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

struct relays_status relay_listener_describe(struct link_supply *supply)
{
    const struct relay_listener *self = (struct relay_listener *)supply;
    size_t keys = self->keys.keys.count;
    struct relays_status status = {
        .now_ns = clock_steady_ns(), .key_count = keys, .refusals = &self->refusals};
    VECTOR_EACH (holder, self->holders)
        if ((*holder)->links.count > 0) {
            struct claimed_source *claim = VECTOR_PUSH(status.claims);
            *claim = (struct claimed_source){.source = (*holder)->source, .key = (*holder)->key_name};
            endpoint_format(&(*holder)->peer, claim->address);
        }
    for (size_t index = keys - LESSER(keys, KEYS_LISTED_MAX); index < keys; index++) {
        const struct relay_key *key = &self->keys.keys.items[index];
        *VECTOR_PUSH(status.keys) = (struct key_status){key->name, &key->sources, key->revoked};
    }
    return status;
}

static json_t *describe_key(const struct relay_key *key)
{
    char created[TIMESTAMP_TEXT_SIZE];
    return json_pack("{s:s, s:s, s:o, s:s}", "name", key->name, "state", key->revoked ? "revoked" : "valid",
                     "sources", json_texts(&key->sources), "created",
                     timestamp_format_iso(key->created_wall, created));
}

static json_t *create_key(void *context, const json_t *request, struct error *error)
{
    struct relay_listener *self = context;
    struct text_list sources = {0};
    const char *name = json_require_text(request, "name", error);
    const struct relay_key *key = name != NULL && json_read_texts(request, "sources", &sources, error)
                                      ? key_store_create(&self->keys, name, &sources, clock_wall_ns(), error)
                                      : NULL;
    text_list_free(&sources);
    if (key == NULL)
        return NULL;
    log_info("key %s is made", key->name);
    json_t *result = describe_key(key);
    char *credential =
        credential_format(&key->tls, self->nodes != NULL ? self->nodes : self->settings.advertised);
    json_object_set_new(result, "credential", json_text(credential));
    free(credential);
    return result;
}

static json_t *list_keys(void *context, const json_t *request, struct error *error)
{
    (void)request;
    (void)error;
    const struct relay_listener *self = context;
    json_t *keys = json_array();
    VECTOR_EACH (key, self->keys.keys)
        json_array_append_new(keys, describe_key(key));
    return json_pack("{s:o}", "keys", keys);
}

static json_t *revoke_key(void *context, const json_t *request, struct error *error)
{
    struct relay_listener *self = context;
    const char *name = json_require_text(request, "name", error);
    if (name == NULL)
        return NULL;
    /* Keys that different nodes have brought into a cluster may share a name. */
    const struct relay_key *key = NULL;
    do {
        if ((key = key_store_revoke(&self->keys, name, error)) == NULL)
            return NULL;
        log_info("key %s is revoked", key->name);
        holders_revoke(&self->holders, key);
    } while (key_store_has_valid(&self->keys, name));
    return describe_key(key);
}

struct verb_table relay_listener_verbs(struct relay_listener *self)
{
    static const struct verb verbs[] = {
        {"key.create", create_key}, {"key.list", list_keys}, {"key.revoke", revoke_key}, {0}};
    return (struct verb_table){verbs, self};
}
