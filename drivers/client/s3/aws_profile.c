#include "drivers/client/s3/aws_profile.h"

#include <errno.h>
#include <unistd.h>

#include "drivers/client/properties.h"

struct shared_file {
    char *path;
    char *section;
    struct properties properties;
};

const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

static char *copy_of(const char *text)
{
    return text != NULL ? text_copy(text) : NULL;
}

static const char *entry(const struct shared_file *file, const char *name)
{
    const char *value = properties_find(&file->properties, file->section, name);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* A service's home is often missing or closed to it, which is no error unless the file was named. */
static bool read_shared(struct shared_file *file, const char *path_variable, const char *name,
                        struct error *error)
{
    const char *given = environment_value(path_variable);
    file->path = given != NULL ? text_copy(given)
                               : text_format("%s/.aws/%s", either(environment_value("HOME"), ""), name);
    return (access(file->path, F_OK) != 0 && (errno == ENOENT || given == NULL)) ||
           properties_read(&file->properties, file->path, error);
}

static void free_shared(struct shared_file *file)
{
    free(file->path);
    free(file->section);
    properties_free(&file->properties);
}

bool is_one_word(const char *text)
{
    while (text != NULL && *text > ' ' && *text < 0x7f)
        text++;
    return text == NULL || *text == '\0';
}

static bool take_credentials(struct aws_profile *profile, bool may_use_variables,
                             const struct shared_file *credentials, const struct shared_file *config,
                             struct error *error)
{
    const struct shared_file *file = entry(credentials, "aws_access_key_id") != NULL ? credentials : config;
    bool from_file = profile->is_from_file =
        !may_use_variables || environment_value("AWS_ACCESS_KEY_ID") == NULL;
    profile->access_key =
        copy_of(from_file ? entry(file, "aws_access_key_id") : environment_value("AWS_ACCESS_KEY_ID"));
    profile->secret_key = copy_of(from_file ? entry(file, "aws_secret_access_key")
                                            : environment_value("AWS_SECRET_ACCESS_KEY"));
    profile->session_token =
        copy_of(from_file ? entry(file, "aws_session_token") : environment_value("AWS_SESSION_TOKEN"));
    if (profile->access_key == NULL || profile->secret_key == NULL)
        return error_set(error, ERROR_FATAL,
                         "there are no credentials for S3; %sput aws_access_key_id and aws_secret_access_key "
                         "under [%s] in %s (roles, SSO and instance metadata are not used)",
                         may_use_variables ? "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or " : "",
                         credentials->section, credentials->path);
    return (is_one_word(profile->access_key) && is_one_word(profile->secret_key) &&
            is_one_word(profile->session_token)) ||
           error_set(error, ERROR_FATAL,
                     "a credential in %s has a space, a line end or a character outside ASCII; copy it again",
                     from_file ? file->path : "the AWS variables");
}

bool aws_profile_load(struct aws_profile *profile, const char *name, struct error *error)
{
    const char *chosen = either(name, either(environment_value("AWS_PROFILE"), "default"));
    struct shared_file credentials = {.section = text_copy(chosen)};
    struct shared_file config = {
        .section = strcmp(chosen, "default") == 0 ? text_copy(chosen) : text_format("profile %s", chosen)};
    *profile = (struct aws_profile){0};
    bool loaded = read_shared(&credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials", error) &&
                  read_shared(&config, "AWS_CONFIG_FILE", "config", error) &&
                  take_credentials(profile, name == NULL, &credentials, &config, error);
    profile->region =
        copy_of(either(either(environment_value("AWS_REGION"), environment_value("AWS_DEFAULT_REGION")),
                       either(entry(&credentials, "region"), entry(&config, "region"))));
    profile->endpoint = copy_of(
        either(either(environment_value("AWS_ENDPOINT_URL_S3"), environment_value("AWS_ENDPOINT_URL")),
               either(entry(&config, "s3.endpoint_url"), entry(&config, "endpoint_url"))));
    profile->addressing = copy_of(entry(&config, "s3.addressing_style"));
    profile->ca_file = copy_of(either(environment_value("AWS_CA_BUNDLE"), entry(&config, "ca_bundle")));
    free_shared(&credentials);
    free_shared(&config);
    return loaded;
}

void aws_profile_free(struct aws_profile *profile)
{
    free(profile->access_key);
    free(profile->secret_key);
    free(profile->session_token);
    free(profile->region);
    free(profile->endpoint);
    free(profile->addressing);
    free(profile->ca_file);
    *profile = (struct aws_profile){0};
}
