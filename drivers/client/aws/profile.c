#include "drivers/client/aws/profile.h"

#include <errno.h>
#include <unistd.h>

const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

/* A service's home is often missing or closed to it, which is no error unless the file was named. */
static bool read_file(struct aws_file *file, const char *path_variable, const char *name, struct error *error)
{
    const char *given = environment_value(path_variable);
    const char *home = either(environment_value("HOME"), "");
    if (given == NULL)
        file->path = text_format("%s/.aws/%s", home, name);
    else if (strncmp(given, "~/", strlen("~/")) == 0) /* a service's variables have met no shell */
        file->path = text_format("%s%s", home, given + 1);
    else
        file->path = text_copy(given);
    return (access(file->path, F_OK) != 0 && (errno == ENOENT || given == NULL)) ||
           properties_read(&file->properties, file->path, error);
}

bool aws_files_read(struct aws_files *files, struct error *error)
{
    *files = (struct aws_files){0};
    return read_file(&files->credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials", error) &&
           read_file(&files->config, "AWS_CONFIG_FILE", "config", error);
}

void aws_files_free(struct aws_files *files)
{
    free(files->credentials.path);
    free(files->config.path);
    properties_free(&files->credentials.properties);
    properties_free(&files->config.properties);
}

struct aws_profile aws_profile_choose(const struct aws_files *files, const char *name)
{
    return (struct aws_profile){files, either(name, either(environment_value("AWS_PROFILE"), "default"))};
}

/* `aws configure` puts a name that has a space in quotes. */
static bool spells(const char *written, const char *name)
{
    size_t length = strlen(name);
    bool is_quoted = (*written == '"' || *written == '\'') && strlen(written) == length + 2 &&
                     written[length + 1] == *written;
    return is_quoted ? strncmp(written + 1, name, length) == 0 : strcmp(written, name) == 0;
}

/* The configuration has [profile NAME], but may have the default as [default]. */
static bool is_section_of(struct aws_profile profile, const struct aws_file *file, const char *section)
{
    if (file == &profile.files->credentials)
        return strcmp(section, profile.name) == 0;
    if (strncmp(section, "profile ", strlen("profile ")) != 0)
        return strcmp(section, "default") == 0 && strcmp(profile.name, "default") == 0;
    section += strlen("profile");
    return spells(section + strspn(section, " "), profile.name);
}

static bool exists_in(struct aws_profile profile, const struct aws_file *file)
{
    VECTOR_EACH (property, file->properties)
        if (is_section_of(profile, file, property->section))
            return true;
    return false;
}

bool aws_profile_exists(struct aws_profile profile)
{
    return exists_in(profile, &profile.files->credentials) || exists_in(profile, &profile.files->config);
}

const char *aws_profile_entry_in(struct aws_profile profile, const struct aws_file *file, const char *name)
{
    const char *value = "";
    VECTOR_EACH (property, file->properties)
        if (is_section_of(profile, file, property->section) && strcasecmp(property->name, name) == 0)
            value = property->value;
    return *value != '\0' ? value : NULL;
}

const char *aws_profile_entry(struct aws_profile profile, const char *name)
{
    return either(aws_profile_entry_in(profile, &profile.files->credentials, name),
                  aws_profile_entry_in(profile, &profile.files->config, name));
}

const char *aws_profile_setting(struct aws_profile profile, const char *variable, const char *name)
{
    return either(environment_value(variable), aws_profile_entry(profile, name));
}

const char *aws_profile_region(struct aws_profile profile)
{
    return either(environment_value("AWS_REGION"),
                  either(aws_profile_setting(profile, "AWS_DEFAULT_REGION", "region"), "us-east-1"));
}

static const char *config_entry(struct aws_profile profile, const char *name)
{
    return aws_profile_entry_in(profile, &profile.files->config, name);
}

const char *aws_profile_ca_file(struct aws_profile profile)
{
    return either(environment_value("AWS_CA_BUNDLE"), config_entry(profile, "ca_bundle"));
}

const char *aws_profile_endpoint(struct aws_profile profile, const char *service, const char *variable)
{
    char *name = text_format("%s.endpoint_url", service);
    char *section = text_format("services %s", either(config_entry(profile, "services"), ""));
    const char *of_service = either(config_entry(profile, name),
                                    properties_find(&profile.files->config.properties, section, name));
    free(section);
    free(name);
    return either(either(environment_value(variable), environment_value("AWS_ENDPOINT_URL")),
                  of_service != NULL && *of_service != '\0' ? of_service
                                                            : config_entry(profile, "endpoint_url"));
}

char *aws_default_endpoint(const char *service, const char *region)
{
    return text_format("https://%s.%s.amazonaws.com%s", service, region,
                       strncmp(region, "cn-", strlen("cn-")) == 0 ? ".cn" : "");
}
