#include "tools/serve/image_settings.h"

#include "tools/serve/config_values.h"

#define BYTE "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
#define IPV4 "(" BYTE "\\.){3}" BYTE
#define HOST_NAME "[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?"
#define LIST_OF(item) item "([ ,]+" item ")*"

static const struct image_setting {
    const char *name;
    const char *pattern;
    const char *form;
    bool repeats;
} image_settings[] = {
    {"data_disk", "/dev/[^[:space:]]+", "a disk's path, such as /dev/nvme0n1", false},
    {"hostname", HOST_NAME, "a host's name", false},
    {"interface", "([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|[a-z0-9_-]{1,15}", "an interface's name or MAC address",
     false},
    {"ip", "dhcp|" IPV4 "/([1-9]|[12][0-9]|3[0-2])",
     "dhcp, or an address and prefix length, such as 10.0.0.1/24", false},
    {"gateway", IPV4, "an IPv4 address", false},
    {"dns", LIST_OF(IPV4), "a list of IPv4 addresses", false},
    {"ntp", LIST_OF(HOST_NAME), "a list of hosts", false},
    {"ssh_key", "(ssh|ecdsa|sk)-[a-z0-9@.-]+[ \t]+AAAA[a-z0-9+/]{60,}=*([ \t].*)?",
     "the line in a public key's file, such as ~/.ssh/id_ed25519.pub", true},
};

static const struct ini_entry *first_named(const struct ini_entries *entries, const char *name)
{
    VECTOR_EACH (entry, *entries)
        if (strcmp(entry->section, IMAGE_SECTION) == 0 && strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

/* It does not quote the value, which may be a private key pasted by mistake. */
static bool check_entry(const struct ini_entries *entries, const struct ini_entry *entry, struct error *error)
{
    const struct image_setting *setting = image_settings;
    while (strcmp(setting->name, entry->name) != 0)
        if (++setting == image_settings + COUNT_OF(image_settings))
            return error_set(
                error, ERROR_USAGE,
                "[image] has no setting \"%s\"; it has data_disk, hostname, interface, ip, gateway, "
                "dns, ntp, ssh_key",
                entry->name);
    const struct ini_entry *first = first_named(entries, entry->name);
    if (first != entry && !setting->repeats)
        return error_set(error, ERROR_USAGE, "%s is already set on line %u; keep one", entry->name,
                         first->line);
    if (!text_matches(entry->value, setting->pattern))
        return error_set(error, ERROR_USAGE, "%s cannot have this value; it takes %s", entry->name,
                         setting->form);
    const struct ini_entry *ip = first_named(entries, "ip");
    bool is_static = ip != NULL && strchr(ip->value, '/') != NULL;
    if (entry == ip && is_static && first_named(entries, "interface") == NULL)
        return error_set(error, ERROR_USAGE, "a fixed ip needs its interface; add interface = NAME or MAC");
    return is_static || strcmp(entry->name, "gateway") != 0 ||
           error_set(error, ERROR_USAGE, "DHCP names the gateway; leave it out, or set a fixed ip");
}

bool image_settings_take(const struct ini_entries *entries, const char *path, bool port_takes_nic,
                         struct text_list *lines, struct error *error)
{
    VECTOR_EACH (entry, *entries) {
        if (strcmp(entry->section, IMAGE_SECTION) != 0)
            continue;
        if (!check_entry(entries, entry, error))
            return error_set(error, ERROR_USAGE, "%s:%u: %s", path, entry->line, error->text);
        /* Else the port might take the only NIC with a cable, and nobody could log in again. */
        if (port_takes_nic && first_named(entries, "interface") == NULL)
            return error_set(
                error, ERROR_USAGE,
                "%s:%u: the port takes a NIC, so name another for management; add interface = NAME or MAC",
                path, entry->line);
        *VECTOR_PUSH(*lines) = text_format("%s = %s", entry->name, entry->value);
    }
    return true;
}
