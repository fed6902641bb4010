#include "control/iceberg/catalog.h"

#include "control/iceberg/folder_catalog.h"
#include "control/iceberg/rest_catalog.h"

#define TEXT_OPTION(name, field, help)                                               \
    {                                                                                \
        name, OPTION_TEXT, offsetof(struct rest_options, field), NULL, NULL, 0, help \
    }

const struct option_spec iceberg_catalog_options[] = {
    TEXT_OPTION("catalog", client.url, "the URL of an Iceberg REST catalog, without /v1"),
    TEXT_OPTION("catalog_warehouse", warehouse, "the warehouse to ask that catalog for"),
    TEXT_OPTION("catalog_token_file", client.token_file,
                "a file with a bearer token; or set " TOKEN_VARIABLE),
    TEXT_OPTION("catalog_credential_file", client.credential_file,
                "a file with CLIENT_ID:SECRET for OAuth; or set " CREDENTIAL_VARIABLE),
    TEXT_OPTION("catalog_oauth_url", client.oauth_url,
                "where OAuth tokens come from, if not from the catalog"),
    TEXT_OPTION("catalog_oauth_scope", client.oauth_scope, "the scope of those tokens, if not `catalog`"),
    TEXT_OPTION("catalog_sigv4", client.sigv4_service,
                "sign with the AWS credentials for this service, such as glue or s3tables"),
    TEXT_OPTION("catalog_region", client.region, "the region to sign for, if not that of the AWS settings"),
    TEXT_OPTION("catalog_ca_file", client.ca_file, "the authority of the catalog's certificate"),
    {0},
};

/* It is not quoted, since it may have a password. */
static bool check_url(const char *option, char *url, struct error *error)
{
    if (url == NULL)
        return true;
    const char *host = strncmp(url, "https://", strlen("https://")) == 0 ? url + strlen("https://")
                       : strncmp(url, "http://", strlen("http://")) == 0 ? url + strlen("http://")
                                                                         : "";
    bool is_valid = *host != '\0' && *host != '/';
    for (const char *at = host; *at != '\0'; at++)
        is_valid &= *at > ' ' && *at < 0x7f && strchr("@?#", *at) == NULL;
    return is_valid ||
           error_set(error, ERROR_USAGE,
                     "%s must be http://HOST[:PORT][/PATH] or https://HOST[:PORT][/PATH], with no user or "
                     "query; secrets go in catalog_token_file or catalog_credential_file",
                     option);
}

static bool check_word(const char *option, const char *word, struct error *error)
{
    return word == NULL || word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0' ||
           error_set(error, ERROR_USAGE, "%s cannot be \"%s\"; it has lower case, digits and dashes", option,
                     word);
}

/* Free them either way. */
static bool read_options(const struct text_list *assignments, struct rest_options *options,
                         struct error *error)
{
    struct rest_settings *client = &options->client;
    if (!option_fill(iceberg_catalog_options, assignments, options, error))
        return false;
    for (size_t index = 0; client->url == NULL && assignments != NULL && index < assignments->count;
         index++) {
        const struct option_spec *option = option_find(iceberg_catalog_options, assignments->items[index]);
        if (option != NULL)
            return error_set(error, ERROR_USAGE, "%s is for a REST catalog; add catalog=URL, or leave it out",
                             option->name);
    }
    if ((client->token_file != NULL) + (client->credential_file != NULL) + (client->sigv4_service != NULL) >
        1)
        return error_set(
            error, ERROR_USAGE,
            "catalog_token_file, catalog_credential_file and catalog_sigv4 are three ways to log "
            "in; give one");
    if (!check_url("catalog", client->url, error) ||
        !check_url("catalog_oauth_url", client->oauth_url, error))
        return false;
    for (size_t end = client->url != NULL ? strlen(client->url) : 0; end > 0 && client->url[end - 1] == '/';)
        client->url[--end] = '\0';
    return check_word("catalog_sigv4", client->sigv4_service, error) &&
           check_word("catalog_region", client->region, error);
}

bool iceberg_catalog_check(const struct text_list *assignments, struct error *error)
{
    struct rest_options options = {0};
    bool is_valid = read_options(assignments, &options, error);
    rest_options_free(&options);
    return is_valid;
}

bool iceberg_catalog_is_named(const struct text_list *assignments)
{
    const struct option_spec *catalog = option_find(iceberg_catalog_options, "catalog");
    VECTOR_EACH (assignment, *assignments)
        if (option_find(iceberg_catalog_options, *assignment) == catalog)
            return true;
    return false;
}

struct iceberg_catalog *iceberg_catalog_open(struct store *sink, const struct text_list *assignments,
                                             const atomic_bool *must_stop, struct error *error)
{
    struct rest_options options = {0};
    bool is_valid = read_options(assignments, &options, error);
    if (is_valid && options.client.url != NULL)
        return rest_catalog_open(sink, options, must_stop);
    rest_options_free(&options);
    return is_valid ? folder_catalog_open(sink) : NULL;
}

void iceberg_catalog_close(struct iceberg_catalog *self)
{
    if (self != NULL)
        self->destroy(self);
}

static int compare_names(const void *a, const void *b)
{
    const struct iceberg_name *first = a;
    const struct iceberg_name *second = b;
    int order = strcmp(first->schema, second->schema);
    return order != 0 ? order : strcmp(first->table, second->table);
}

bool iceberg_catalog_list(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error)
{
    bool done = self->list(self, names, error);
    VECTOR_SORT(*names, compare_names);
    /* A copy of a table has its name among its properties too. */
    for (size_t index = names->count; index-- > 1;)
        if (compare_names(&names->items[index - 1], &names->items[index]) == 0) {
            free(names->items[index].schema);
            free(names->items[index].table);
            VECTOR_REMOVE(*names, index);
        }
    return done;
}

void iceberg_names_free(struct iceberg_names *names)
{
    VECTOR_EACH (name, *names) {
        free(name->schema);
        free(name->table);
    }
    VECTOR_FREE(*names);
}
