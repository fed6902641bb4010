#include "drivers/client/aws/chain.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#define ROLES_MAX 16
#define CONTAINER_ADDRESS "169.254.170.2"
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"

static bool choose(struct aws_chain *self, enum aws_source source, char *origin)
{
    self->source = source;
    self->origin = origin;
    return true;
}

static bool use_variables(struct aws_chain *self, struct error *error)
{
    struct aws_key_texts texts = {.access_key = environment_value("AWS_ACCESS_KEY_ID"),
                                  .secret_key = environment_value("AWS_SECRET_ACCESS_KEY"),
                                  .session_token = environment_value("AWS_SESSION_TOKEN")};
    return choose(self, AWS_SOURCE_VARIABLES, text_copy("the AWS variables")) &&
           aws_keys_take(&self->keys, texts, self->origin, error);
}

static bool has_keys_in(struct aws_profile profile, const struct aws_file *file)
{
    return aws_profile_entry_in(profile, file, "aws_access_key_id") != NULL;
}

static bool use_file(struct aws_chain *self, struct aws_profile profile, const struct aws_file *file,
                     struct error *error)
{
    struct aws_key_texts texts = {.access_key = aws_profile_entry_in(profile, file, "aws_access_key_id"),
                                  .secret_key = aws_profile_entry_in(profile, file, "aws_secret_access_key"),
                                  .session_token = aws_profile_entry_in(profile, file, "aws_session_token")};
    return choose(self, AWS_SOURCE_FILE, text_format("[%s] of %s", profile.name, file->path)) &&
           aws_keys_take(&self->keys, texts, self->origin, error);
}

static bool use_web_identity(struct aws_chain *self, const char *token_file, struct aws_role role,
                             struct error *error)
{
    self->token_file = token_file;
    *VECTOR_PUSH(self->roles) = role;
    choose(self, AWS_SOURCE_WEB_IDENTITY, text_format("the web identity in %s", token_file));
    return role.arn != NULL ||
           error_set(error, ERROR_FATAL, "%s has no role; set AWS_ROLE_ARN, or role_arn in its profile",
                     self->origin);
}

