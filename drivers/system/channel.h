/* A reliable byte stream that never blocks: what a control link runs over. */
#pragma once

#include <sys/types.h>

#include "frontier/base/error.h"

#define SESSION_SECRET_SIZE 32

struct channel {
    /* Both return the bytes moved, 0 if they would block, and -1 once the stream is broken. */
    ssize_t (*read)(struct channel *self, void *data, size_t capacity);
    ssize_t (*write)(struct channel *self, const void *data, size_t length);
    void (*destroy)(struct channel *self);
    int descriptor; /* to sleep on, or -1 */
    /* Gives both ends the same secret for a session's packets. NULL where they never leave the process. */
    void (*export_secret)(struct channel *self, uint32_t session, uint8_t secret[SESSION_SECRET_SIZE]);
};

/* Takes over a connected, non-blocking socket. */
struct channel *channel_from_socket(int descriptor);
bool channel_pair(struct channel *ends[2], struct error *error);
