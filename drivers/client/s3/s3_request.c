#include "drivers/client/s3/s3_request.h"

#include <openssl/evp.h>

#include "drivers/client/s3/aws_profile.h"
#include "drivers/client/s3/xml.h"
#include "drivers/client/transfer.h"

#define ANSWER_MAX (8 * MIB)

struct s3_client {
    const struct s3_settings *settings;
    struct transfer transfer;
    struct aws_profile profile;
    struct hasher *hasher;
    struct buffer *into;
    struct s3_answer answer;
};

struct s3_client *s3_client_create(const struct s3_settings *settings, const atomic_bool *must_stop)
{
    struct s3_client *self = NEW(struct s3_client);
    self->settings = settings;
    transfer_init(&self->transfer, must_stop);
    return self;
}

void s3_client_destroy(struct s3_client *self)
{
    if (self == NULL)
        return;
    transfer_free(&self->transfer);
    aws_profile_free(&self->profile);
    buffer_free(&self->answer.body);
    free(self);
}

const struct s3_answer *s3_last_answer(const struct s3_client *self)
{
    return &self->answer;
}

const struct s3_settings *s3_client_settings(const struct s3_client *self)
{
    return self->settings;
}

bool s3_md5(struct slice bytes, uint8_t digest[MD5_SIZE], struct error *error)
{
    return EVP_Digest(bytes.data, bytes.length, digest, NULL, EVP_md5(), NULL) == 1 ||
           error_set(error, ERROR_FATAL,
                     "OpenSSL refuses MD5, by which S3 checks an upload; enable its default provider");
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct s3_client *self = context;
    long status = transfer_status(&self->transfer);
    if (self->hasher != NULL && status == 200)
        hasher_add(self->hasher, slice_of(data, size * count));
    else if (self->into != NULL && status < 300)
        buffer_append(self->into, data, size * count);
    else if (self->answer.body.length < ANSWER_MAX)
        buffer_append(&self->answer.body, data, size * count);
    else
        return 0;
    return size * count;
}

