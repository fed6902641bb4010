#include "drivers/client/rest/login.h"

#include <ctype.h>
#include <jansson.h>

#include "drivers/client/aws/profile.h"
#include "drivers/client/aws/signature.h"
#include "drivers/disk/disk.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

/* Files are read again this often, so that a secret can be replaced before it expires. */
#define REREAD_NS (60 * SECOND)
#define LIFETIME_SECONDS_MAX 86400.0

void login_init(struct login *self, const struct rest_settings *settings, const atomic_bool *must_stop)
{
    *self = (struct login){.settings = settings, .must_stop = must_stop};
    pthread_mutex_init(&self->lock, NULL);
}

void login_free(struct login *self)
{
    pthread_mutex_destroy(&self->lock);
    free(self->token);
    aws_credentials_close(self->aws);
    aws_keys_free(&self->keys);
    free(self->region);
}

/* From the file if there is one, and else from the variable, which is set. */
static char *read_secret(const char *path, const char *name, struct error *error)
{
    struct buffer text = {0};
    int result = path != NULL ? shared_disk.read_file(&shared_disk, path, &text) : 0;
    if (path == NULL)
        buffer_append_text(&text, environment_value(name));
    while (text.length > 0 && isspace(text.data[text.length - 1]))
        text.length--;
    if (result == 0 && text.length > 0 && is_one_word(buffer_text(&text)))
        return buffer_text(&text);
    buffer_free(&text);
    /* The path is not quoted, in case it is the secret itself. */
    const char *option = strcmp(name, TOKEN_VARIABLE) == 0 ? "catalog_token_file" : "catalog_credential_file";
    if (result < 0)
        error_set(error, ERROR_FATAL, "cannot read the %s: %s; check its path", option, strerror(-result));
    else
        error_set(error, ERROR_FATAL,
                  "the secret in %s is empty, or has a space or a character outside ASCII; copy it again",
                  path != NULL ? option : name);
    return NULL;
}

static bool take_token(struct login *self, const char *url, long status, struct slice body,
                       const char *secret, struct error *error)
{
    json_t *answer = json_loadb((const char *)body.data, body.length, 0, NULL);
    const char *token = json_string_value(json_object_get(answer, "access_token"));
    double seconds = json_number_value(json_object_get(answer, "expires_in"));
    if (status == 200 && token != NULL && *token != '\0' && is_one_word(token)) {
        self->token = text_copy(token);
        seconds = seconds > 0 ? LESSER(seconds, LIFETIME_SECONDS_MAX) : LIFETIME_SECONDS_MAX;
        self->renew_ns = clock_steady_ns() + (int64_t)(seconds * 0.75 * (double)SECOND);
    } else {
        bool is_transient = status >= 500 || status == 408 || status == 429;
        char *words = transfer_quote(json_string_value(json_object_get(answer, "error")), secret);
        error_set(error, is_transient ? ERROR_TRANSIENT : ERROR_FATAL,
                  "%s answers %ld%s and gives no token; %s", url, status, words,
                  is_transient ? "check the server if this goes on"
                               : "check the credential, catalog_oauth_url and catalog_oauth_scope");
        free(words);
    }
    json_decref(answer);
    return self->token != NULL;
}

/* OAuth's client credentials grant. The credential is ID:SECRET, or a secret alone. */
static bool fetch_token(struct login *self, char *credential, struct error *error)
{
    const struct rest_settings *settings = self->settings;
    char *secret = strchr(credential, ':');
    struct buffer form = {0};
    buffer_append_text(&form, "grant_type=client_credentials&scope=");
    url_append_escaped(&form, settings->oauth_scope != NULL ? settings->oauth_scope : "catalog", false);
    if (secret != NULL) {
        *secret++ = '\0';
        buffer_append_text(&form, "&client_id=");
        url_append_escaped(&form, credential, false);
    }
    secret = secret != NULL ? secret : credential;
    buffer_append_text(&form, "&client_secret=");
    url_append_escaped(&form, secret, false);
    char *url = settings->oauth_url != NULL ? text_copy(settings->oauth_url)
                                            : text_format("%s/v1/oauth/tokens", settings->url);
    struct transfer transfer;
    struct buffer body = {0};
    transfer_init(&transfer, self->must_stop);
    transfer_begin(&transfer, "POST", url, REST_TIMEOUT_SECONDS, settings->ca_file);
    transfer_set_body(&transfer, buffer_slice(&form));
    CURLcode result = transfer_fetch(&transfer, &body);
    if (result != CURLE_OK)
        transfer_explain(&transfer, result, url, CA_SETTING, error);
    bool done = result == CURLE_OK &&
                take_token(self, url, transfer_status(&transfer), buffer_slice(&body), secret, error);
    transfer_free(&transfer);
    buffer_free(&body);
    buffer_free(&form);
    free(url);
    return done;
}

