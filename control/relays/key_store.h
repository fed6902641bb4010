/* The relays' keys, in keys.json in the state folder, which only its owner can read.
 * A revoked key keeps its identity, so that its use is recognised, and loses its secret. */
#pragma once

#include <jansson.h>

#include "drivers/net/tls/tls.h"

struct relay_key {
    char *name;
    struct tls_key tls;
    struct text_list sources; /* that its holder may claim */
    int64_t created_wall;
    bool revoked;
};

struct key_store {
    char *path;
    VECTOR(struct relay_key) keys;
};

/* Free it either way. */
bool key_store_load(struct key_store *self, const char *state_folder, struct error *error);
void key_store_free(struct key_store *self);

/* A key's address holds until the next key is made. */
const struct relay_key *key_store_find(const struct key_store *self,
                                       const uint8_t identity[TLS_IDENTITY_SIZE]);
/* Both are durable when they return the key, and change nothing when they return NULL. */
const struct relay_key *key_store_create(struct key_store *self, const char *name,
                                         const struct text_list *sources, int64_t wall, struct error *error);
const struct relay_key *key_store_revoke(struct key_store *self, const char *name, struct error *error);
bool key_store_has_valid(const struct key_store *self, const char *name);

/* For a cluster, whose nodes pool their keys. */

/* As the file has it, with its secret. */
json_t *relay_key_json(const struct relay_key *key);
/* Adds such a key, or revokes the one that it has. Returns the key if anything has changed. */
const struct relay_key *key_store_merge(struct key_store *self, json_t *entry);
bool key_store_save(const struct key_store *self, struct error *error);
