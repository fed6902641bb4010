/* tidemark key create, list and revoke: the credentials of relays. */
#include <errno.h>

#include "control/api/json_fields.h"
#include "tools/client/client.h"
#include "tools/client/columns.h"
#include "tools/serve/commands.h"

static json_t *named_request(const struct arguments *arguments, struct error *error)
{
    if (arguments->operand != NULL)
        return json_pack("{s:o}", "name", json_text(arguments->operand));
    error_set(error, ERROR_USAGE, "the key's NAME is missing; add --help to see how to give it");
    return NULL;
}

static void print_credential(const json_t *key)
{
    print_line("%s", field_text(key, "credential"));
}

static bool create_key(const struct arguments *arguments, struct error *error)
{
    json_t *request =
        arguments_require(arguments, "source", error) != NULL ? named_request(arguments, error) : NULL;
    if (request == NULL)
        return false;
    struct text_list sources = {0};
    arguments_values(arguments, "source", &sources);
    json_object_set_new(request, "sources", json_texts(&sources));
    text_list_free(&sources);
    return client_ask(arguments, "key.create", request, print_credential, error) &&
           ((fflush(stdout) == 0 && !ferror(stdout)) ||
            error_set(error, ERROR_FATAL,
                      "the key is made, but its credential cannot be written: %s; run `tidemark key revoke "
                      "%s`, and make it again",
                      strerror(errno), arguments->operand));
}

static void print_keys(const json_t *result)
{
    struct columns table = columns_start(4, "KEY\tSTATE\tCREATED\tSOURCES");
    EACH_ELEMENT (key, json_object_get(result, "keys")) {
        columns_add_text(&table, key, "name");
        columns_add_text(&table, key, "state");
        columns_add_text(&table, key, "created");
        columns_add_list(&table, key, "sources");
    }
    columns_print(&table);
}

static bool list_keys(const struct arguments *arguments, struct error *error)
{
    return client_ask(arguments, "key.list", NULL, print_keys, error);
}

static void print_revoked(const json_t *key)
{
    print_line("key %s is revoked, and its relays are cut off", field_text(key, "name"));
}

static bool revoke_key(const struct arguments *arguments, struct error *error)
{
    json_t *request = named_request(arguments, error);
    return request != NULL && client_ask(arguments, "key.revoke", request, print_revoked, error);
}

static const struct flag plain_flags[] = {CLIENT_FLAGS, {0}};
static const struct flag create_flags[] = {
    {"source", "SOURCE", true, "the name of a source that the relay may claim"}, CLIENT_FLAGS, {0}};

const struct subcommand key_create_command = {
    .name = "key create",
    .usage = "NAME --source SOURCE... > FILE",
    .summary = "Make a relay's credential, and print it this once.",
    .flags = create_flags,
    .operand = "NAME",
    .run = create_key,
};

const struct subcommand key_list_command = {
    .name = "key list",
    .usage = "[FLAG]...",
    .summary = "List the relays' keys, without their secrets.",
    .flags = plain_flags,
    .run = list_keys,
};

const struct subcommand key_revoke_command = {
    .name = "key revoke",
    .usage = "NAME [FLAG]...",
    .summary = "Cut off the relays that use a key, for good.",
    .flags = plain_flags,
    .operand = "NAME",
    .run = revoke_key,
};
