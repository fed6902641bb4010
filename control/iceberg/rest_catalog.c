#include "control/iceberg/rest_catalog.h"

#include "control/api/json_fields.h"
#include "control/iceberg/metadata.h"
#include "drivers/client/rest/rest.h"
#include "frontier/base/utf8.h"

struct rest_catalog {
    struct iceberg_catalog catalog;
    struct rest_options options;
    struct rest_client *client;
    pthread_mutex_t lock;
    char *root; /* v1/PREFIX/namespaces; set once, under the lock */
};

/* A table's names in the catalog, in the order in which they are tried. */
struct spellings {
    struct iceberg_name items[2];
    size_t count;
};

static bool configure(struct rest_catalog *self, struct error *error)
{
    struct buffer target = {0};
    buffer_append_text(&target, "v1/config");
    if (self->options.warehouse != NULL) {
        buffer_append_text(&target, "?warehouse=");
        url_append_escaped(&target, self->options.warehouse, false);
    }
    long status = 0;
    json_t *answer = rest_call(self->client, buffer_text(&target), NULL, &status, error);
    buffer_free(&target);
    if (answer == NULL)
        return false;
    /* It comes escaped. */
    const char *prefix = field_text(json_object_get(answer, "overrides"), "prefix");
    prefix = *prefix != '\0' ? prefix : field_text(json_object_get(answer, "defaults"), "prefix");
    size_t length = strlen(prefix);
    self->root = text_format("v1/%s%snamespaces", prefix, length > 0 && prefix[length - 1] != '/' ? "/" : "");
    json_decref(answer);
    return true;
}

/* `address` follows "namespaces". */
static json_t *call(struct iceberg_catalog *catalog, const char *address, const json_t *body, long *status,
                    struct error *error)
{
    struct rest_catalog *self = (struct rest_catalog *)catalog;
    *status = 0;
    pthread_mutex_lock(&self->lock);
    bool is_configured = self->root != NULL || configure(self, error);
    pthread_mutex_unlock(&self->lock);
    if (!is_configured)
        return NULL;
    char *target = text_format("%s%s", self->root, address);
    json_t *answer = rest_call(self->client, target, body, status, error);
    free(target);
    return answer;
}

/* Of a table, or with NULL of a namespace's tables. */
static char *address_of(const char *schema, const char *table)
{
    struct buffer address = {0};
    buffer_append_byte(&address, '/');
    url_append_escaped(&address, schema, false);
    buffer_append_text(&address, table != NULL ? "/tables/" : "/tables");
    url_append_escaped(&address, table != NULL ? table : "", false);
    return buffer_text(&address);
}

/* Servers and proxies read the others in different ways, even when they are escaped. */
static bool can_be_in_url(const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if ((uint8_t)*at < ' ' || strchr("/\\%;", *at) != NULL)
            return false;
    return name[strspn(name, ".")] != '\0' && utf8_is_valid(slice_of(name, strlen(name)));
}

static struct spellings spellings_of(const struct iceberg_name *name)
{
    struct iceberg_name plain = {iceberg_plain_name(name->schema), iceberg_plain_name(name->table)};
    if (!can_be_in_url(name->schema) || !can_be_in_url(name->table) ||
        (strcmp(plain.schema, name->schema) == 0 && strcmp(plain.table, name->table) == 0))
        return (struct spellings){{plain}, 1};
    return (struct spellings){{{text_copy(name->schema), text_copy(name->table)}, plain}, 2};
}

static void spellings_free(struct spellings *self)
{
    for (size_t index = 0; index < self->count; index++) {
        free(self->items[index].schema);
        free(self->items[index].table);
    }
}

static bool fail(const char *action, const struct catalog_entry *entry, struct error *error)
{
    return error_set(error, error->kind, "cannot %s the table %s.%s: %s", action, entry->name.schema,
                     entry->name.table, error->text);
}

