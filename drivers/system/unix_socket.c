#include "drivers/system/unix_socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "frontier/base/timestamp.h"

#define BACKLOG 128

static bool address_of(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = path[0] == '\0' ? ENOENT : ENAMETOOLONG;
    if (path[0] == '\0' || strlen(path) >= sizeof address->sun_path)
        return false;
    memcpy(address->sun_path, path, strlen(path));
    return true;
}

int unix_connect(const char *path, int64_t timeout_ns)
{
    struct sockaddr_un address;
    int descriptor = address_of(path, &address) ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (descriptor < 0)
        return -errno;
    struct timeval timeout = {timeout_ns / SECOND, timeout_ns % SECOND / MICROSECOND};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0)
        return descriptor;
    int failure = errno;
    close(descriptor);
    return -failure;
}

static bool clear_path(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, ERROR_FATAL,
                         "%s exists and is not a socket; choose another path for the control socket", path);
    int other = unix_connect(path, SECOND);
    if (other >= 0)
        close(other);
    if (other != -ECONNREFUSED)
        return error_set(error, ERROR_FATAL,
                         "the control socket %s is in use; stop its process, or choose another path", path);
    unlink(path);
    return true;
}

int unix_listen(const char *path, struct error *error)
{
    if (!clear_path(path, error))
        return -1;
    struct sockaddr_un address;
    int listener =
        address_of(path, &address) ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    /* The mode is set before the path exists, so it is never open to others. */
    if (listener >= 0 && fchmod(listener, S_IRUSR | S_IWUSR) == 0 &&
        bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, BACKLOG) == 0)
        return listener;
    error_set(error, ERROR_FATAL,
              "cannot make the control socket %s: %s; give a path of at most %zu bytes, in a folder that "
              "this user can write",
              path, strerror(errno), sizeof address.sun_path - 1);
    if (listener >= 0)
        close(listener);
    return -1;
}

int unix_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int unix_claim_name(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = LESSER(strlen(name), sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    if (bind(descriptor, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) ==
        0)
        return descriptor;
    int failure = errno;
    close(descriptor);
    return -failure;
}
