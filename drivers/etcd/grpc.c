#include "drivers/etcd/grpc.h"

#include <nghttp2/nghttp2.h>
#include <poll.h>

#include "drivers/system/clock.h"

#define FRAME_HEADER_SIZE 5 /* whether the message is compressed, and its length */
#define STREAM_WINDOW (2 * MIB)
#define CONNECTION_WINDOW (4 * STREAM_WINDOW)
#define READ_SIZE (32 * KIB)
#define READS_PER_EXCHANGE 1024

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t length, int flags, void *context)
{
    (void)session, (void)flags;
    ssize_t sent = etcd_socket_write(&((struct grpc *)context)->socket, data, length);
    return sent > 0 ? sent : sent == 0 ? NGHTTP2_ERR_WOULDBLOCK : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static ssize_t on_body_wanted(nghttp2_session *session, int32_t stream, uint8_t *data, size_t capacity,
                              uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)source, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call == NULL || call->unsent.length == 0)
        return NGHTTP2_ERR_DEFERRED;
    size_t length = LESSER(capacity, call->unsent.length);
    memcpy(data, call->unsent.data, length);
    buffer_drop_front(&call->unsent, length);
    if (call->unsent.length == 0 && !call->is_streaming)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)length;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t length, uint8_t flags, void *context)
{
    (void)name_length, (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    /* nghttp2 ends both with a NUL. */
    if (call != NULL && strcmp((const char *)name, "grpc-status") == 0)
        call->status = (unsigned)strtoul((const char *)value, NULL, 10);
    if (call != NULL && strcmp((const char *)name, "grpc-message") == 0) {
        length = LESSER(length, sizeof call->status_text - 1);
        for (size_t index = 0; index < length; index++)
            call->status_text[index] =
                (char)(value[index] >= ' ' && value[index] <= '~' ? value[index] : '?');
        call->status_text[length] = '\0';
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t length, void *context)
{
    (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call != NULL) {
        buffer_append(&call->received, data, length);
        call->uncredited += length;
        call->heard_ns = clock_steady_ns();
    }
    /* So a call that is not being read holds back no other. */
    return nghttp2_session_consume_connection(session, length);
}

static int on_stream_closed(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    (void)code, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call != NULL)
        call->ended = true;
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    ((struct grpc *)context)->was_greeted = true;
    /* The stream itself stays open while our side of it does. */
    bool is_last = frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    return is_last ? on_stream_closed(session, frame->hd.stream_id, 0, context) : 0;
}

static void start_session(struct grpc *self)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    INVARIANT(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0);
    nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW}};
    INVARIANT(nghttp2_session_client_new2(&self->session, callbacks, self, options) == 0 &&
              nghttp2_submit_settings(self->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
              nghttp2_session_set_local_window_size(self->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) ==
                  0);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
}

bool grpc_open(struct grpc *self, const struct etcd_address *address, const struct etcd_member *member,
               struct etcd_waiter waiter, struct error *error)
{
    *self = (struct grpc){.authority = member->authority};
    start_session(self);
    return etcd_socket_open(&self->socket, address, member, waiter, error);
}

void grpc_close(struct grpc *self)
{
    if (self->session == NULL)
        return;
    nghttp2_session_del(self->session);
    self->session = NULL;
    etcd_socket_close(&self->socket);
}

static bool break_off(struct grpc *self, const char *fault)
{
    struct error *error = self->socket.error;
    if (error->kind == ERROR_NONE)
        error_set(error, ERROR_TRANSIENT, "%s", fault);
    if (!self->was_greeted)
        error_set(error, error->kind, "%s; see that this is etcd's client port, and whether it wants %s",
                  error->text,
                  self->socket.tls == NULL
                      ? "TLS, as in cacert=FILE"
                      : "a client certificate that it trusts, as in cert=FILE and key=FILE");
    return false;
}