/* Takes the answer, which may be NULL. */
static bool take_metadata(struct catalog_entry *entry, json_t *answer, struct error *error)
{
    json_t *metadata = json_object_get(answer, "metadata");
    bool has_metadata = json_is_object(metadata);
    if (has_metadata)
        catalog_entry_set(entry, json_incref(metadata));
    else if (answer != NULL)
        error_set(error, ERROR_TRANSIENT, "the catalog answers without the table's metadata");
    json_decref(answer);
    return has_metadata;
}

/* A catalog that ignores case gives the table of a name that differs only in that. */
static bool is_a_namesake(const json_t *metadata, const struct iceberg_name *name)
{
    const char *schema = iceberg_metadata_property(metadata, SCHEMA_NAME_PROPERTY);
    const char *table = iceberg_metadata_property(metadata, TABLE_NAME_PROPERTY);
    return schema != NULL && table != NULL && strcasecmp(schema, name->schema) == 0 &&
           strcasecmp(table, name->table) == 0 &&
           (strcmp(schema, name->schema) != 0 || strcmp(table, name->table) != 0);
}

/* SeaweedFS answers 500 to a name that it does not take. */
static bool is_bad_name(long status, const struct error *error)
{
    static const char *const marks[] = {" name must ", " name cannot ", "invalid table name",
                                        "invalid namespace"};
    for (size_t index = 0; status == 500 && index < COUNT_OF(marks); index++)
        if (strstr(error->text, marks[index]) != NULL)
            return true;
    return status == 400 || status == 422;
}

/* Takes the address. It leaves the entry without metadata if the table is not there. */
static bool load_at(struct iceberg_catalog *self, struct catalog_entry *entry, char *address, bool is_last,
                    struct error *error)
{
    long status = 0;
    bool is_found = take_metadata(entry, call(self, address, NULL, &status, error), error);
    bool is_absent = is_found ? !is_last && is_a_namesake(entry->metadata, &entry->name)
                              : status == 404 || (!is_last && is_bad_name(status, error));
    if (is_absent)
        catalog_entry_set(entry, NULL);
    if (is_found || is_absent) {
        free(entry->address);
        entry->address = is_absent ? NULL : text_copy(address);
    }
    free(address);
    return is_found || is_absent || fail("load", entry, error);
}

static bool load(struct iceberg_catalog *self, struct catalog_entry *entry, struct error *error)
{
    if (entry->address != NULL)
        return load_at(self, entry, text_copy(entry->address), true, error);
    struct spellings names = spellings_of(&entry->name);
    bool done = true;
    for (size_t index = 0; done && entry->address == NULL && index < names.count; index++)
        done = load_at(self, entry, address_of(names.items[index].schema, names.items[index].table),
                       index + 1 == names.count, error);
    spellings_free(&names);
    return done;
}

static bool make_namespace(struct iceberg_catalog *self, const char *schema, long *status,
                           struct error *error)
{
    char *address = address_of(schema, NULL);
    *strrchr(address, '/') = '\0';
    json_t *request = json_pack("{s[s] s{}}", "namespace", schema, "properties");
    json_t *answer = call(self, address, NULL, status, error);
    if (*status == 404)
        answer = call(self, "", request, status, error);
    free(address);
    json_decref(request);
    json_decref(answer);
    /* A user may be allowed to make tables in a namespace without being allowed to see it. */
    return answer != NULL || *status == 409 || *status == 403;
}

/* A catalog that chooses where its tables are refuses a location. */
static bool create_as(struct iceberg_catalog *self, struct catalog_entry *entry,
                      const struct iceberg_name *name, json_t *request, long *status, struct error *error)
{
    if (!make_namespace(self, name->schema, status, error))
        return false;
    char *address = address_of(name->schema, NULL);
    json_object_set_new(request, "name", json_string(name->table));
    json_object_set_new(request, "location", json_string(store_uri(entry->home)));
    json_t *answer = call(self, address, request, status, error);
    if (*status == 400) {
        json_object_del(request, "location");
        answer = call(self, address, request, status, error);
    }
    free(address);
    if (!take_metadata(entry, answer, error))
        return false;
    entry->address = address_of(name->schema, name->table);
    return true;
}