/* Loopback, and the agents of ECS and EKS. */
static bool is_local(const char *host)
{
    static const char *const names[] = {"localhost", "[::1]", CONTAINER_ADDRESS, "169.254.170.23",
                                        "[fd00:ec2::23]"};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (strcasecmp(host, names[index]) == 0)
            return true;
    struct in_addr address;
    return inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* The token and the keys must not cross a network in the clear. */
static bool is_private(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    bool is_fit = curl_url_set(parsed, CURLUPART_URL, url, CURLU_DISALLOW_USER) == CURLUE_OK &&
                  curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                  (strncasecmp(url, "https://", strlen("https://")) == 0 ||
                   (strncasecmp(url, "http://", strlen("http://")) == 0 && is_local(host)));
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_fit;
}

static bool is_in_container(void)
{
    return environment_value(RELATIVE_URI) != NULL || environment_value(FULL_URI) != NULL;
}

static bool use_container(struct aws_chain *self, struct error *error)
{
    const char *path = environment_value(RELATIVE_URI);
    if (!is_in_container())
        return error_set(error, ERROR_FATAL, "no container offers credentials; set " FULL_URI);
    self->url = path != NULL ? text_format("http://" CONTAINER_ADDRESS "%s", path)
                             : text_copy(environment_value(FULL_URI));
    self->token_file = environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    choose(self, AWS_SOURCE_CONTAINER, text_copy("the container's credential service"));
    return is_private(self->url) ||
           error_set(
               error, ERROR_FATAL,
               "%s must lead to loopback, to the agent of ECS or EKS, or to an https URL, with no user; "
               "correct it",
               path != NULL ? RELATIVE_URI : FULL_URI);
}

static bool is_word(const char *text, const char *word)
{
    return text != NULL && strcasecmp(text, word) == 0;
}

static bool use_instance(struct aws_chain *self, struct error *error)
{
    if (is_word(environment_value("AWS_EC2_METADATA_DISABLED"), "true"))
        return aws_chain_refuse_none(self, "AWS_EC2_METADATA_DISABLED turns the instance's role off", error);
    const char *url = aws_profile_setting(self->profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                          "ec2_metadata_service_endpoint");
    const char *mode = aws_profile_setting(self->profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                           "ec2_metadata_service_endpoint_mode");
    self->url = text_copy(url != NULL             ? url
                          : is_word(mode, "IPv6") ? "http://[fd00:ec2::254]"
                                                  : "http://169.254.169.254");
    for (char *end = self->url + strlen(self->url); end > self->url && end[-1] == '/';)
        *--end = '\0';
    return choose(self, AWS_SOURCE_INSTANCE, text_copy("the instance's metadata service"));
}

static struct aws_role role_of(struct aws_profile profile)
{
    return (struct aws_role){
        aws_profile_entry(profile, "role_arn"), aws_profile_entry(profile, "role_session_name"),
        aws_profile_entry(profile, "external_id"), aws_profile_entry(profile, "duration_seconds")};
}

static bool has_entry(struct aws_profile profile, const char *name)
{
    return aws_profile_entry(profile, name) != NULL;
}

static bool has_sso(struct aws_profile profile)
{
    return has_entry(profile, "sso_session") || has_entry(profile, "sso_start_url") ||
           has_entry(profile, "login_session");
}

static bool offers_credentials(struct aws_profile profile)
{
    return has_entry(profile, "role_arn") || has_entry(profile, "web_identity_token_file") ||
           has_entry(profile, "aws_access_key_id") || has_entry(profile, "credential_process") ||
           has_sso(profile);
}

/* Programs that ask a person for a code write the role's keys into its profile, and those are used. */
static bool assumes_role(struct aws_profile profile, bool is_source)
{
    bool has_source = has_entry(profile, "source_profile") || has_entry(profile, "credential_source");
    return has_entry(profile, "role_arn") && !has_entry(profile, "web_identity_token_file") &&
           (!has_entry(profile, "aws_access_key_id") ||
            (!is_source && has_source && !has_entry(profile, "mfa_serial")));
}

static bool refuse_login(struct aws_profile profile, const char *kind, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "the profile %s logs in by %s, which needs a person; use a profile with "
                     "credential_process = aws configure export-credentials --profile %s",
                     profile.name, kind, profile.name);
}

static bool use_own_source(struct aws_chain *self, struct aws_profile profile, struct error *error)
{
    const char *token_file = aws_profile_entry(profile, "web_identity_token_file");
    if (token_file != NULL)
        return use_web_identity(self, token_file, role_of(profile), error);
    if (has_keys_in(profile, &self->files.credentials))
        return use_file(self, profile, &self->files.credentials, error);
    if ((self->command = aws_profile_entry(profile, "credential_process")) != NULL)
        return choose(self, AWS_SOURCE_PROCESS,
                      text_format("the credential_process of the profile %s", profile.name));
    if (has_keys_in(profile, &self->files.config))
        return use_file(self, profile, &self->files.config, error);
    return has_sso(profile) ? refuse_login(profile, "SSO", error)
                            : error_set(error, ERROR_FATAL,
                                        "the source_profile %s has no credentials; put them under [%s] in %s",
                                        profile.name, profile.name, self->files.credentials.path);
}

static bool use_named_source(struct aws_chain *self, const char *name, struct error *error)
{
    if (is_word(name, "Environment"))
        return use_variables(self, error);
    if (is_word(name, "EcsContainer"))
        return use_container(self, error);
    if (is_word(name, "Ec2InstanceMetadata"))
        return use_instance(self, error);
    return error_set(
        error, ERROR_FATAL,
        "credential_source cannot be \"%s\"; it takes Environment|EcsContainer|Ec2InstanceMetadata", name);
}

