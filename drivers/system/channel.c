#include "drivers/system/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t outcome(ssize_t result)
{
    if (result > 0)
        return result;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

static ssize_t socket_read(struct channel *self, void *data, size_t capacity)
{
    return outcome(recv(self->descriptor, data, capacity, 0));
}

static ssize_t socket_write(struct channel *self, const void *data, size_t length)
{
    return outcome(send(self->descriptor, data, length, MSG_NOSIGNAL));
}

static void socket_destroy(struct channel *self)
{
    close(self->descriptor);
    free(self);
}

struct channel *channel_from_socket(int descriptor)
{
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){socket_read, socket_write, socket_destroy, descriptor, NULL};
    return channel;
}

bool channel_pair(struct channel *ends[2], struct error *error)
{
    int descriptors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, descriptors) != 0)
        return error_set(error, ERROR_FATAL, "cannot make a socket pair: %s; raise `ulimit -n`",
                         strerror(errno));
    ends[0] = channel_from_socket(descriptors[0]);
    ends[1] = channel_from_socket(descriptors[1]);
    return true;
}
