#include "drivers/net/port/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define KEEPALIVE_IDLE_S 5
#define KEEPALIVE_INTERVAL_S 2
#define SILENCE_MAX_MS 20000
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
#define HOST_LENGTH_MAX 253

struct sockaddr_in socket_address_of(const struct endpoint *endpoint)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(endpoint->port),
                                .sin_addr.s_addr = htonl(endpoint->address)};
}

struct endpoint endpoint_of(const struct sockaddr_in *address)
{
    return (struct endpoint){.address = ntohl(address->sin_addr.s_addr), .port = ntohs(address->sin_port)};
}

static void set_option(int descriptor, int level, int name, int value)
{
    setsockopt(descriptor, level, name, &value, sizeof value);
}

static int tuned(int descriptor)
{
    if (descriptor < 0)
        return -errno;
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MAX_MS);
    return descriptor;
}

static int close_after_failure(int descriptor)
{
    int failure = errno;
    close(descriptor);
    return -failure;
}

int tcp_listen(const struct endpoint *local)
{
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    struct sockaddr_in address = socket_address_of(local);
    if (bind(descriptor, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(descriptor, SOMAXCONN) != 0)
        return close_after_failure(descriptor);
    return descriptor;
}

int tcp_accept(int listener, struct endpoint *peer)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    int descriptor =
        tuned(accept4(listener, (struct sockaddr *)&address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    *peer = endpoint_of(&address);
    return descriptor;
}

int tcp_connect(const struct endpoint *peer)
{
    int descriptor = tuned(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    struct sockaddr_in address = socket_address_of(peer);
    if (descriptor >= 0 && connect(descriptor, (struct sockaddr *)&address, sizeof address) != 0 &&
        errno != EINPROGRESS)
        return close_after_failure(descriptor);
    return descriptor;
}

int tcp_connect_result(int descriptor)
{
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &failure, &size) == 0 ? -failure : -errno;
}

char *host_and_port_parse(const char *text, uint16_t *port)
{
    size_t length = strspn(text, HOST_CHARACTERS);
    if (length == 0 || length > HOST_LENGTH_MAX || text[length] != ':')
        return NULL;
    const char *digits = text + length + 1;
    unsigned long number = strtoul(digits, NULL, 10);
    if (digits[strspn(digits, "0123456789")] != '\0' || number == 0 || number > UINT16_MAX)
        return NULL;
    *port = (uint16_t)number;
    return text_format("%.*s", (int)length, text);
}

const char *host_resolve(const char *host, uint32_t *address)
{
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, &found);
    if (failure != 0)
        return gai_strerror(failure);
    *address = endpoint_of((const struct sockaddr_in *)found->ai_addr).address;
    freeaddrinfo(found);
    return NULL;
}
