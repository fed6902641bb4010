#include "drivers/client/aws/metadata.h"

#define CONTAINER_TIMEOUT_SECONDS 10L
/* Short, since a machine that is no instance waits this long for each attempt. */
#define INSTANCE_TIMEOUT_SECONDS 2L
#define INSTANCE_ATTEMPTS 2
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

struct visit {
    const struct aws_chain *chain;
    struct transfer *transfer;
    long timeout_seconds;
    long status; /* 0 if no answer came */
    struct buffer body;
};

static bool is_busy(long status)
{
    return status >= 500 || status == 408 || status == 429;
}

/* `value` is NULL for no header. True for a good answer. */
static bool ask(struct visit *self, const char *method, const char *path, const char *header,
                const char *value, struct error *error)
{
    struct transfer *transfer = self->transfer;
    char *url = text_format("%s%s", self->chain->url, path);
    transfer_begin(transfer, method, url, self->timeout_seconds, aws_profile_ca_file(self->chain->profile));
    free(url);
    curl_easy_setopt(transfer->curl, CURLOPT_NOPROXY, "*");
    if (value != NULL)
        transfer_add_header(transfer, "%s: %s", header, value);
    if (strcmp(method, "PUT") == 0)
        transfer_set_body(transfer, slice_of("", 0));
    self->body.length = 0;
    CURLcode result = transfer_fetch(transfer, &self->body);
    self->status = result == CURLE_OK ? transfer_status(transfer) : 0;
    if (result != CURLE_OK)
        transfer_explain(transfer, result, self->chain->origin, "AWS_CA_BUNDLE", error);
    else if (self->status != 200)
        error_set(error, is_busy(self->status) ? ERROR_TRANSIENT : ERROR_FATAL, "%s answers %ld; %s",
                  self->chain->origin, self->status,
                  is_busy(self->status) ? "check it if this goes on"
                                        : "check its address, its token, and that there is a role");
    return self->status == 200;
}

bool aws_ask_container(const struct aws_chain *chain, struct transfer *transfer, struct aws_keys *keys,
                       struct error *error)
{
    const char *token = environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    char *stored = NULL;
    if (chain->token_file != NULL && (token = stored = aws_token_read(chain->token_file, error)) == NULL)
        return false;
    struct visit visit = {.chain = chain, .transfer = transfer, .timeout_seconds = CONTAINER_TIMEOUT_SECONDS};
    bool is_taken =
        (token == NULL || strpbrk(token, "\r\n") == NULL ||
         error_set(error, ERROR_FATAL, "AWS_CONTAINER_AUTHORIZATION_TOKEN has a line end; copy it again")) &&
        ask(&visit, "GET", "", "Authorization", token, error) &&
        aws_keys_from_metadata(keys, buffer_slice(&visit.body), chain->origin, error);
    buffer_free(&visit.body);
    free(stored);
    return is_taken;
}

/* The answer's first line, or NULL. */
static char *take_word(struct visit *self, struct error *error)
{
    char *word = buffer_text(&self->body);
    word[strcspn(word, "\r\n")] = '\0';
    if (*word != '\0' && is_one_word(word))
        return text_copy(word);
    error_set(error, ERROR_FATAL, "%s does not answer as EC2's does; check its address", self->chain->origin);
    return NULL;
}

static char *open_session(struct visit *self, struct error *error)
{
    for (int attempt = 0; attempt < INSTANCE_ATTEMPTS && self->status == 0; attempt++)
        if (ask(self, "PUT", "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "300", error))
            return take_word(self, error);
    return NULL;
}

static const char *finding_of(const struct visit *self, bool has_session)
{
    if (has_session)
        return "this instance has no role";
    return self->status != 0
               ? "no metadata service offers IMDSv2"
               : "no metadata service answers, which in a container on EC2 takes a hop limit of 2";
}

bool aws_ask_instance(const struct aws_chain *chain, struct transfer *transfer, struct aws_keys *keys,
                      struct error *error)
{
    static const char header[] = "X-aws-ec2-metadata-token";
    const char *timeout =
        aws_profile_setting(chain->profile, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
    long seconds = timeout != NULL ? strtol(timeout, NULL, 10) : 0;
    struct visit visit = {.chain = chain,
                          .transfer = transfer,
                          .timeout_seconds = seconds > 0 ? seconds : INSTANCE_TIMEOUT_SECONDS};
    char *token = open_session(&visit, error);
    char *role = token != NULL && ask(&visit, "GET", ROLES_PATH, header, token, error)
                     ? take_word(&visit, error)
                     : NULL;
    bool is_absent = token == NULL ? !is_busy(visit.status) && !*transfer->must_stop : visit.status == 404;
    if (is_absent && chain->is_last_resort)
        aws_chain_refuse_none(chain, finding_of(&visit, token != NULL), error);
    char *path = role != NULL ? text_format(ROLES_PATH "%s", role) : NULL;
    bool is_taken = path != NULL && ask(&visit, "GET", path, header, token, error) &&
                    aws_keys_from_metadata(keys, buffer_slice(&visit.body), chain->origin, error);
    buffer_free(&visit.body);
    free(path);
    free(role);
    free(token);
    return is_taken;
}
