#include "tools/serve/config_values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <regex.h>
#include <strings.h>

#include "drivers/net/port/tcp.h"
#include "frontier/base/units.h"

#define DEVICE_FORM "(([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]|(net|virtio)_[a-z0-9_]+)(,.*)?"

/* Drops the spaces around commas and equals signs, and at both ends. */
static char *tightened(const char *text)
{
    struct buffer tight = {0};
    for (const char *at = text; *at != '\0'; at++) {
        const char *next = at + strspn(at, " \t");
        if (next == at || (tight.length > 0 && strchr(",=", tight.data[tight.length - 1]) == NULL &&
                           strchr(",=", *next) == NULL))
            buffer_append_byte(&tight, (uint8_t)*at);
    }
    return buffer_text(&tight);
}

bool value_size(const char *text, void *bytes)
{
    return parse_size(text, bytes) && *(uint64_t *)bytes > 0;
}

bool value_switch(const char *text, void *flag)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};
    for (size_t index = 0; index < COUNT_OF(words); index++)
        if (strcasecmp(text, words[index]) == 0) {
            *(bool *)flag = index % 2 != 0;
            return true;
        }
    return false;
}

bool value_text(const char *text, void *copy)
{
    *(char **)copy = text_copy(text);
    return *text != '\0';
}

static bool read_cpu(const char **text, unsigned long *cpu)
{
    char *end = NULL;
    *text += strspn(*text, " \t");
    if (!isdigit((uint8_t) * *text))
        return false;
    *cpu = strtoul(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return *cpu < CPU_SETSIZE;
}

bool value_cpus(const char *text, void *set)
{
    for (unsigned long first = 0; read_cpu(&text, &first); text++) {
        unsigned long last = first;
        if (*text == '-') {
            text++;
            if (!read_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned long cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, (cpu_set_t *)set);
        if (*text != ',')
            return *text == '\0';
    }
    return false;
}

bool value_address(const char *text, void *address)
{
    struct in_addr parsed = {0};
    bool is_sound = inet_pton(AF_INET, strcasecmp(text, "localhost") == 0 ? "127.0.0.1" : text, &parsed) == 1;
    *(uint32_t *)address = ntohl(parsed.s_addr);
    return is_sound && *(uint32_t *)address < INADDR_UNSPEC_GROUP;
}

bool value_endpoint(const char *text, void *endpoint)
{
    struct endpoint *parsed = endpoint;
    char *host = host_and_port_parse(text, &parsed->port);
    bool is_sound = value_address(host != NULL ? host : text, &parsed->address);
    free(host);
    return is_sound;
}

bool value_http_address(const char *text, void *endpoint)
{
    struct endpoint *parsed = endpoint;
    uint64_t port = 0;
    bool is_bare_port = parse_count(text, 1, UINT16_MAX, &port);
    *parsed = (struct endpoint){.address = INADDR_LOOPBACK, .port = is_bare_port ? (uint16_t)port : 0};
    return is_bare_port || (value_endpoint(text, parsed) && parsed->port != 0);
}

bool value_host_and_port(const char *text, void *copy)
{
    uint16_t port = 0;
    char *host = host_and_port_parse(text, &port);
    bool is_sound = host != NULL && value_text(text, copy);
    free(host);
    return is_sound;
}

bool value_device(const char *text, void *copy)
{
    if (strcasecmp(text, "socket") == 0)
        return true;
    char *device = *(char **)copy = tightened(text);
    /* The values of its arguments, such as an interface's name, keep their case. */
    bool in_value = false;
    for (char *at = device; *at != '\0'; at++) {
        in_value = *at == '=' || (in_value && *at != ',');
        if (!in_value)
            *at = (char)tolower((uint8_t)*at);
    }
    return text_matches(device, DEVICE_FORM);
}

bool text_matches(const char *text, const char *pattern)
{
    char *whole = text_format("^(%s)$", pattern);
    regex_t form;
    INVARIANT(regcomp(&form, whole, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0);
    bool matches = regexec(&form, text, 0, NULL, 0) == 0;
    regfree(&form);
    free(whole);
    return matches;
}

char *cpus_format(const cpu_set_t *cpus)
{
    struct buffer text = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            buffer_printf(&text, "%s%d", text.length > 0 ? "," : "", cpu);
    return buffer_text(&text);
}
