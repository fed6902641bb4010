#include "drivers/client/s3/s3_request.h"

#include <curl/curl.h>
#include <openssl/evp.h>
#include <pthread.h>

#include "drivers/client/s3/aws_profile.h"
#include "drivers/client/s3/xml.h"

#define ANSWER_MAX (8 * MIB)
#define UPLOAD_BUFFER_SIZE (512 * KIB)
#define CONNECT_SECONDS_MAX 10L
#define BRIEF_SECONDS 2L

struct s3_client {
    const struct s3_settings *settings;
    const atomic_bool *must_stop;
    CURL *curl;
    struct aws_profile profile;
    struct hasher *hasher;
    struct buffer *into;
    unsigned sendings; /* of the request in hand */
    struct s3_answer answer;
    char curl_error[CURL_ERROR_SIZE];
};

static void start_curl(void)
{
    INVARIANT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
}

struct s3_client *s3_client_create(const struct s3_settings *settings, const atomic_bool *must_stop)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    struct s3_client *self = NEW(struct s3_client);
    self->settings = settings;
    self->must_stop = must_stop;
    self->curl = curl_easy_init();
    INVARIANT(self->curl != NULL);
    return self;
}

void s3_client_destroy(struct s3_client *self)
{
    if (self == NULL)
        return;
    curl_easy_cleanup(self->curl);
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

void s3_append_escaped(struct buffer *output, const char *text, bool is_query)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
    for (; *text != '\0'; text++)
        if (strchr(plain, *text) != NULL || (*text == '/' && !is_query))
            buffer_append_byte(output, (uint8_t)*text);
        else
            buffer_printf(output, "%%%02X", (uint8_t)*text);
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
    long status = 0;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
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

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return *((struct s3_client *)context)->must_stop;
}

/* libcurl would silently send a request again if a kept connection closes without an answer. The server may
 * have obeyed the first, which the caller has to know. */
static int on_sending(void *context, char *address, char *local_address, int port, int local_port)
{
    (void)address, (void)local_address, (void)port, (void)local_port;
    return ++((struct s3_client *)context)->sendings > 1 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static const char *header_of(const struct s3_client *self, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(self->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
    char *line = text_format("%s%s", name, value);
    *headers = curl_slist_append(*headers, line);
    INVARIANT(*headers != NULL);
    free(line);
}

static bool has_body(const struct s3_request *request)
{
    return request->method[0] == 'P';
}

/* The signature covers Content-MD5, and that the body, so the body is hashed only once. */
static struct curl_slist *make_headers(const struct s3_client *self, const struct s3_request *request)
{
    struct curl_slist *headers = NULL;
    add_header(&headers, "x-amz-content-sha256: ", "UNSIGNED-PAYLOAD");
    if (self->profile.session_token != NULL)
        add_header(&headers, "x-amz-security-token: ", self->profile.session_token);
    if (request->header != NULL)
        add_header(&headers, request->header, "");
    if (has_body(request)) {
        char digest[2 * MD5_SIZE];
        EVP_EncodeBlock((uint8_t *)digest, self->answer.sent_md5, MD5_SIZE);
        add_header(&headers, "Content-MD5: ", digest);
        add_header(&headers, "Content-Type: ", "application/octet-stream");
    }
    return headers;
}

static void set_target(const struct s3_client *self, const struct s3_request *request)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s/", self->settings->bucket_url);
    if (request->path != NULL) {
        s3_append_escaped(&text, self->settings->prefix, false);
        s3_append_escaped(&text, request->path, false);
    }
    if (request->query != NULL)
        buffer_printf(&text, "?%s", request->query);
    curl_easy_setopt(self->curl, CURLOPT_URL, buffer_text(&text));
    curl_easy_setopt(self->curl, CURLOPT_CUSTOMREQUEST, request->method);
    text.length = 0;
    buffer_printf(&text, "aws:amz:%s:s3", self->settings->region);
    curl_easy_setopt(self->curl, CURLOPT_AWS_SIGV4, buffer_text(&text));
    curl_easy_setopt(self->curl, CURLOPT_USERNAME, self->profile.access_key);
    curl_easy_setopt(self->curl, CURLOPT_PASSWORD, self->profile.secret_key);
    if (self->settings->ca_file != NULL)
        curl_easy_setopt(self->curl, CURLOPT_CAINFO, self->settings->ca_file);
    buffer_free(&text);
}

static void set_transfer(struct s3_client *self, const struct s3_request *request)
{
    CURL *curl = self->curl;
    long timeout_seconds = self->settings->timeout_seconds;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, self->curl_error);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, LESSER(timeout_seconds, CONNECT_SECONDS_MAX));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)*self->must_stop);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, *self->must_stop ? BRIEF_SECONDS : 0L);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    if (has_body(request)) {
        curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_sending);
        curl_easy_setopt(curl, CURLOPT_PREREQDATA, self);
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_SIZE);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         request->body.length > 0 ? (const char *)request->body.data : "");
    }
}

static CURLcode exchange(struct s3_client *self, const struct s3_request *request)
{
    struct s3_answer *answer = &self->answer;
    struct curl_slist *headers = make_headers(self, request);
    curl_easy_reset(self->curl);
    set_target(self, request);
    set_transfer(self, request);
    curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, headers);
    self->hasher = request->hasher;
    self->into = request->into;
    self->sendings = 0;
    CURLcode result = curl_easy_perform(self->curl);
    curl_slist_free_all(headers);
    if (result != CURLE_OK)
        return result;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_getinfo(self->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &answer->length);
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
    const char *token = self->profile.session_token;
    if (message == NULL || (token != NULL && strstr(message, token) != NULL)) {
        free(message);
        return text_copy("");
    }
    for (char *at = message; *at != '\0'; at++)
        if ((uint8_t)*at < ' ')
            *at = ' ';
    char *clause = text_format(" (%.300s)", message);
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

static void explain_silence(const struct s3_client *self, CURLcode result, struct error *error)
{
    /* libcurl quotes such a proxy whole, with its password. */
    if (strstr(self->curl_error, "Unsupported proxy") != NULL) {
        error_set(error, ERROR_FATAL,
                  "libcurl cannot use the proxy's URL; check https_proxy, http_proxy and all_proxy, and "
                  "write a password's special characters as %%XX");
        return;
    }
    bool is_distrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    error_set(error, is_distrusted || result == CURLE_URL_MALFORMAT ? ERROR_FATAL : ERROR_TRANSIENT,
              "%s: %s; %s", self->settings->endpoint,
              self->sendings > 1            ? "it closed the connection without an answer"
              : self->curl_error[0] != '\0' ? self->curl_error
                                            : curl_easy_strerror(result),
              is_distrusted ? "name the authority of its certificate with ?ca_file=PATH"
                            : "check the endpoint and the network");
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
        explain_silence(self, result, error);
    return error_set(error, error->kind, "cannot %s %s%s%s: %s", request.action, self->settings->name,
                     request.path != NULL ? "/" : "", request.path != NULL ? request.path : "", error->text);
}
