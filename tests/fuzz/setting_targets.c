/* What an operator writes in files and URLs, and what AWS answers. */
#include "control/sinks/sinks.h"
#include "drivers/client/aws/chain.h"
#include "drivers/client/properties.h"
#include "drivers/client/s3/s3_settings.h"
#include "drivers/client/xml.h"
#include "drivers/net/port/tcp.h"
#include "drivers/net/tls/credential.h"
#include "drivers/source/column_rules.h"
#include "drivers/source/table/sources.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/targets.h"
#include "tools/serve/config.h"

void fuzz_ini(struct slice input)
{
    struct config config = {0};
    struct error error = {0};
    const char *path = scratch_file("tidemark.ini", input);
    if (config_load(&config, path, &error)) {
        INVARIANT(config.cores >= 1 && config.udp_port + config.cores - 1 <= UINT16_MAX && config.window > 0);
        free(config_format(&config));
    } else {
        INVARIANT(strstr(error.text, path) != NULL);
    }
    config_free(&config);
}

/* Makes these bytes both of AWS's shared files, and hides the user's own settings. */
static const char *use_aws_files(struct slice contents)
{
    const char *path = scratch_file("aws", contents);
    static bool is_set;
    if (!is_set) {
        is_set = true;
        clearenv();
        setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
        setenv("AWS_CONFIG_FILE", path, 1);
        setenv("AWS_SHARED_CREDENTIALS_FILE", path, 1);
    }
    return path;
}

void fuzz_properties(struct slice input)
{
    struct properties properties = {0};
    struct error error = {0};
    INVARIANT(properties_read(&properties, use_aws_files(input), &error) || error.text[0] != '\0');
    VECTOR_EACH (property, properties)
        INVARIANT(properties_find(&properties, property->section, property->name) != NULL &&
                  strchr(property->value, '\n') == NULL);
    properties_free(&properties);

    struct aws_chain chain;
    if (aws_chain_find(&chain, NULL, &error)) {
        INVARIANT(chain.origin != NULL && is_one_word(chain.keys.access_key));
        VECTOR_EACH (role, chain.roles)
            INVARIANT(role->arn != NULL);
    }
    aws_chain_free(&chain);
}

static void check_redaction(const char *text)
{
    char *shown = remote_uri_redact(text);
    struct remote_uri uri;
    struct error error;
    INVARIANT(remote_uri_parse(&uri, shown, &error));
    VECTOR_EACH (setting, uri.settings)
        INVARIANT(!remote_setting_is_secret(setting->name) || strcmp(setting->value, REDACTED) == 0);
    remote_uri_free(&uri);
    free(shown);
}

static void check_s3_settings(const struct remote_uri *uri)
{
    static const char credentials[] = "[default]\naws_access_key_id=a\naws_secret_access_key=b\n";
    use_aws_files(slice_of(credentials, strlen(credentials)));
    struct s3_settings settings = {0};
    struct error error = {0};
    if (s3_settings_read(&settings, uri, &error))
        INVARIANT(strncasecmp(settings.bucket_url, "http", 4) == 0 &&
                  strpbrk(settings.bucket_url, " \r\n") == NULL);
    else
        INVARIANT(error.text[0] != '\0');
    s3_settings_free(&settings);
}

/* Kafka's settings go no further than the URI, since librdkafka opens the files and plug-ins that they name.
 */
void fuzz_sink_uri(struct slice input)
{
    char *text = (char *)padded_copy(input, 1);
    const struct sink_kind *kind = sink_kind_of(text);
    struct remote_uri uri = {0};
    struct error error = {0};
    if (sink_is_remote(kind) && sink_parse_uri(kind, text, &uri, &error)) {
        check_redaction(text);
        if (strcmp(kind->scheme, "s3") == 0)
            check_s3_settings(&uri);
    } else {
        INVARIANT(!sink_is_remote(kind) || error.kind == ERROR_USAGE);
        free(sink_redact(text));
    }
    remote_uri_free(&uri);
    free(text);
}

void fuzz_generator_url(struct slice input)
{
    char *url = text_format("gen://%.*s", (int)input.length, (const char *)input.data);
    struct error error = {0};
    INVARIANT(source_driver_for(url, &error) != NULL || error.kind == ERROR_USAGE);
    free(url);
}

/* A relay's key file, and the address in it. */
void fuzz_relay_key(struct slice input)
{
    char *text = (char *)padded_copy(input, 1);
    struct tls_key key;
    char *appliance = NULL;
    if (credential_parse(text, &key, &appliance)) {
        char *written = credential_format(&key, appliance);
        struct tls_key again;
        char *same_appliance = NULL;
        INVARIANT(credential_parse(written, &again, &same_appliance));
        INVARIANT(memcmp(&key, &again, sizeof key) == 0 && strcmp(appliance, same_appliance) == 0);
        uint16_t port = 0;
        char *host = host_and_port_parse(appliance, &port);
        INVARIANT(host == NULL || port > 0);
        free(host);
        free(same_appliance);
        free(written);
    }
    free(appliance);
    free(text);
}

void fuzz_xml(struct slice input)
{
    struct text_list keys = {0};
    xml_find_all(input, "Key", &keys);
    char *first = xml_find(input, "Key");
    INVARIANT(keys.count == 0 ? first == NULL : first != NULL && strcmp(first, keys.items[0]) == 0);
    free(first);
    text_list_free(&keys);
}

void fuzz_aws_keys(struct slice input)
{
    __typeof__(&aws_keys_from_sts)
        const readers[] = {aws_keys_from_process, aws_keys_from_metadata, aws_keys_from_sts};
    for (size_t index = 0; index < COUNT_OF(readers); index++) {
        struct aws_keys keys = {0};
        struct error error = {0};
        if (readers[index](&keys, input, "the input", &error))
            INVARIANT(keys.access_key[0] != '\0' && keys.secret_key[0] != '\0' &&
                      is_one_word(keys.access_key) && is_one_word(keys.session_token) &&
                      aws_keys_renewal_ns(&keys, 1, false) >= 1);
        else
            INVARIANT(keys.access_key == NULL && error.text[0] != '\0');
        aws_keys_free(&keys);
    }
}

void fuzz_column_rule(struct slice input)
{
    char *written = (char *)padded_copy(input, 1);
    struct column_rule rule;
    struct error error = {0};
    if (column_rule_parse(&rule, TREATMENT_HASHED, written, &error)) {
        const struct name_part *column = &rule.name.parts[rule.name.count - 1];
        INVARIANT(column->is_pattern ? name_is_pattern(written)
                                     : column_rule_matches_column(&rule, column->text));
        column_rule_matches_table(&rule, "public", written);
    } else {
        INVARIANT(error.kind == ERROR_USAGE);
    }
    column_rule_free(&rule);
    free(written);
}