/* An option outranks the variables. */
static bool uses_oauth(const struct rest_settings *settings)
{
    return settings->credential_file != NULL ||
           (settings->token_file == NULL && settings->sigv4_service == NULL &&
            environment_value(CREDENTIAL_VARIABLE) != NULL);
}

static bool renew(struct login *self, struct error *error)
{
    const struct rest_settings *settings = self->settings;
    free(self->token);
    self->token = NULL;
    self->renew_ns = clock_steady_ns() + REREAD_NS;
    if (uses_oauth(settings)) {
        char *credential = read_secret(settings->credential_file, CREDENTIAL_VARIABLE, error);
        bool done = credential != NULL && fetch_token(self, credential, error);
        free(credential);
        return done;
    }
    return (settings->token_file == NULL && environment_value(TOKEN_VARIABLE) == NULL) ||
           (self->token = read_secret(settings->token_file, TOKEN_VARIABLE, error)) != NULL;
}

static bool add_token(struct login *self, struct transfer *transfer, struct error *error)
{
    bool done = clock_steady_ns() < self->renew_ns || renew(self, error);
    if (!done)
        self->renew_ns = 0;
    else if (self->token != NULL)
        transfer_add_header(transfer, "Authorization: Bearer %s", self->token);
    return done;
}

static bool open_aws(struct login *self, struct error *error)
{
    struct aws_files files;
    if (aws_files_read(&files, error)) {
        struct aws_profile profile = aws_profile_choose(&files, NULL);
        const char *region = self->settings->region;
        free(self->region);
        self->region = text_copy(region != NULL ? region : aws_profile_region(profile));
        self->aws = aws_credentials_open(NULL, self->region, aws_profile_ca_file(profile), error);
    }
    aws_files_free(&files);
    return self->aws != NULL;
}

static bool add_signature(struct login *self, struct transfer *transfer, struct error *error)
{
    bool done = (self->aws != NULL || open_aws(self, error)) &&
                aws_credentials_get(self->aws, self->must_stop, &self->keys, error);
    if (done)
        aws_sign(transfer, &self->keys, self->region, self->settings->sigv4_service);
    return done;
}

bool login_sign(struct login *self, struct transfer *transfer, char **secret, struct error *error)
{
    pthread_mutex_lock(&self->lock);
    bool done = self->settings->sigv4_service != NULL ? add_signature(self, transfer, error)
                                                      : add_token(self, transfer, error);
    const char *seen = self->token != NULL ? self->token : self->keys.session_token;
    *secret = done && seen != NULL ? text_copy(seen) : NULL;
    pthread_mutex_unlock(&self->lock);
    return done;
}

/* AWS's catalogs say 403 both of expired keys and of a missing permission. */
static bool renew_keys(struct login *self)
{
    struct error failure;
    enum aws_renewal renewal = aws_credentials_renew(self->aws, self->must_stop, &self->keys, true, &failure);
    if (renewal == AWS_RENEWAL_FAILED)
        log_warning("%s refuses a request, and: %s", self->settings->url, failure.text);
    return renewal != AWS_RENEWAL_IMPOSSIBLE;
}

bool login_forget(struct login *self)
{
    pthread_mutex_lock(&self->lock);
    self->renew_ns = 0;
    bool may_change = self->aws != NULL ? renew_keys(self)
                                        : self->settings->token_file != NULL || uses_oauth(self->settings);
    pthread_mutex_unlock(&self->lock);
    return may_change;
}
