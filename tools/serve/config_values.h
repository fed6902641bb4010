/* The kinds of value that the configuration has. Each parser fills a field of its type, or returns false. */
#pragma once

#include <sched.h>

#include "frontier/base/memory.h"

bool value_size(const char *text, void *bytes);
bool value_switch(const char *text, void *flag);
bool value_text(const char *text, void *copy);
bool value_cpus(const char *text, void *set);
bool value_address(const char *text, void *address);
bool value_endpoint(const char *text, void *endpoint);
#define HTTP_ADDRESS_FORM \
    "a port on loopback, such as 7480, or an IPv4 address and a port, such as 0.0.0.0:7480"
bool value_http_address(const char *text, void *endpoint);
bool value_host_and_port(const char *text, void *copy);
/* NULL for "socket". */
bool value_device(const char *text, void *copy);

/* Whether all of the text fits an extended regular expression, in either letter case. */
bool text_matches(const char *text, const char *pattern);
/* As value_cpus takes it; "" for none. The caller frees it. */
char *cpus_format(const cpu_set_t *cpus);
