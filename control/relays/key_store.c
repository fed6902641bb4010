#include "control/relays/key_store.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

#include "dataplane/wire/claim.h"
#include "drivers/disk/disk.h"
#include "drivers/net/cipher/cipher.h"
#include "drivers/net/tls/credential.h"
#include "drivers/net/tls/secret_file.h"

#define FORMAT_VERSION 1
#define KEY_NAME_MAX 64
#define KEY_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static void key_free(struct relay_key *key)
{
    free(key->name);
    text_list_free(&key->sources);
    explicit_bzero(key, sizeof *key);
}

void key_store_free(struct key_store *self)
{
    VECTOR_EACH (key, self->keys)
        key_free(key);
    VECTOR_FREE(self->keys);
    free(self->path);
}

static bool read_key(struct relay_key *key, json_t *entry)
{
    const char *name = NULL;
    const char *identity = NULL;
    const char *secret = NULL;
    json_t *sources = NULL;
    json_int_t created = 0;
    if (json_unpack(entry, "{s:s, s:s, s?s, s:o, s:I}", "name", &name, "identity", &identity, "secret",
                    &secret, "sources", &sources, "created", &created) != 0)
        return false;
    *key = (struct relay_key){.name = text_copy(name), .created_wall = created, .revoked = secret == NULL};
    for (size_t index = 0; json_is_string(json_array_get(sources, index)); index++)
        text_list_add(&key->sources, json_string_value(json_array_get(sources, index)));
    return key->sources.count == json_array_size(sources) &&
           hex_parse(identity, key->tls.identity, TLS_IDENTITY_SIZE) &&
           (key->revoked || hex_parse(secret, key->tls.secret, TLS_SECRET_SIZE));
}

bool key_store_load(struct key_store *self, const char *state_folder, struct error *error)
{
    *self = (struct key_store){.path = text_format("%s/keys.json", state_folder)};
    if (access(self->path, R_OK) != 0)
        return errno == ENOENT || error_set(error, ERROR_FATAL, "cannot read %s: %s; give it to this user",
                                            self->path, strerror(errno));
    json_t *document = json_load_file(self->path, 0, NULL);
    json_t *entries = json_object_get(document, "keys");
    bool is_sound =
        json_integer_value(json_object_get(document, "version")) == FORMAT_VERSION && json_is_array(entries);
    for (size_t index = 0; is_sound && index < json_array_size(entries); index++)
        is_sound = read_key(VECTOR_PUSH(self->keys), json_array_get(entries, index));
    json_decref(document);
    return is_sound ||
           error_set(error, ERROR_FATAL,
                     "%s is damaged or of a newer release; restore it, or remove it and make new keys",
                     self->path);
}

json_t *relay_key_json(const struct relay_key *key)
{
    json_t *sources = json_array();
    VECTOR_EACH (source, key->sources)
        json_array_append_new(sources, json_string(*source));
    char *identity = hex_format(key->tls.identity, TLS_IDENTITY_SIZE);
    char *secret = hex_format(key->tls.secret, TLS_SECRET_SIZE);
    json_t *entry =
        json_pack("{s:s, s:s, s:s*, s:o, s:I}", "name", key->name, "identity", identity, "secret",
                  key->revoked ? NULL : secret, "sources", sources, "created", (json_int_t)key->created_wall);
    free(identity);
    free(secret);
    return entry;
}

bool key_store_save(const struct key_store *self, struct error *error)
{
    json_t *entries = json_array();
    VECTOR_EACH (key, self->keys)
        json_array_append_new(entries, relay_key_json(key));
    json_t *document = json_pack("{s:i, s:o}", "version", FORMAT_VERSION, "keys", entries);
    char *text = json_dumps(document, JSON_INDENT(1));
    INVARIANT(text != NULL);
    int result = secret_file_replace(self->path, text);
    free(text);
    json_decref(document);
    return result == 0 || error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", self->path,
                                    strerror(-result), disk_remedy(-result));
}

const struct relay_key *key_store_find(const struct key_store *self,
                                       const uint8_t identity[TLS_IDENTITY_SIZE])
{
    VECTOR_EACH (key, self->keys)
        if (memcmp(key->tls.identity, identity, TLS_IDENTITY_SIZE) == 0)
            return key;
    return NULL;
}

static struct relay_key *find_valid(const struct key_store *self, const char *name)
{
    VECTOR_EACH (key, self->keys)
        if (!key->revoked && strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

bool key_store_has_valid(const struct key_store *self, const char *name)
{
    return find_valid(self, name) != NULL;
}

static bool check_new_key(const struct key_store *self, const char *name, const struct text_list *sources,
                          struct error *error)
{
    size_t length = strlen(name);
    if (length == 0 || length > KEY_NAME_MAX || strspn(name, KEY_NAME_CHARACTERS) != length)
        return error_set(error, ERROR_USAGE,
                         "a key's name takes 1 to %d letters, digits, dots, dashes and underscores",
                         KEY_NAME_MAX);
    if (sources->count == 0)
        return error_set(error, ERROR_USAGE, "a key needs the sources that it may claim, as in --source eu");
    VECTOR_EACH (source, *sources)
        if (**source == '\0' || strlen(*source) > CLAIMED_NAME_MAX || strchr(*source, '=') != NULL ||
            strstr(*source, "://") != NULL)
            return error_set(error, ERROR_USAGE,
                             "give a source's name alone, in 1 to %d bytes; its URL goes to tidemark-relay",
                             CLAIMED_NAME_MAX);
    return !key_store_has_valid(self, name) ||
           error_set(error, ERROR_FATAL, "there is a key named %s; choose another name, or revoke it first",
                     name);
}

const struct relay_key *key_store_create(struct key_store *self, const char *name,
                                         const struct text_list *sources, int64_t wall, struct error *error)
{
    if (!check_new_key(self, name, sources, error))
        return NULL;
    struct relay_key *key = VECTOR_PUSH(self->keys);
    *key = (struct relay_key){.name = text_copy(name), .created_wall = wall};
    cipher_random(key->tls.identity, TLS_IDENTITY_SIZE);
    cipher_random(key->tls.secret, TLS_SECRET_SIZE);
    key->sources = text_list_copy(sources);
    text_list_drop_repeats(&key->sources);
    if (key_store_save(self, error))
        return key;
    key_free(key);
    self->keys.count--;
    return NULL;
}

const struct relay_key *key_store_revoke(struct key_store *self, const char *name, struct error *error)
{
    struct relay_key *key = find_valid(self, name);
    if (key == NULL) {
        error_set(error, ERROR_FATAL, "no key in use is named %.*s; `tidemark key list` shows them",
                  (int)strspn(name, KEY_NAME_CHARACTERS), name);
        return NULL;
    }
    key->revoked = true;
    if (!key_store_save(self, error)) {
        key->revoked = false;
        return NULL;
    }
    explicit_bzero(key->tls.secret, TLS_SECRET_SIZE);
    return key;
}

const struct relay_key *key_store_merge(struct key_store *self, json_t *entry)
{
    struct relay_key met = {0};
    bool is_sound = read_key(&met, entry);
    struct relay_key *known = is_sound ? (struct relay_key *)key_store_find(self, met.tls.identity) : NULL;
    if (is_sound && known == NULL) {
        *(known = VECTOR_PUSH(self->keys)) = met;
        return known;
    }
    bool revokes = known != NULL && met.revoked && !known->revoked;
    key_free(&met);
    if (!revokes)
        return NULL;
    known->revoked = true;
    explicit_bzero(known->tls.secret, TLS_SECRET_SIZE);
    return known;
}
