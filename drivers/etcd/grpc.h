/* gRPC calls over one HTTP/2 connection. A call holds at most one message and one window of unread bytes. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "drivers/etcd/socket.h"

enum grpc_status {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_UNAUTHENTICATED = 16,
};

/* All zeros is a call that has not been started. It must not move while it is under way. */
struct grpc_call {
    int32_t stream;
    bool is_streaming; /* more requests may follow */
    struct buffer unsent;
    struct buffer received;
    size_t taken;      /* of `received` */
    size_t uncredited; /* bytes that the server has not been allowed to replace */
    int64_t heard_ns;
    bool ended;
    unsigned status;
    char status_text[256]; /* printable */
};

struct grpc {
    struct etcd_socket socket;
    struct nghttp2_session *session; /* NULL while it is closed */
    const char *authority;
    bool was_greeted;
};

/* The caller closes it either way. */
bool grpc_open(struct grpc *self, const struct etcd_address *address, const struct etcd_member *member,
               struct etcd_waiter waiter, struct error *error);
void grpc_close(struct grpc *self);
/* Sends and receives all that can be without waiting. */
bool grpc_exchange(struct grpc *self);
/* What to poll the socket for. */
short grpc_events(const struct grpc *self);

/* A member that has no leader refuses the call, or ends it. `token` may be NULL. */
void grpc_start(struct grpc *self, struct grpc_call *call, const char *path, const char *token,
                const ProtobufCMessage *request, bool is_streaming);
void grpc_send(struct grpc *self, struct grpc_call *call, const ProtobufCMessage *request);
/* Cancels it if it is under way, and leaves all zeros. */
void grpc_finish(struct grpc *self, struct grpc_call *call);

/* The length of the next message, whole or not; 0 if that is not known yet. */
size_t grpc_next_length(const struct grpc_call *call);
bool grpc_has_message(const struct grpc_call *call);
/* Takes a whole message. NULL if it is malformed. Release it with grpc_message_free. */
void *grpc_take(struct grpc_call *call, const ProtobufCMessageDescriptor *type);
void grpc_message_free(void *message);
/* Lets the server send another window. */
void grpc_ask_for_more(struct grpc *self, struct grpc_call *call);

static inline struct slice grpc_slice(ProtobufCBinaryData bytes)
{
    return slice_of(bytes.data, bytes.len);
}

static inline ProtobufCBinaryData grpc_bytes(const struct buffer *bytes)
{
    return (ProtobufCBinaryData){bytes->length, bytes->data};
}
