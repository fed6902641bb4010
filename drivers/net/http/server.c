#include "drivers/net/http/server.h"

#include <errno.h>
#include <microhttpd.h>

#include "drivers/net/port/tcp.h"

#define CONNECTIONS_MAX 128U
#define SILENCE_MAX_S 10U

struct http_server {
    struct MHD_Daemon *daemon;
};

static const char *const headers[][2] = {
    {"Allow", "GET, HEAD"},
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"},
    {"X-Content-Type-Options", "nosniff"},
};

const char *http_request_argument(const struct http_request *self, const char *name)
{
    return MHD_lookup_connection_value(self->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Takes over the body. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply *reply)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(reply->body.length, reply->body.data, free);
    if (response == NULL) {
        buffer_free(&reply->body);
        return MHD_NO;
    }
    MHD_add_response_header(response, "Content-Type", reply->content_type);
    for (size_t index = 0; index < COUNT_OF(headers); index++)
        MHD_add_response_header(response, headers[index][0], headers[index][1]);
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result serve_request(void *context, struct MHD_Connection *connection, const char *path,
                                     const char *method, const char *version, const char *upload,
                                     size_t *upload_size, void **request)
{
    (void)version, (void)upload;
    struct http_site *site = context;
    struct http_reply reply = {.status = HTTP_OK, .content_type = "text/plain; charset=utf-8"};
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        reply.status = HTTP_METHOD_NOT_ALLOWED;
        buffer_append_text(&reply.body, "this server is read-only; use GET\n");
        return send_reply(connection, &reply);
    }
    /* An answer before the request's end would close the connection. */
    if (*request == NULL || *upload_size > 0) {
        *request = site;
        *upload_size = 0;
        return MHD_YES;
    }
    site->answer(site, &(struct http_request){path, connection}, &reply);
    return send_reply(connection, &reply);
}

struct http_server *http_server_start(const struct endpoint *local, struct http_site *site,
                                      struct error *error)
{
    char place[ENDPOINT_TEXT_SIZE];
    int listener = tcp_listen(local);
    if (listener < 0) {
        error_set(
            error, ERROR_FATAL,
            "cannot listen for HTTP on %s: %s; stop what uses it, or give an address of this host and a "
            "free port",
            endpoint_format(local, place), strerror(-listener));
        return NULL;
    }
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, serve_request, site,
                         MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_MAX_S, MHD_OPTION_END);
    if (daemon == NULL) {
        error_set(error, ERROR_FATAL, "cannot start the HTTP server: %s; raise `ulimit -u` and `ulimit -n`",
                  strerror(errno));
        return NULL;
    }
    struct http_server *self = NEW(struct http_server);
    self->daemon = daemon;
    return self;
}

void http_server_stop(struct http_server *self)
{
    if (self != NULL)
        MHD_stop_daemon(self->daemon);
    free(self);
}
