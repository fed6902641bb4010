#include "control/api/relay_views.h"

#include "control/api/json_fields.h"

#define KEY_SOURCES_LISTED 20

static json_t *view_claims(const struct relays_status *relays)
{
    json_t *views = json_array();
    VECTOR_EACH (claim, relays->claims)
        json_array_append_new(views, json_pack("{so so ss sb}", "source", json_text(claim->source), "key",
                                               json_text(claim->key), "address", claim->address, "silent",
                                               claim->is_silent));
    return views;
}

static json_t *view_key(const struct relays_status *relays, const struct key_status *key)
{
    size_t connected = 0;
    const struct claimed_source *shown = NULL;
    VECTOR_EACH (claim, relays->claims)
        if (claim->key == key->name) {
            connected++;
            shown = shown == NULL || claim->is_silent ? claim : shown;
        }
    struct text_list first = {key->sources->items, LESSER(key->sources->count, KEY_SOURCES_LISTED)};
    return json_pack("{so ss so so so ss? sb}", "name", json_text(key->name), "state",
                     key->is_revoked ? "revoked" : "valid", "sources", json_texts(&first), "source_count",
                     json_count(key->sources->count), "connected", json_count(connected), "address",
                     shown != NULL ? shown->address : NULL, "silent", shown != NULL && shown->is_silent);
}

static json_t *view_refusal(const struct refused_caller *caller, int64_t now_ns)
{
    return json_pack("{ss ss so so ss so so}", "reason", refusal_name(caller->reason), "text",
                     refusal_text(caller->reason), "key", json_text_or_null(caller->key), "source",
                     json_text_or_null(caller->source[0] != '\0' ? caller->source : NULL), "address",
                     caller->host, "count", json_count(caller->count), "age_seconds",
                     json_seconds(GREATER(now_ns - caller->last_ns, 0)));
}

static json_t *view_keys_and_refusals(const struct relays_status *relays)
{
    json_t *keys = json_array();
    json_t *refusals = json_array();
    VECTOR_EACH (key, relays->keys)
        json_array_append_new(keys, view_key(relays, key));
    for (size_t index = 0; index < relays->refusals->count; index++)
        json_array_append_new(refusals, view_refusal(&relays->refusals->latest[index], relays->now_ns));
    return json_pack("{so so so}", "keys", keys, "key_count", json_count(relays->key_count), "refusals",
                     refusals);
}

static json_t *view_totals(const struct refusals *refusals, const char *prefix)
{
    json_t *totals = json_object();
    for (enum refusal refusal = 0; refusal < REFUSALS; refusal++) {
        char *field = text_format("%s%s", prefix, refusal_name(refusal));
        json_object_set_new(totals, field, json_count(refusals->totals[refusal]));
        free(field);
    }
    return totals;
}

json_t *view_relays(const struct relays_status *relays)
{
    if (relays->refusals == NULL)
        return json_null();
    json_t *view =
        json_pack("{so so}", "connected", view_claims(relays), "refused", view_totals(relays->refusals, ""));
    json_object_update_new(view, view_keys_and_refusals(relays));
    return view;
}

json_t *view_relays_counted(const struct relays_status *relays)
{
    if (relays->refusals == NULL)
        return json_null();
    json_t *view =
        json_pack("{so so}", "connected", json_count(relays->claims.count), "links", view_claims(relays));
    json_object_update_new(view, view_totals(relays->refusals, "refused_"));
    json_object_update_new(view, view_keys_and_refusals(relays));
    return view;
}
