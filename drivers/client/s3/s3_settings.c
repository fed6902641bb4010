#include "drivers/client/s3/s3_settings.h"

#include "drivers/client/aws/credentials.h"
#include "drivers/client/aws/profile.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define PREFIX_MAX 750 /* a key has 1,024 bytes, and a feed's paths up to 269 */
#define DEFAULT_TIMEOUT_SECONDS 30
#define TIMEOUT_SECONDS_MAX 3600

static bool is_made_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool check_names(const struct remote_uri *uri, struct error *error)
{
    static const char *const known[] = {"endpoint",   "region",         "profile",
                                        "addressing", "ca_file",        "timeout_seconds",
                                        "sse",        "sse_kms_key_id", "sse_bucket_key"};
    VECTOR_EACH (setting, uri->settings) {
        size_t index = 0;
        while (index < COUNT_OF(known) && strcmp(known[index], setting->name) != 0)
            index++;
        if (index == COUNT_OF(known))
            return error_set(error, ERROR_USAGE,
                             "an S3 sink has no setting %s; it takes endpoint, region, profile, addressing, "
                             "ca_file, timeout_seconds, sse, sse_kms_key_id and sse_bucket_key, and "
                             "credentials as AWS's tools find them",
                             setting->label);
    }
    if (!is_made_of(uri->authority, NAME_CHARACTERS) || uri->authority[0] == '.')
        return error_set(error, ERROR_USAGE,
                         "%s is no bucket's name; it has letters, digits, dots and dashes", uri->authority);
    /* Servers and proxies disagree on what such a path means. */
    char *path = text_format("/%s/", uri->path);
    bool is_plain = uri->path[0] == '\0' || (strstr(path, "//") == NULL && strstr(path, "/./") == NULL &&
                                             strstr(path, "/../") == NULL);
    free(path);
    return (is_plain && strlen(uri->path) <= PREFIX_MAX) ||
           error_set(error, ERROR_USAGE,
                     "a prefix has at most %d bytes, and no part that is empty, . or ..; choose another",
                     PREFIX_MAX);
}

static char *setting_or(const struct remote_uri *uri, const char *name, const char *fallback)
{
    const char *value = remote_uri_setting(uri, name);
    value = value != NULL ? value : fallback;
    return value != NULL ? text_copy(value) : NULL;
}

static bool check_endpoint(char *endpoint, struct error *error)
{
    for (char *end = endpoint + strlen(endpoint); end > endpoint && end[-1] == '/';)
        *--end = '\0';
    bool is_http = strncmp(endpoint, "http://", strlen("http://")) == 0 ||
                   strncmp(endpoint, "https://", strlen("https://")) == 0;
    return (is_http && is_made_of(endpoint, NAME_CHARACTERS ":/[]")) ||
           error_set(error, ERROR_USAGE,
                     "the S3 endpoint must be http://HOST[:PORT] or https://HOST[:PORT], with no user");
}

static bool locate(struct s3_settings *settings, const char *bucket, const char *addressing,
                   struct error *error)
{
    if (!is_made_of(settings->region, NAME_CHARACTERS))
        return error_set(error, ERROR_USAGE, "\"%s\" is no region; give one such as eu-west-1",
                         settings->region);
    /* AWS's certificate covers one label, so a bucket with a dot goes in the path. */
    bool is_in_host = strcmp(addressing, "auto") == 0
                          ? settings->endpoint == NULL && is_made_of(bucket, LOWER_CASE)
                          : strcmp(addressing, "virtual") == 0;
    if (!is_in_host && strcmp(addressing, "auto") != 0 && strcmp(addressing, "path") != 0)
        return error_set(error, ERROR_USAGE, "addressing cannot be \"%s\"; it takes auto|path|virtual",
                         addressing);
    if (settings->endpoint == NULL)
        settings->endpoint = aws_default_endpoint("s3", settings->region);
    if (!check_endpoint(settings->endpoint, error))
        return false;
    const char *host = strchr(settings->endpoint, '/') + 2;
    settings->bucket_url = is_in_host ? text_format("%.*s%s.%s", (int)(host - settings->endpoint),
                                                    settings->endpoint, bucket, host)
                                      : text_format("%s/%s", settings->endpoint, bucket);
    return true;
}

