#include "control/sinks/s3/nesting.h"

#include <strings.h>

#include "control/sinks/sinks.h"
#include "control/sinks/tables/cut.h"
#include "drivers/client/s3/s3.h"

#define PAGES_MAX 10

/* Each names its feed. */
static const char *const markers[] = {OWNER_PATH, CUT_PATH};

static bool is_same_endpoint(const char *one, const char *other)
{
    if (one == NULL || other == NULL)
        return one == other;
    size_t length = LESSER(strlen(one), strlen(other));
    const char *rest = one[length] != '\0' ? one + length : other + length;
    return strncasecmp(one, other, length) == 0 && rest[strspn(rest, "/")] == '\0';
}

enum overlap prefixes_overlap(const char *one, const char *other)
{
    struct error ignored;
    struct remote_uri uris[2];
    remote_uri_parse(&uris[0], one, &ignored);
    remote_uri_parse(&uris[1], other, &ignored);
    bool is_same_bucket =
        strcmp(uris[0].authority, uris[1].authority) == 0 &&
        is_same_endpoint(remote_uri_setting(&uris[0], "endpoint"), remote_uri_setting(&uris[1], "endpoint"));
    enum overlap found = is_same_bucket ? overlap_of_paths(uris[0].path, uris[1].path) : OVERLAP_NONE;
    remote_uri_free(&uris[0]);
    remote_uri_free(&uris[1]);
    return found;
}

static bool is_marker(struct s3_client *client, const char *key)
{
    struct error ignored;
    struct buffer contents = {0};
    bool names_feed =
        s3_get(client, key, &contents, &ignored) && strstr(buffer_text(&contents), "\"feed\"") != NULL;
    buffer_free(&contents);
    return names_feed;
}

/* These two give another feed's prefix, to be freed; or NULL. The client is for the whole bucket. */
static char *find_above(struct s3_client *client, const char *prefix)
{
    for (const char *rest = prefix; *rest != '\0'; rest = strchr(rest, '/') + 1)
        for (size_t index = 0; index < COUNT_OF(markers); index++) {
            char *key = text_format("%.*s%s", (int)(rest - prefix), prefix, markers[index]);
            if (is_marker(client, key)) {
                key[rest - prefix] = '\0';
                return key;
            }
            free(key);
        }
    return NULL;
}

static char *prefix_of_marker(struct s3_client *client, const char *key, size_t own_length)
{
    for (size_t index = 0; index < COUNT_OF(markers); index++) {
        size_t length = strlen(key) - LESSER(strlen(key), strlen(markers[index]));
        if (length > own_length && key[length - 1] == '/' && strcmp(key + length, markers[index]) == 0 &&
            is_marker(client, key))
            return text_format("%.*s", (int)length, key);
    }
    return NULL;
}

static char *find_below(struct s3_client *client, const char *prefix)
{
    struct error ignored;
    char *found = NULL;
    char *page = NULL;
    bool goes_on = true;
    for (unsigned pages = 0; goes_on && found == NULL && pages < PAGES_MAX; pages++) {
        struct text_list keys = {0};
        goes_on = s3_list(client, prefix, "", &page, &keys, &ignored) && page != NULL;
        for (size_t index = 0; index < keys.count && found == NULL; index++)
            found = prefix_of_marker(client, keys.items[index], strlen(prefix));
        text_list_free(&keys);
    }
    free(page);
    return found;
}

/* A feed's rights may end at its prefix, so what cannot be read is passed over. */
bool prefix_check_apart(const char *sink, const atomic_bool *must_stop, struct error *error)
{
    struct remote_uri uri;
    struct s3_settings own = {0};
    bool is_apart = remote_uri_parse(&uri, sink, error) && s3_settings_read(&own, &uri, error);
    if (is_apart) {
        struct s3_settings whole = own;
        whole.prefix = "";
        struct s3_client *client = s3_client_create(&whole, must_stop);
        char *outer = find_above(client, own.prefix);
        char *inner = outer == NULL ? find_below(client, own.prefix) : NULL;
        if (outer != NULL || inner != NULL)
            is_apart = error_set(error, ERROR_FATAL,
                                 "%s %s s3://%s/%s, which belongs to another feed, and a reader would mix "
                                 "their files; choose a prefix beside it",
                                 own.name, outer != NULL ? "is inside" : "contains", uri.authority,
                                 outer != NULL ? outer : inner);
        free(inner);
        free(outer);
        s3_client_destroy(client);
    }
    s3_settings_free(&own);
    remote_uri_free(&uri);
    return is_apart;
}
