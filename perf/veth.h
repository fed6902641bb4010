/* A veth pair that perf/ports.py has made, from this network namespace to the relays'. Each end receives in a
 * kernel thread of its own, on this thread's CPU, so the kernel's receive half has a clock to itself. */
#pragma once

#include <stdint.h>

struct veth {
    int own_namespace;
    int relays_namespace;
    int core_thread_state; /* these three are files in /proc */
    int core_thread_time;
    int relays_thread_state;
};

/* The words are the ids of a process in the relays' namespace, the core's end's thread, and the other's. */
struct veth veth_open(char **words);
/* A socket in the relays' namespace. */
int veth_relay_socket(const struct veth *self, int type);
/* Lets the two threads run until they have nothing to do. */
void veth_settle(const struct veth *self);
/* The CPU time of the thread at the core's end. */
int64_t veth_receive_ns(const struct veth *self);
