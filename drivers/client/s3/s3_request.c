#include "drivers/client/s3/s3_request.h"

#include <openssl/evp.h>

#include "drivers/client/aws/credentials.h"
#include "drivers/client/aws/signature.h"
#include "drivers/client/s3/s3_refusal.h"
#include "drivers/client/transfer.h"
#include "drivers/client/xml.h"

#define ANSWER_MAX (8 * MIB)
#define ENCRYPTION_HEADER "x-amz-server-side-encryption"

struct s3_client {
    const struct s3_settings *settings;
    struct transfer transfer;
    struct aws_keys keys; /* of the last request */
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
    aws_keys_free(&self->keys);
    buffer_free(&self->answer.body);
    free(self);
}

void s3_client_set_pulse(struct s3_client *self, struct pulse pulse)
{
    self->transfer.pulse = pulse;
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

static bool puts_object(const struct s3_request *request)
{
    return strcmp(request->method, "PUT") == 0 && request->query == NULL;
}

/* S3 refuses these headers on any other request, such as that of a part. */
static void ask_for_encryption(struct s3_client *self, const struct s3_request *request)
{
    const struct s3_encryption *encryption = &self->settings->encryption;
    bool begins_upload = strcmp(request->method, "POST") == 0 && request->query != NULL &&
                         strcmp(request->query, "uploads=") == 0;
    if (encryption->method == NULL || !(puts_object(request) || begins_upload))
        return;
    transfer_add_header(&self->transfer, ENCRYPTION_HEADER ": %s", encryption->method);
    if (encryption->kms_key_id != NULL)
        transfer_add_header(&self->transfer, ENCRYPTION_HEADER "-aws-kms-key-id: %s", encryption->kms_key_id);
    if (encryption->bucket_key != NULL)
        transfer_add_header(&self->transfer, ENCRYPTION_HEADER "-bucket-key-enabled: %s",
                            encryption->bucket_key);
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
    ask_for_encryption(self, request);
    aws_sign(transfer, &self->keys, settings->region, "s3");
}

static void take_answer(struct s3_client *self, const struct s3_request *request)
{
    struct s3_answer *answer = &self->answer;
    answer->status = transfer_status(&self->transfer);
    curl_easy_getinfo(self->transfer.curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &answer->length);
    answer->etag = header_of(self, "ETag");
    answer->region = header_of(self, "x-amz-bucket-region");
    answer->encryption = header_of(self, ENCRYPTION_HEADER);
    answer->etag_is_opaque = strstr(answer->encryption, "kms") != NULL;
    /* The completion of an upload can fail after its status has said 200. */
    char *code = answer->status >= 300 || strcmp(request->method, "POST") == 0
                     ? xml_find(buffer_slice(&answer->body), "Code")
                     : NULL;
    snprintf(answer->code, sizeof answer->code, "%s", code != NULL ? code : "");
    free(code);
    answer->is_not_implemented =
        answer->status == 501 || (answer->status == 400 && strcmp(answer->code, "NotImplemented") == 0);
}

/* True if an answer came, good or not. */
static bool exchange(struct s3_client *self, const struct s3_request *request, struct error *error)
{
    struct s3_answer *answer = &self->answer;
    answer->body.length = 0;
    *answer = (struct s3_answer){.body = answer->body, .etag = "", .region = "", .encryption = ""};
    if (!aws_credentials_get(self->settings->credentials, self->transfer.must_stop, &self->keys, error) ||
        (has_body(request) && !s3_md5(request->body, answer->sent_md5, error)))
        return false;
    begin(self, request);
    self->hasher = request->hasher;
    self->into = request->into;
    CURLcode result = transfer_perform(&self->transfer, on_body, self);
    if (result == CURLE_OK)
        take_answer(self, request);
    else
        transfer_explain(&self->transfer, result, self->settings->endpoint, "?ca_file=PATH", error);
    return result == CURLE_OK;
}

static bool is_good(const struct s3_answer *answer)
{
    return answer->status < 300 && answer->code[0] == '\0';
}

static struct s3_refusal refusal_of(const struct s3_client *self, const struct s3_request *request)
{
    return (struct s3_refusal){self->settings, &self->answer, self->keys.session_token,
                               .is_of_delete =
                                   strcmp(request->method, "DELETE") == 0 && request->query == NULL};
}

/* Keys in a file are replaced by a person or a program, perhaps line by line. Fetched keys may take a moment
 * to be known to the server. */
static bool keys_may_mend(const struct s3_client *self, enum s3_blame blame, enum aws_renewal renewal)
{
    if (blame == S3_BLAME_OTHER || renewal == AWS_RENEWAL_IMPOSSIBLE)
        return false;
    if (blame == S3_BLAME_EXPIRED_KEYS || renewal == AWS_RENEWAL_FAILED)
        return true;
    return aws_credentials_are_fetched(self->settings->credentials) ? blame == S3_BLAME_UNKNOWN_KEYS
                                                                    : renewal == AWS_RENEWAL_NEW;
}

/* The server has done nothing, so the request can be repeated. */
static bool overcome_refusal(struct s3_client *self, const struct s3_request *request, struct error *error)
{
    struct error failure;
    enum s3_blame blame = s3_refusal_blame(refusal_of(self, request));
    enum aws_renewal renewal = AWS_RENEWAL_IMPOSSIBLE;
    if (blame != S3_BLAME_OTHER)
        renewal = aws_credentials_renew(self->settings->credentials, self->transfer.must_stop, &self->keys,
                                        blame != S3_BLAME_PERMISSION, &failure);
    if (renewal == AWS_RENEWAL_NEW && !exchange(self, request, error))
        return false;
    if (is_good(&self->answer))
        return true;
    struct s3_refusal refusal = refusal_of(self, request);
    s3_refusal_explain(refusal, keys_may_mend(self, s3_refusal_blame(refusal), renewal), error);
    if (renewal == AWS_RENEWAL_FAILED)
        error_set(error, error->kind, "%s; %s", error->text, failure.text);
    return false;
}

/* Some servers ignore headers that they do not know. */
static bool check_encryption(const struct s3_client *self, const struct s3_request *request,
                             struct error *error)
{
    const char *method = self->settings->encryption.method;
    return method == NULL || !puts_object(request) || strcmp(self->answer.encryption, method) == 0 ||
           error_set(
               error, ERROR_FATAL,
               "%s has stored it without confirming sse=%s; use a server that encrypts, or leave sse out",
               self->settings->endpoint, method);
}

bool s3_perform(struct s3_client *self, struct s3_request request, struct error *error)
{
    if (exchange(self, &request, error) &&
        (is_good(&self->answer) || overcome_refusal(self, &request, error)) &&
        check_encryption(self, &request, error))
        return true;
    return error_set(error, error->kind, "cannot %s %s%s%s: %s", request.action, self->settings->name,
                     request.path != NULL ? "/" : "", request.path != NULL ? request.path : "", error->text);
}
