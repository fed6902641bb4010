/* A connection to one member of etcd that has a leader, logged in. Its calls wait for their answers. */
#pragma once

#include "drivers/etcd/grpc.h"
#include "drivers/etcd/rpc.pb-c.h"

#define ETCD_RANGE_PATH "/etcdserverpb.KV/Range"

/* Set the first three, which it borrows. */
struct etcd_connection {
    const struct etcd_address *address;
    struct etcd_waiter waiter;
    struct error *error;
    struct grpc grpc;
    char *token;
    size_t next_member;
};

/* Only ETCD_FAILED comes with an error, which is a clause. */
enum etcd_answer {
    ETCD_OK,
    ETCD_COMPACTED,
    ETCD_FUTURE_REVISION,
    ETCD_DENIED,
    ETCD_TOO_LARGE,
    ETCD_FAILED,
};

struct etcd_question {
    const char *path;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *answer_type;
    size_t size_max; /* of the answer; 0 for a small one */
    bool is_quick;   /* otherwise it may take minutes */
};

/* A first call, which shows that a member is of use. */
typedef bool etcd_greeting(void *context);

/* Tries each member once, starting after the one that it last tried. Disconnect it either way. */
bool etcd_connect(struct etcd_connection *self, etcd_greeting *greet, void *context);
void etcd_disconnect(struct etcd_connection *self);
/* Release the answer with grpc_message_free. */
enum etcd_answer etcd_ask(struct etcd_connection *self, struct etcd_question question, void **answer);
/* Puts the member's name before the error. Returns false. */
bool etcd_blame(struct etcd_connection *self);

/* Of the keys that start with the prefix, in etcd's form. */
struct buffer etcd_range_end(struct slice prefix);
