#include "drivers/client/aws/sts.h"

#include <inttypes.h>

#include "drivers/client/aws/signature.h"
#include "drivers/client/xml.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define TIMEOUT_SECONDS 20

static void add_field(struct buffer *form, const char *name, const char *value)
{
    if (value == NULL)
        return;
    buffer_printf(form, "&%s=", name);
    url_append_escaped(form, value, false);
}

static struct buffer form_for(const char *action, struct aws_role role)
{
    struct buffer form = {0};
    buffer_printf(&form, "Action=%s&Version=2011-06-15", action);
    add_field(&form, "RoleArn", role.arn);
    add_field(&form, "DurationSeconds", role.duration_seconds);
    add_field(&form, "RoleSessionName", role.session_name);
    if (role.session_name == NULL)
        buffer_printf(&form, "&RoleSessionName=tidemark-%" PRId64, clock_wall_ns() / SECOND);
    return form;
}

/* A token that has expired is about to be replaced by whatever wrote it. */
static bool explain_refusal(const char *endpoint, long status, struct slice body, const char *secret,
                            struct error *error)
{
    char *code = xml_find(body, "Code");
    char *message = xml_find(body, "Message");
    char *words = transfer_quote(message, secret);
    const char *name = code != NULL && is_one_word(code) ? code : "";
    bool is_expired = strstr(name, "Expired") != NULL;
    bool is_busy = status >= 500 || status == 408 || status == 429 || strstr(name, "Throttl") != NULL ||
                   strcmp(name, "IDPCommunicationError") == 0;
    error_set(error, is_expired || is_busy ? ERROR_TRANSIENT : ERROR_FATAL, "%s answers %ld%s%.64s%s; %s",
              endpoint, status, *name != '\0' ? " " : "", name, words,
              is_expired ? "renew the token or the source's credentials"
              : is_busy  ? "check the server if this goes on"
                         : "check the role, whom it trusts, and the source's credentials");
    free(words);
    free(message);
    free(code);
    return false;
}

static bool exchange(struct aws_sts sts, struct slice form, const char *token, struct aws_keys *keys,
                     struct error *error)
{
    if (strchr(sts.endpoint, '@') != NULL || (strncmp(sts.endpoint, "http://", strlen("http://")) != 0 &&
                                              strncmp(sts.endpoint, "https://", strlen("https://")) != 0))
        return error_set(error, ERROR_FATAL,
                         "the endpoint of STS must be an http or https URL with no user; correct "
                         "AWS_ENDPOINT_URL_STS");
    transfer_begin(sts.transfer, "POST", sts.endpoint, TIMEOUT_SECONDS, sts.ca_file);
    transfer_add_header(sts.transfer, "Content-Type: application/x-www-form-urlencoded; charset=utf-8");
    transfer_set_body(sts.transfer, form);
    if (token == NULL)
        aws_sign(sts.transfer, keys, sts.region, "sts");
    struct buffer body = {0};
    CURLcode result = transfer_fetch(sts.transfer, &body);
    long status = transfer_status(sts.transfer);
    if (result != CURLE_OK)
        transfer_explain(sts.transfer, result, sts.endpoint, "AWS_CA_BUNDLE", error);
    bool is_taken = result == CURLE_OK &&
                    (status == 200 ? aws_keys_from_sts(keys, buffer_slice(&body), sts.endpoint, error)
                                   : explain_refusal(sts.endpoint, status, buffer_slice(&body),
                                                     token != NULL ? token : keys->session_token, error));
    buffer_free(&body);
    return is_taken;
}

/* Frees the form. Without a token the keys sign it. */
static bool assume(struct aws_sts sts, struct aws_role role, struct buffer *form, const char *token,
                   struct aws_keys *keys, struct error *error)
{
    bool is_taken = exchange(sts, buffer_slice(form), token, keys, error);
    buffer_free(form);
    return is_taken || error_set(error, error->kind, "cannot assume the role %s: %s", role.arn, error->text);
}

bool aws_assume_role(struct aws_sts sts, struct aws_role role, struct aws_keys *keys, struct error *error)
{
    struct buffer form = form_for("AssumeRole", role);
    add_field(&form, "ExternalId", role.external_id);
    return assume(sts, role, &form, NULL, keys, error);
}

bool aws_assume_role_by_token(struct aws_sts sts, struct aws_role role, const char *token_file,
                              struct aws_keys *keys, struct error *error)
{
    char *token = aws_token_read(token_file, error);
    if (token == NULL)
        return false;
    struct buffer form = form_for("AssumeRoleWithWebIdentity", role);
    add_field(&form, "WebIdentityToken", token);
    bool is_taken = assume(sts, role, &form, token, keys, error);
    free(token);
    return is_taken;
}
