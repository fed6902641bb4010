/* One HTTP connection by libcurl, for one thread at a time: what AWS and REST catalogs have in common. */
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "drivers/client/pulse.h"
#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

struct transfer {
    CURL *curl;
    const atomic_bool *must_stop;
    struct pulse pulse;
    const char *method; /* these five are of the request in hand */
    char *url;
    struct curl_slist *headers;
    struct slice body;
    unsigned sendings;
    char error[CURL_ERROR_SIZE];
};

/* Once `must_stop` is set, a request in progress fails within about a second, and a new one gets two. It is
 * borrowed, and may be NULL. */
void transfer_init(struct transfer *self, const atomic_bool *must_stop);
void transfer_free(struct transfer *self);

/* Forgets the last request. The timeout is for a time in which no byte moves. `ca_file` may be NULL. */
void transfer_begin(struct transfer *self, const char *method, const char *url, long timeout_seconds,
                    const char *ca_file);
void transfer_add_header(struct transfer *self, const char *format, ...) PRINTF_LIKE(2);
/* It is borrowed, and is sent at most once. */
void transfer_set_body(struct transfer *self, struct slice body);
CURLcode transfer_perform(struct transfer *self, curl_write_callback on_body, void *context);
/* The same, for an answer that is appended whole. */
CURLcode transfer_fetch(struct transfer *self, struct buffer *body);
/* Of the answer, once its head has come. */
long transfer_status(const struct transfer *self);
/* Says why no answer came. `ca_setting` is how the user names a certificate's authority. */
void transfer_explain(const struct transfer *self, CURLcode result, const char *endpoint,
                      const char *ca_setting, struct error *error);

/* As SigV4 has it: all but letters, digits and -._~ is escaped, and slashes unless they are kept. */
void url_append_escaped(struct buffer *output, const char *text, bool keeps_slashes);
/* " (WORDS)" for an error, or "" if a server has said none or has repeated the secret, which may be NULL. */
char *transfer_quote(const char *words, const char *secret);
