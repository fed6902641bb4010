#include "drivers/host/interface.h"

#include <stdio.h>

#include "drivers/host/system_files.h"

#define STACKED_INTERFACES_MAX 8

/* Lines of /proc/net: the format finds the interface, and a field that is all zeros on a line that counts. */
struct table {
    const char *path;
    const char *format;
};

static const struct table default_routes = {"/proc/net/route", "%1$63s %*s %*s %*s %*s %*s %*s %2$63s"};
static const struct table default_routes_6 = {"/proc/net/ipv6_route",
                                              "%*s %2$63s %*s %*s %*s %*s %*s %*s %*s %1$63s"};
/* A route's RefCnt is always 0. */
static const struct table all_routes = {"/proc/net/route", "%1$63s %*s %*s %*s %2$63s"};
static const struct table global_addresses_6 = {"/proc/net/if_inet6", "%*s %*s %*s %2$63s %*s %1$63s"};

static bool is_listed(const char *root, const struct table *table, const char *interface)
{
    char *text = system_text(root, "%s", table->path);
    char *rest = text;
    bool found = false;
    for (const char *line; !found && (line = strsep(&rest, "\n")) != NULL;) {
        char name[64];
        char field[64];
        found = sscanf(line, table->format, name, field) == 2 && strcmp(name, interface) == 0 &&
                field[strspn(field, "0")] == '\0';
    }
    free(text);
    return found;
}

static bool carries_default_route(const char *root, const char *interface, unsigned depth)
{
    bool carries =
        is_listed(root, &default_routes, interface) || is_listed(root, &default_routes_6, interface);
    struct text_list uppers = {0};
    if (depth < STACKED_INTERFACES_MAX)
        system_names(root, &uppers, "/sys/class/net/%s/upper_*", interface);
    VECTOR_EACH (upper, uppers)
        carries = carries || carries_default_route(root, *upper + strlen("upper_"), depth + 1);
    text_list_free(&uppers);
    return carries;
}

bool interface_has_default_route(const char *root, const char *interface)
{
    return carries_default_route(root, interface, 0);
}

static bool is_in_use(const char *root, const char *interface)
{
    struct text_list uppers = {0};
    system_names(root, &uppers, "/sys/class/net/%s/upper_*", interface);
    bool is_used = uppers.count > 0 || is_listed(root, &all_routes, interface) ||
                   is_listed(root, &default_routes_6, interface) ||
                   is_listed(root, &global_addresses_6, interface);
    text_list_free(&uppers);
    return is_used;
}

unsigned interface_mtu(const char *root, const char *interface)
{
    return (unsigned)system_number(root, 0, "/sys/class/net/%s/mtu", interface);
}

bool kernel_has_address(const char *root, uint32_t address)
{
    char *leaf = text_format("-- %u.%u.%u.%u\n", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff,
                             address & 0xff);
    char *trie = system_text(root, "/proc/net/fib_trie");
    bool found = false;
    for (const char *next = trie; !found && (next = strstr(next, leaf)) != NULL;) {
        next += strlen(leaf);
        const char *route = "/32 host LOCAL";
        found = strncmp(next + strspn(next, " "), route, strlen(route)) == 0;
    }
    free(trie);
    free(leaf);
    return found;
}

bool interface_check_sharing(const char *root, const char *interface, uint32_t address, unsigned mtu,
                             struct error *error)
{
    if (!kernel_has_address(root, address))
        return !is_in_use(root, interface) ||
               error_set(
                   error, ERROR_FATAL,
                   "the kernel uses %s%s, and a port with an address of its own would cut that off; set "
                   "`address` to the kernel's own on it, or name another NIC",
                   interface,
                   interface_has_default_route(root, interface) ? ", which carries the default route" : "");
    unsigned present = interface_mtu(root, interface);
    return present == 0 || present >= mtu ||
           error_set(error, ERROR_FATAL,
                     "%s is shared with the kernel, and has an MTU of %u; lower `mtu`, or run `ip link set "
                     "%s mtu %u`",
                     interface, present, interface, mtu);
}
