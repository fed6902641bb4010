#include "drivers/client/transfer.h"

#include <pthread.h>

#define FETCHED_MAX (256 * MIB)
#define UPLOAD_BUFFER_SIZE (512 * KIB)
#define CONNECT_SECONDS_MAX 10L
#define BRIEF_SECONDS 2L

static void start_curl(void)
{
    INVARIANT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
}

void transfer_init(struct transfer *self, const atomic_bool *must_stop)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const atomic_bool never = false;
    pthread_once(&once, start_curl);
    *self = (struct transfer){.curl = curl_easy_init(), .must_stop = must_stop != NULL ? must_stop : &never};
    INVARIANT(self->curl != NULL);
}

void transfer_free(struct transfer *self)
{
    curl_easy_cleanup(self->curl);
    curl_slist_free_all(self->headers);
    free(self->url);
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct transfer *self = context;
    if (self->pulse.beat != NULL && !*self->must_stop)
        self->pulse.beat(self->pulse.context);
    return *self->must_stop;
}

void transfer_begin(struct transfer *self, const char *method, const char *url, long timeout_seconds,
                    const char *ca_file)
{
    CURL *curl = self->curl;
    curl_easy_reset(curl);
    curl_slist_free_all(self->headers);
    free(self->url);
    self->method = method;
    self->url = text_copy(url);
    self->headers = NULL;
    self->body = slice_of("", 0);
    self->sendings = 0;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
    if (ca_file != NULL)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, self->error);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, LESSER(timeout_seconds, CONNECT_SECONDS_MAX));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)*self->must_stop);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, *self->must_stop ? BRIEF_SECONDS : 0L);
}

void transfer_add_header(struct transfer *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_vformat(format, arguments);
    va_end(arguments);
    self->headers = curl_slist_append(self->headers, line);
    INVARIANT(self->headers != NULL);
    free(line);
}

/* libcurl would silently send a request again if a kept connection closes without an answer. The server may
 * have obeyed the first, which the caller has to know. */
static int on_sending(void *context, char *address, char *local_address, int port, int local_port)
{
    (void)address, (void)local_address, (void)port, (void)local_port;
    return ++((struct transfer *)context)->sendings > 1 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

void transfer_set_body(struct transfer *self, struct slice body)
{
    self->body = body;
    curl_easy_setopt(self->curl, CURLOPT_PREREQFUNCTION, on_sending);
    curl_easy_setopt(self->curl, CURLOPT_PREREQDATA, self);
    curl_easy_setopt(self->curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_SIZE);
    curl_easy_setopt(self->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
    curl_easy_setopt(self->curl, CURLOPT_POSTFIELDS, body.length > 0 ? (const char *)body.data : "");
}

CURLcode transfer_perform(struct transfer *self, curl_write_callback on_body, void *context)
{
    curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(self->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(self->curl, CURLOPT_WRITEDATA, context);
    return curl_easy_perform(self->curl);
}

static size_t append_body(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, data, size * count);
    return ((struct buffer *)body)->length < FETCHED_MAX ? size * count : 0;
}

CURLcode transfer_fetch(struct transfer *self, struct buffer *body)
{
    return transfer_perform(self, append_body, body);
}

long transfer_status(const struct transfer *self)
{
    long status = 0;
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

void transfer_explain(const struct transfer *self, CURLcode result, const char *endpoint,
                      const char *ca_setting, struct error *error)
{
    /* libcurl quotes such a proxy whole, with its password. */
    if (strstr(self->error, "Unsupported proxy") != NULL) {
        error_set(error, ERROR_FATAL,
                  "libcurl cannot use the proxy's URL; check https_proxy, http_proxy and all_proxy, and "
                  "write a password's special characters as %%XX");
        return;
    }
    bool is_distrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    error_set(error, is_distrusted || result == CURLE_URL_MALFORMAT ? ERROR_FATAL : ERROR_TRANSIENT,
              "%s: %s; %s%s", endpoint,
              self->sendings > 1       ? "it closed the connection without an answer"
              : self->error[0] != '\0' ? self->error
                                       : curl_easy_strerror(result),
              is_distrusted ? "name the authority of its certificate with "
                            : "check the endpoint and the network",
              is_distrusted ? ca_setting : "");
}

void url_append_escaped(struct buffer *output, const char *text, bool keeps_slashes)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
    for (; *text != '\0'; text++)
        if (strchr(plain, *text) != NULL || (*text == '/' && keeps_slashes))
            buffer_append_byte(output, (uint8_t)*text);
        else
            buffer_printf(output, "%%%02X", (uint8_t)*text);
}

char *transfer_quote(const char *words, const char *secret)
{
    if (words == NULL || (secret != NULL && strstr(words, secret) != NULL))
        return text_copy("");
    char *clause = text_format(" (%.300s)", words);
    for (char *at = clause; *at != '\0'; at++)
        if ((uint8_t)*at < ' ')
            *at = ' ';
    return clause;
}