static bool check_role(struct aws_profile profile, size_t depth, struct error *error)
{
    if (has_entry(profile, "mfa_serial"))
        return refuse_login(profile, "MFA", error);
    if (has_entry(profile, "source_profile") == has_entry(profile, "credential_source"))
        return error_set(error, ERROR_FATAL,
                         "the profile %s has a role_arn; give it either source_profile or credential_source",
                         profile.name);
    return depth < ROLES_MAX ||
           error_set(
               error, ERROR_FATAL,
               "source_profile leads in a circle, or through more than %d roles, at the profile %s; let it "
               "end at one with credentials",
               ROLES_MAX, profile.name);
}

static bool use_profile(struct aws_chain *self, struct error *error)
{
    struct aws_role roles[ROLES_MAX];
    size_t count = 0;
    struct aws_profile profile = self->profile;
    const char *named_source = NULL;
    while (named_source == NULL && assumes_role(profile, count > 0)) {
        if (!check_role(profile, count, error))
            return false;
        roles[count++] = role_of(profile);
        named_source = aws_profile_entry(profile, "credential_source");
        profile.name = aws_profile_entry(profile, "source_profile");
    }
    bool is_found = named_source != NULL ? use_named_source(self, named_source, error)
                                         : use_own_source(self, profile, error);
    while (count > 0)
        *VECTOR_PUSH(self->roles) = roles[--count];
    return is_found;
}

/* Keys that were meant for the default profile must not give way to the machine's own role. */
static bool has_no_stray_keys(const struct aws_file *file, struct error *error)
{
    VECTOR_EACH (property, file->properties)
        if (*property->section == '\0' && strcasecmp(property->name, "aws_access_key_id") == 0)
            return error_set(error, ERROR_FATAL,
                             "the key on line %u of %s is in no profile; put a line [default] above it",
                             property->line, file->path);
    return true;
}

bool aws_chain_find(struct aws_chain *self, const char *profile, struct error *error)
{
    *self = (struct aws_chain){.profile = aws_profile_choose(&self->files, profile)};
    if (!aws_files_read(&self->files, error))
        return false;
    if (profile == NULL && environment_value("AWS_ACCESS_KEY_ID") != NULL)
        return use_variables(self, error);
    self->is_of_profile = offers_credentials(self->profile);
    if (self->is_of_profile)
        return use_profile(self, error);
    /* A mistyped name must not give the machine's own role. */
    if (strcmp(self->profile.name, "default") != 0 && !aws_profile_exists(self->profile))
        return error_set(error, ERROR_FATAL,
                         "there are no credentials for AWS, as the profile %s is not in %s; correct its "
                         "name, head it [profile %s] there, or "
                         "put aws_access_key_id and aws_secret_access_key under [%s] in %s",
                         self->profile.name, self->files.config.path, self->profile.name, self->profile.name,
                         self->files.credentials.path);
    if (!has_no_stray_keys(&self->files.credentials, error) || !has_no_stray_keys(&self->files.config, error))
        return false;
    const char *token_file = environment_value("AWS_WEB_IDENTITY_TOKEN_FILE");
    struct aws_role role = {.arn = environment_value("AWS_ROLE_ARN"),
                            .session_name = environment_value("AWS_ROLE_SESSION_NAME")};
    if (profile == NULL && token_file != NULL)
        return use_web_identity(self, token_file, role, error);
    self->is_last_resort = !is_in_container();
    return self->is_last_resort ? use_instance(self, error) : use_container(self, error);
}

void aws_chain_free(struct aws_chain *self)
{
    aws_files_free(&self->files);
    aws_keys_free(&self->keys);
    free(self->origin);
    free(self->url);
    VECTOR_FREE(self->roles);
}

bool aws_chain_refuse_none(const struct aws_chain *self, const char *finding, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "there are no credentials for AWS (%s); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
        "put aws_access_key_id and aws_secret_access_key under [%s] in %s, or give this machine a "
        "role",
        finding, self->profile.name, self->files.credentials.path);
}
