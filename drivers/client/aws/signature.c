#include "drivers/client/aws/signature.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define PAYLOAD_HEADER "x-amz-content-sha256 "

static void append_hex(struct buffer *output, const uint8_t digest[SHA256_DIGEST_LENGTH])
{
    for (size_t index = 0; index < SHA256_DIGEST_LENGTH; index++)
        buffer_printf(output, "%02x", digest[index]);
}

static void append_hash(struct buffer *output, struct slice bytes)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    INVARIANT(SHA256(bytes.data, bytes.length, digest) != NULL);
    append_hex(output, digest);
}

/* Replaces the key by the text's HMAC. */
static void derive(struct buffer *key, const char *text)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    INVARIANT(HMAC(EVP_sha256(), key->data, (int)key->length, (const uint8_t *)text, strlen(text), digest,
                   NULL) != NULL);
    buffer_assign(key, slice_of(digest, sizeof digest));
}

/* Empty if the URL has none, or is malformed, which the transfer will report. */
static char *part_of(CURLU *url, CURLUPart part)
{
    char *found = NULL;
    curl_url_get(url, part, &found, CURLU_NO_DEFAULT_PORT);
    char *text = text_copy(found != NULL ? found : "");
    curl_free(found);
    return text;
}

/* Each as "name value", since a space sorts before any character of a longer name. */
static struct text_list sorted_headers(const struct transfer *transfer)
{
    struct text_list lines = {0};
    for (const struct curl_slist *header = transfer->headers; header != NULL; header = header->next) {
        struct buffer line = {0};
        const char *at = header->data;
        for (; *at != ':'; at++)
            buffer_append_byte(&line, (uint8_t)tolower((uint8_t)*at));
        for (at++; *at != '\0'; at++)
            if (*at != ' ' || (at[1] != ' ' && at[1] != '\0'))
                buffer_append_byte(&line, (uint8_t)*at);
        *VECTOR_PUSH(lines) = buffer_text(&line);
    }
    text_list_sort(&lines);
    return lines;
}

/* Also gives the names of the headers. */
static struct buffer canonical_request(const struct transfer *transfer, CURLU *url, const char *service,
                                       struct buffer *names)
{
    struct buffer request = {0};
    char *path = part_of(url, CURLUPART_PATH);
    char *query = part_of(url, CURLUPART_QUERY);
    buffer_printf(&request, "%s\n", transfer->method);
    if (strcmp(service, "s3") == 0)
        buffer_append_text(&request, path);
    else
        url_append_escaped(&request, path, true); /* a second time */
    buffer_printf(&request, "\n%s\n", query);
    struct text_list headers = sorted_headers(transfer);
    const char *payload = NULL;
    VECTOR_EACH (line, headers) {
        int length = (int)strcspn(*line, " ");
        buffer_printf(&request, "%.*s:%s\n", length, *line, *line + length + ((*line)[length] == ' '));
        buffer_printf(names, "%s%.*s", names->length > 0 ? ";" : "", length, *line);
        if (strncmp(*line, PAYLOAD_HEADER, strlen(PAYLOAD_HEADER)) == 0)
            payload = *line + strlen(PAYLOAD_HEADER);
    }
    buffer_printf(&request, "\n%s\n", buffer_text(names));
    if (payload != NULL)
        buffer_append_text(&request, payload);
    else
        append_hash(&request, transfer->body);
    text_list_free(&headers);
    free(query);
    free(path);
    return request;
}

static void add_host(struct transfer *transfer, CURLU *url)
{
    char *host = part_of(url, CURLUPART_HOST);
    char *port = part_of(url, CURLUPART_PORT);
    transfer_add_header(transfer, "Host: %s%s%s", host, *port != '\0' ? ":" : "", port);
    free(port);
    free(host);
}

void aws_sign(struct transfer *transfer, const struct aws_keys *keys, const char *region, const char *service)
{
    char stamp[sizeof "20300131T120000Z"];
    char day[sizeof "20300131"];
    struct tm calendar;
    gmtime_r(&(time_t){time(NULL)}, &calendar);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &calendar);
    strftime(day, sizeof day, "%Y%m%d", &calendar);
    CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, transfer->url, 0);
    add_host(transfer, url);
    transfer_add_header(transfer, "X-Amz-Date: %s", stamp);
    if (keys->session_token != NULL)
        transfer_add_header(transfer, "x-amz-security-token: %s", keys->session_token);

    struct buffer names = {0};
    struct buffer request = canonical_request(transfer, url, service, &names);
    char *scope = text_format("%s/%s/%s/aws4_request", day, region, service);
    struct buffer text = {0};
    buffer_printf(&text, ALGORITHM "\n%s\n%s\n", stamp, scope);
    append_hash(&text, buffer_slice(&request));

    struct buffer key = {0};
    buffer_printf(&key, "AWS4%s", keys->secret_key);
    const char *const steps[] = {day, region, service, "aws4_request", buffer_text(&text)};
    for (size_t index = 0; index < COUNT_OF(steps); index++)
        derive(&key, steps[index]);
    text.length = 0;
    append_hex(&text, key.data);
    transfer_add_header(transfer,
                        "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                        keys->access_key, scope, buffer_text(&names), buffer_text(&text));
    buffer_free(&key);
    buffer_free(&text);
    buffer_free(&request);
    buffer_free(&names);
    free(scope);
    curl_url_cleanup(url);
}