bool grpc_exchange(struct grpc *self)
{
    uint8_t data[READ_SIZE];
    ssize_t length = 1;
    for (unsigned reads = 0; length > 0 && reads < READS_PER_EXCHANGE; reads++) {
        if (nghttp2_session_send(self->session) != 0 ||
            (length = etcd_socket_read(&self->socket, data, sizeof data)) < 0 ||
            nghttp2_session_mem_recv(self->session, data, (size_t)length) < 0)
            return break_off(self, "it does not speak HTTP/2");
    }
    return nghttp2_session_want_read(self->session) != 0 || break_off(self, "it ended the connection");
}

short grpc_events(const struct grpc *self)
{
    return nghttp2_session_want_write(self->session) != 0 ? POLLIN | POLLOUT : POLLIN;
}

static void put_request(struct grpc_call *call, const ProtobufCMessage *request)
{
    size_t length = protobuf_c_message_get_packed_size(request);
    uint8_t *frame = buffer_reserve(&call->unsent, FRAME_HEADER_SIZE + length);
    frame[0] = 0;
    store_be32(frame + 1, (uint32_t)length);
    call->unsent.length += FRAME_HEADER_SIZE + protobuf_c_message_pack(request, frame + FRAME_HEADER_SIZE);
}

static nghttp2_nv header_of(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

void grpc_start(struct grpc *self, struct grpc_call *call, const char *path, const char *token,
                const ProtobufCMessage *request, bool is_streaming)
{
    nghttp2_nv headers[] = {
        header_of(":method", "POST"),
        header_of(":scheme", self->socket.tls != NULL ? "https" : "http"),
        header_of(":path", path),
        header_of(":authority", self->authority),
        header_of("content-type", "application/grpc"),
        header_of("te", "trailers"),
        header_of("hasleader", "true"),
        header_of("token", token != NULL ? token : ""),
    };
    *call = (struct grpc_call){.is_streaming = is_streaming,
                               .heard_ns = clock_steady_ns(),
                               .status = GRPC_UNKNOWN,
                               .status_text = "it ended the call"};
    put_request(call, request);
    call->stream = nghttp2_submit_request(self->session, NULL, headers, COUNT_OF(headers) - (token == NULL),
                                          &(nghttp2_data_provider){.read_callback = on_body_wanted}, call);
    call->ended = call->stream < 0;
}

void grpc_send(struct grpc *self, struct grpc_call *call, const ProtobufCMessage *request)
{
    put_request(call, request);
    nghttp2_session_resume_data(self->session, call->stream);
}

void grpc_finish(struct grpc *self, struct grpc_call *call)
{
    if (self->session != NULL && call->stream > 0 &&
        nghttp2_session_set_stream_user_data(self->session, call->stream, NULL) == 0 && !call->ended)
        nghttp2_submit_rst_stream(self->session, NGHTTP2_FLAG_NONE, call->stream, NGHTTP2_CANCEL);
    buffer_free(&call->unsent);
    buffer_free(&call->received);
    *call = (struct grpc_call){0};
}

size_t grpc_next_length(const struct grpc_call *call)
{
    bool is_known = call->received.length - call->taken >= FRAME_HEADER_SIZE;
    return is_known ? load_be32(call->received.data + call->taken + 1) : 0;
}

bool grpc_has_message(const struct grpc_call *call)
{
    return call->received.length - call->taken >= FRAME_HEADER_SIZE + grpc_next_length(call);
}

void *grpc_take(struct grpc_call *call, const ProtobufCMessageDescriptor *type)
{
    const uint8_t *frame = call->received.data + call->taken;
    size_t length = grpc_next_length(call);
    call->taken += FRAME_HEADER_SIZE + length;
    return frame[0] == 0 ? protobuf_c_message_unpack(type, NULL, length, frame + FRAME_HEADER_SIZE) : NULL;
}

void grpc_message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

void grpc_ask_for_more(struct grpc *self, struct grpc_call *call)
{
    if (call->taken > 0)
        buffer_drop_front(&call->received, call->taken);
    if (call->uncredited > 0)
        nghttp2_session_consume_stream(self->session, call->stream, call->uncredited);
    call->taken = call->uncredited = 0;
}