static const char *header_of(const struct s3_client *self, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(self->transfer.curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : "";
}

static bool has_body(const struct s3_request *request)
{
    return request->method[0] == 'P';
}

static void begin(struct s3_client *self, const struct s3_request *request)
{
    const struct s3_settings *settings = self->settings;
    struct transfer *transfer = &self->transfer;
    struct buffer url = {0};
    buffer_printf(&url, "%s/", settings->bucket_url);
    if (request->path != NULL) {
        url_append_escaped(&url, settings->prefix, true);
        url_append_escaped(&url, request->path, true);
    }
    if (request->query != NULL)
        buffer_printf(&url, "?%s", request->query);
    transfer_begin(transfer, request->method, buffer_text(&url), settings->timeout_seconds,
                   settings->ca_file);
    buffer_free(&url);
    transfer_sign(transfer, settings->region, "s3", self->profile.access_key, self->profile.secret_key,
                  self->profile.session_token);
    /* The signature covers Content-MD5, and that the body, so the body is hashed only once. */
    transfer_add_header(transfer, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    if (request->header != NULL)
        transfer_add_header(transfer, "%s", request->header);
    if (has_body(request)) {
        char digest[2 * MD5_SIZE];
        EVP_EncodeBlock((uint8_t *)digest, self->answer.sent_md5, MD5_SIZE);
        transfer_add_header(transfer, "Content-MD5: %s", digest);
        transfer_add_header(transfer, "Content-Type: application/octet-stream");
        transfer_set_body(transfer, request->body);
    }
}

static CURLcode exchange(struct s3_client *self, const struct s3_request *request)
{
    struct s3_answer *answer = &self->answer;
    begin(self, request);
    self->hasher = request->hasher;
    self->into = request->into;
    CURLcode result = transfer_perform(&self->transfer, on_body, self);
    if (result != CURLE_OK)
        return result;
    answer->status = transfer_status(&self->transfer);
    curl_easy_getinfo(self->transfer.curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &answer->length);
    answer->etag = header_of(self, "ETag");
    answer->etag_is_opaque = strstr(header_of(self, "x-amz-server-side-encryption"), "kms") != NULL;
    /* The completion of an upload can fail after its status has said 200. */
    char *code = answer->status >= 300 || strcmp(request->method, "POST") == 0
                     ? xml_find(buffer_slice(&answer->body), "Code")
                     : NULL;
    snprintf(answer->code, sizeof answer->code, "%s", code != NULL ? code : "");
    free(code);
    return result;
}

static bool is_among(const char *code, const char *codes)
{
    char *word = text_format(" %s ", code);
    bool found = strstr(codes, word) != NULL;
    free(word);
    return found;
}

static bool differ(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a != b : strcmp(a, b) != 0;
}

/* Temporary credentials are renewed by rewriting their file. */
static bool credentials_may_mend(struct s3_client *self)
{
    struct aws_profile old = self->profile;
    struct error ignored;
    if (!old.is_from_file)
        return false;
    bool is_loaded = aws_profile_load(&self->profile, self->settings->profile, &ignored);
    bool may_mend = !is_loaded || is_among(self->answer.code, " ExpiredToken TokenRefreshRequired ") ||
                    differ(old.access_key, self->profile.access_key) ||
                    differ(old.secret_key, self->profile.secret_key) ||
                    differ(old.session_token, self->profile.session_token);
    aws_profile_free(is_loaded ? &old : &self->profile);
    if (!is_loaded)
        self->profile = old;
    return may_mend;
}

static bool is_transient(struct s3_client *self)
{
    long status = self->answer.status;
    return (status >= 500 && status != 501) || status < 300 || status == 408 || status == 409 ||
           status == 429 || strstr(self->answer.code, "Throttl") != NULL ||
           is_among(self->answer.code,
                    " RequestTimeout SlowDown BadDigest IncompleteBody NoSuchUpload InvalidPart "
                    "RequestTimeTooSkewed ") ||
           ((status == 400 || status == 401 || status == 403) && credentials_may_mend(self));
}

static const char *remedy_for(const struct s3_request *request, const struct s3_answer *answer,
                              bool will_retry)
{
    if (is_among(answer->code, " ExpiredToken TokenRefreshRequired "))
        return "renew the credentials";
    if (is_among(answer->code, " RequestTimeTooSkewed "))
        return "set this machine's clock";
    if (will_retry)
        return "check the server if this goes on";
    if (is_among(answer->code, " NoSuchBucket "))
        return "make the bucket, or check its name and the endpoint";
    if (is_among(answer->code, " InvalidAccessKeyId SignatureDoesNotMatch InvalidToken "))
        return "check the credentials";
    if (answer->status == 403 && strcmp(request->method, "DELETE") == 0 && request->query == NULL)
        return "give these credentials s3:DeleteObject under the prefix";
    return answer->status == 403
               ? "let these credentials list the bucket, and get, put and abort under the prefix"
               : "check the endpoint, the region and the addressing";
}

/* A server's words may repeat the request, and may hold anything. */
static char *message_of(const struct s3_client *self)
{
    char *message = xml_find(buffer_slice(&self->answer.body), "Message");
    char *clause = transfer_quote(message, self->profile.session_token);
    free(message);
    return clause;
}

static void explain_answer(struct s3_client *self, const struct s3_request *request, struct error *error)
{
    const struct s3_answer *answer = &self->answer;
    bool will_retry = is_transient(self);
    const char *region = header_of(self, "x-amz-bucket-region");
    char *message = message_of(self);
    char *remedy = *region != '\0' && strcmp(region, self->settings->region) != 0 && !will_retry
                       ? text_format("give the sink ?region=%.40s", region)
                       : text_copy(remedy_for(request, answer, will_retry));
    error_set(error, will_retry ? ERROR_TRANSIENT : ERROR_FATAL, "%s answers %ld%s%s%s; %s",
              self->settings->endpoint, answer->status, answer->code[0] != '\0' ? " " : "", answer->code,
              message, remedy);
    free(message);
    free(remedy);
}

bool s3_perform(struct s3_client *self, struct s3_request request, struct error *error)
{
    struct s3_answer *answer = &self->answer;
    answer->body.length = 0;
    *answer = (struct s3_answer){.body = answer->body, .etag = ""};
    if (self->profile.access_key == NULL &&
        !aws_profile_load(&self->profile, self->settings->profile, error)) {
        /* They were there when the settings were read, so their file is being rewritten. */
        aws_profile_free(&self->profile);
        error->kind = ERROR_TRANSIENT;
        return false;
    }
    if (has_body(&request) && !s3_md5(request.body, answer->sent_md5, error))
        return false;
    CURLcode result = exchange(self, &request);
    if (result == CURLE_OK && answer->status < 300 && answer->code[0] == '\0')
        return true;
    if (result == CURLE_OK)
        explain_answer(self, &request, error);
    else
        transfer_explain(&self->transfer, result, self->settings->endpoint, "?ca_file=PATH", error);
    return error_set(error, error->kind, "cannot %s %s%s%s: %s", request.action, self->settings->name,
                     request.path != NULL ? "/" : "", request.path != NULL ? request.path : "", error->text);
}