static bool create(struct iceberg_catalog *self, struct catalog_entry *entry, json_t *request,
                   struct error *error)
{
    struct spellings names = spellings_of(&entry->name);
    long status = 0;
    bool done = create_as(self, entry, &names.items[0], request, &status, error);
    /* An attempt whose answer was lost may have made it. */
    bool is_taken = !done && status == 409 && load(self, entry, error);
    done = done || (is_taken && entry->metadata != NULL) ||
           (names.count > 1 && (is_taken || is_bad_name(status, error)) &&
            create_as(self, entry, &names.items[1], request, &status, error));
    spellings_free(&names);
    return done || fail("create", entry, error);
}

static bool commit(struct iceberg_catalog *self, struct catalog_entry *entry, const json_t *request,
                   struct error *error)
{
    long status = 0;
    return take_metadata(entry, call(self, entry->address, request, &status, error), error) ||
           fail("commit to", entry, error);
}

/* Adds the members of all the pages of a listing. */
static bool list_all(struct iceberg_catalog *self, const char *address, const char *field, json_t *all,
                     struct error *error)
{
    struct buffer page = {0};
    buffer_append_text(&page, address);
    long status = 0;
    json_t *answer = NULL;
    while ((answer = call(self, buffer_text(&page), NULL, &status, error)) != NULL) {
        json_array_extend(all, json_object_get(answer, field));
        const char *token = field_text(answer, "next-page-token");
        bool has_more = *token != '\0';
        page.length = strlen(address);
        buffer_append_text(&page, "?pageToken=");
        url_append_escaped(&page, token, false);
        json_decref(answer);
        if (!has_more)
            break;
    }
    buffer_free(&page);
    return answer != NULL ||
           error_set(error, error->kind, "cannot list the catalog's %s: %s", field, error->text);
}

static bool list_namespace(struct iceberg_catalog *self, const char *schema, struct iceberg_names *names,
                           struct error *error)
{
    json_t *tables = json_array();
    char *address = address_of(schema, NULL);
    bool done = list_all(self, address, "identifiers", tables, error);
    EACH_ELEMENT (table, tables) {
        struct catalog_entry entry = {.name = {text_copy(schema), text_copy(field_text(table, "name"))}};
        done = done && load_at(self, &entry, address_of(schema, entry.name.table), true, error);
        iceberg_names_add_own(names, entry.metadata);
        catalog_entry_free(&entry);
    }
    free(address);
    json_decref(tables);
    return done;
}

static bool list(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error)
{
    json_t *namespaces = json_array();
    bool done = list_all(self, "", "namespaces", namespaces, error);
    EACH_ELEMENT (levels, namespaces) {
        const char *schema = json_string_value(json_array_get(levels, 0));
        if (done && schema != NULL && json_array_size(levels) == 1)
            done = list_namespace(self, schema, names, error);
    }
    json_decref(namespaces);
    return done;
}

void rest_options_free(struct rest_options *self)
{
    struct rest_settings *client = &self->client;
    char *texts[] = {self->warehouse,         client->url,       client->ca_file,     client->token_file,
                     client->credential_file, client->oauth_url, client->oauth_scope, client->sigv4_service,
                     client->region};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
}

static void destroy(struct iceberg_catalog *catalog)
{
    struct rest_catalog *self = (struct rest_catalog *)catalog;
    rest_client_destroy(self->client);
    rest_options_free(&self->options);
    pthread_mutex_destroy(&self->lock);
    free(self->root);
    free(self);
}

struct iceberg_catalog *rest_catalog_open(struct store *sink, struct rest_options options,
                                          const atomic_bool *must_stop)
{
    struct rest_catalog *self = NEW(struct rest_catalog);
    self->catalog = (struct iceberg_catalog){.sink = sink,
                                             .places_tables = true,
                                             .load = load,
                                             .create = create,
                                             .commit = commit,
                                             .list = list,
                                             .destroy = destroy};
    self->options = options;
    self->client = rest_client_create(&self->options.client, must_stop);
    pthread_mutex_init(&self->lock, NULL);
    return &self->catalog;
}
