/* A read-only HTTP server on a thread of its own. It answers GET and HEAD, and refuses the rest. */
#pragma once

#include "drivers/net/port/port.h"
#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_UNAVAILABLE = 503,
};

struct http_reply {
    enum http_status status;
    const char *content_type;
    struct buffer body;
};

struct http_request {
    const char *path;
    struct MHD_Connection *connection;
};

/* A decoded value of the query, or NULL. */
const char *http_request_argument(const struct http_request *self, const char *name);

struct http_site {
    /* Runs on the server's thread, for one request at a time. The reply starts as empty plain text. */
    void (*answer)(struct http_site *self, const struct http_request *request, struct http_reply *reply);
};

/* Borrows the site. The thread gets the caller's CPUs and blocked signals. */
struct http_server *http_server_start(const struct endpoint *local, struct http_site *site,
                                      struct error *error);
/* Waits for an answer that is being made, but for no client. */
void http_server_stop(struct http_server *self);
