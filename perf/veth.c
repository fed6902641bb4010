#include "perf/veth.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "frontier/base/bytes.h"

#define TEXT_SIZE 128

static int open_in_proc(const char *process, const char *name)
{
    char *path = text_format("/proc/%s/%s", process, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    INVARIANT(descriptor >= 0);
    free(path);
    return descriptor;
}

struct veth veth_open(char **words)
{
    return (struct veth){open_in_proc("self", "ns/net"), open_in_proc(words[0], "ns/net"),
                         open_in_proc(words[1], "stat"), open_in_proc(words[1], "schedstat"),
                         open_in_proc(words[2], "stat")};
}

int veth_relay_socket(const struct veth *self, int type)
{
    INVARIANT(setns(self->relays_namespace, CLONE_NEWNET) == 0);
    int descriptor = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    INVARIANT(descriptor >= 0 && setns(self->own_namespace, CLONE_NEWNET) == 0);
    return descriptor;
}

static char *read_text(int descriptor, char text[TEXT_SIZE])
{
    ssize_t length = pread(descriptor, text, TEXT_SIZE - 1, 0);
    INVARIANT(length > 0);
    text[length] = '\0';
    return text;
}

static bool is_runnable(int state)
{
    char text[TEXT_SIZE];
    return strstr(read_text(state, text), ") R ") != NULL;
}

void veth_settle(const struct veth *self)
{
    while (is_runnable(self->core_thread_state) || is_runnable(self->relays_thread_state))
        sched_yield();
}

int64_t veth_receive_ns(const struct veth *self)
{
    char text[TEXT_SIZE];
    return strtoll(read_text(self->core_thread_time, text), NULL, 10);
}