static bool read_timeout(struct s3_settings *settings, const char *text, struct error *error)
{
    settings->timeout_seconds = text != NULL ? strtol(text, NULL, 10) : DEFAULT_TIMEOUT_SECONDS;
    return text == NULL ||
           (is_made_of(text, "0123456789") && settings->timeout_seconds >= 1 &&
            settings->timeout_seconds <= TIMEOUT_SECONDS_MAX) ||
           error_set(error, ERROR_USAGE, "timeout_seconds cannot be \"%s\"; it takes a number from 1 to %d",
                     text, TIMEOUT_SECONDS_MAX);
}

static bool read_encryption(struct s3_encryption *encryption, const struct remote_uri *uri,
                            struct error *error)
{
    const char *method = encryption->method = setting_or(uri, "sse", NULL);
    const char *key = encryption->kms_key_id = setting_or(uri, "sse_kms_key_id", NULL);
    const char *bucket_key = encryption->bucket_key = setting_or(uri, "sse_bucket_key", NULL);
    bool is_kms = method != NULL && strcmp(method, "aws:kms") == 0;
    bool has_key = is_kms || (method != NULL && strcmp(method, "aws:kms:dsse") == 0);
    if (method != NULL && !has_key && strcmp(method, "AES256") != 0)
        return error_set(error, ERROR_USAGE, "sse cannot be \"%s\"; it takes AES256|aws:kms|aws:kms:dsse",
                         method);
    if ((key != NULL && !has_key) || (bucket_key != NULL && !is_kms))
        return error_set(error, ERROR_USAGE, "%s needs sse=aws:kms; add that, or leave it out",
                         key != NULL && !has_key ? "sse_kms_key_id" : "sse_bucket_key");
    if (key != NULL && (*key == '\0' || !is_one_word(key)))
        return error_set(error, ERROR_USAGE, "sse_kms_key_id is one word; give the key's id, alias or ARN");
    return bucket_key == NULL || strcmp(bucket_key, "true") == 0 || strcmp(bucket_key, "false") == 0 ||
           error_set(error, ERROR_USAGE, "sse_bucket_key cannot be \"%s\"; it takes true|false", bucket_key);
}

static bool read_address(struct s3_settings *settings, const struct remote_uri *uri, struct error *error)
{
    struct aws_files files;
    bool valid = aws_files_read(&files, error);
    struct aws_profile profile = aws_profile_choose(&files, remote_uri_setting(uri, "profile"));
    settings->region = setting_or(uri, "region", aws_profile_region(profile));
    settings->endpoint =
        setting_or(uri, "endpoint", aws_profile_endpoint(profile, "s3", "AWS_ENDPOINT_URL_S3"));
    settings->ca_file = setting_or(uri, "ca_file", aws_profile_ca_file(profile));
    const char *style = aws_profile_entry_in(profile, &files.config, "s3.addressing_style");
    char *addressing = setting_or(uri, "addressing", style != NULL ? style : "auto");
    valid = valid && locate(settings, uri->authority, addressing, error);
    free(addressing);
    aws_files_free(&files);
    return valid;
}

bool s3_settings_read(struct s3_settings *settings, const struct remote_uri *uri, struct error *error)
{
    *settings =
        (struct s3_settings){.name = text_copy(uri->name),
                             .prefix = text_format("%s%s", uri->path, uri->path[0] != '\0' ? "/" : "")};
    return check_names(uri, error) &&
           read_timeout(settings, remote_uri_setting(uri, "timeout_seconds"), error) &&
           read_encryption(&settings->encryption, uri, error) && read_address(settings, uri, error) &&
           (settings->credentials = aws_credentials_open(remote_uri_setting(uri, "profile"), settings->region,
                                                         settings->ca_file, error)) != NULL;
}

void s3_settings_free(struct s3_settings *settings)
{
    free(settings->name);
    free(settings->prefix);
    free(settings->endpoint);
    free(settings->bucket_url);
    free(settings->region);
    free(settings->ca_file);
    free(settings->encryption.method);
    free(settings->encryption.kms_key_id);
    free(settings->encryption.bucket_key);
    aws_credentials_close(settings->credentials);
    *settings = (struct s3_settings){0};
}
