#include "tools/serve/config.h"

#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <sys/un.h>
#include <unistd.h>

#include "drivers/net/dpdk/eal.h"
#include "drivers/net/dpdk/nic_port.h"
#include "frontier/base/units.h"
#include "tools/client/client.h"
#include "tools/serve/config_values.h"
#include "tools/serve/image_settings.h"

#define DEFAULT_STATE_FOLDER "/var/lib/tidemark"
#define DEFAULT_LISTEN_PORT 7400
#define DEFAULT_MEMORY (1024 * MIB)
#define DEFAULT_CATCH_UPS 16
#define DEFAULT_MAX_SOURCES 256
#define DEFAULT_CORES_MAX 4
#define ETHERNET_MTU 1500
#define VLAN_MAX 4094

#define PROGRAM_MEMORY (64 * MIB)
#define CORE_MEMORY (96 * MIB)    /* a sink's buffers, at their fullest */
#define SOURCE_MEMORY (256 * KIB) /* its links, its catalog and its part of the checkpoint */
#define WINDOW_MIN (32 * KIB)
#define WINDOW_MAX (8 * MIB)

#define FIELD(name) offsetof(struct config, name)

static const struct setting {
    const char *section;
    const char *name;
    size_t field;
    bool (*parse)(const char *text, void *field); /* NULL for a count */
    const char *form;
    uint64_t least;
    uint64_t most;
} settings[] = {
    {"appliance", "cores", FIELD(cores), .least = 1, .most = CORES_MAX},
    {"appliance", "cpus", FIELD(cpus), value_cpus, .form = "a list of CPUs, such as 2-5,8"},
    {"appliance", "memory", FIELD(memory), value_size, .form = "a size, such as 2GiB"},
    {"appliance", "max_sources", FIELD(max_sources), .least = 1, .most = 65536},
    {"appliance", "concurrent_catch_ups", FIELD(concurrent_catch_ups), .least = 1, .most = 65536},
    {"appliance", "state", FIELD(state_folder), value_text, .form = "a folder's path"},
    {"appliance", "control", FIELD(control_socket), value_text, .form = "a socket's path"},
    {"appliance", "http", FIELD(http), value_http_address, .form = HTTP_ADDRESS_FORM},
    {"port", "device", FIELD(device), value_device,
     .form =
         "socket, a PCI address such as 0000:3b:00.0, or a virtual device such as net_af_packet0,iface=eth1"},
    {"port", "address", FIELD(address), value_address,
     .form = "an IPv4 address with no prefix length, such as 10.0.0.2"},
    {"port", "udp_port", FIELD(udp_port), .least = 1, .most = UINT16_MAX},
    {"port", "mtu", FIELD(mtu), .least = MTU_MIN, .most = MTU_MAX},
    {"port", "vlan", FIELD(vlan), .least = 1, .most = VLAN_MAX},
    {"port", "hugepages", FIELD(hugepages), value_switch, .form = "yes or no"},
    {"relays", "listen", FIELD(listen), value_endpoint,
     .form = "an IPv4 address and a port, such as 10.0.0.1:7400"},
    {"relays", "advertise", FIELD(advertise), value_host_and_port, .form = "HOST:PORT"},
    {"cluster", "etcd", FIELD(cluster.members), value_etcd_members, .form = ETCD_MEMBERS_FORM},
    {"cluster", "prefix", FIELD(cluster.prefix), value_text,
     .form = "the start of its keys, such as /tidemark/"},
    {"cluster", "node", FIELD(cluster.settings.node), value_node_name, .form = NODE_NAME_FORM},
    {"cluster", "secret_file", FIELD(cluster.secret_file), value_text, .form = "a file's path"},
    {"cluster", "lease", FIELD(cluster.settings.lease_ns), value_lease, .form = LEASE_FORM},
    {"cluster", "cacert", FIELD(cluster.settings.etcd.cacert), value_text, .form = "a file's path"},
    {"cluster", "cert", FIELD(cluster.settings.etcd.cert), value_text, .form = "a file's path"},
    {"cluster", "key", FIELD(cluster.settings.etcd.key), value_text, .form = "a file's path"},
    {"cluster", "user", FIELD(cluster.settings.etcd.user), value_text, .form = "a user's name"},
    {"cluster", "password_file", FIELD(cluster.settings.etcd.password_file), value_text,
     .form = "a file's path"},
};

struct loader {
    struct config *config;
    const char *path;
    struct ini_entries entries;
    struct error *error;
};

static const struct ini_entry *entry_named(const struct loader *self, const char *name)
{
    VECTOR_EACH (entry, self->entries)
        if (strcmp(entry->name, name) == 0 && strcmp(entry->section, IMAGE_SECTION) != 0)
            return entry;
    return NULL;
}

/* Blames the entry, or the file's first line for a default. */
PRINTF_LIKE(3)
static bool refuse(const struct loader *self, const struct ini_entry *entry, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(self->error, ERROR_USAGE, "%s:%u: %s", self->path, entry != NULL ? entry->line : 1,
                     text);
}

static bool refuse_unknown(const struct loader *self, const struct ini_entry *entry)
{
    struct buffer names = {0};
    for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings); setting++)
        if (strcmp(setting->section, entry->section) == 0)
            buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", setting->name);
    if (names.length > 0)
        refuse(self, entry, "[%s] has no setting \"%s\"; it has %s", entry->section, entry->name,
               buffer_text(&names));
    else
        refuse(self, entry,
               "\"%s\" is under [%s]; the sections are [appliance], [port], [relays], [cluster], [feeds] and "
               "[image]",
               entry->name, entry->section);
    buffer_free(&names);
    return false;
}

static bool take_setting(const struct loader *self, const struct ini_entry *entry)
{
    const struct setting *setting = settings;
    while (strcmp(setting->name, entry->name) != 0)
        if (++setting == settings + COUNT_OF(settings))
            return refuse_unknown(self, entry);
    if (strcmp(setting->section, entry->section) != 0)
        return refuse(self, entry, "%s belongs under [%s]", entry->name, setting->section);
    void *field = (char *)self->config + setting->field;
    if (setting->parse != NULL)
        return setting->parse(entry->value, field) || refuse(self, entry, "%s cannot be \"%s\"; it takes %s",
                                                             entry->name, entry->value, setting->form);
    return parse_count(entry->value, setting->least, setting->most, field) ||
           refuse(self, entry, "%s cannot be \"%s\"; it takes a number from %" PRIu64 " to %" PRIu64,
                  entry->name, entry->value, setting->least, setting->most);
}

static bool take_entries(const struct loader *self)
{
    struct feed_options options;
    options_init(&options);
    const struct ini_entry *last_option = NULL;
    bool is_sound = true;
    for (size_t index = 0; is_sound && index < self->entries.count; index++) {
        const struct ini_entry *entry = &self->entries.items[index];
        if (strcmp(entry->section, IMAGE_SECTION) == 0)
            continue;
        const struct ini_entry *first = entry_named(self, entry->name);
        if (first != entry) {
            is_sound =
                refuse(self, entry, "%s is already set on line %u; keep one", entry->name, first->line);
        } else if (strcmp(entry->section, "feeds") == 0) {
            char *option = *VECTOR_PUSH(self->config->feed_options) =
                text_format("%s=%s", entry->name, entry->value);
            is_sound =
                options_set(&options, option, self->error) || refuse(self, entry, "%s", self->error->text);
            last_option = entry;
        } else {
            is_sound = take_setting(self, entry);
        }
    }
    is_sound = is_sound &&
               (options_finish(&options, self->error) || refuse(self, last_option, "%s", self->error->text));
    options_free(&options);
    return is_sound;
}

/* A relative path starts at the file's folder, wherever the appliance is started from. */
static void settle_path(const struct loader *self, char **path, const char *standard)
{
    char *given = *path != NULL ? *path : text_copy(standard);
    const char *slash = given[0] != '/' ? strrchr(self->path, '/') : NULL;
    *path = text_format("%.*s%s", slash != NULL ? (int)(slash + 1 - self->path) : 0, self->path, given);
    free(given);
}

static bool settle_appliance(const struct loader *self)
{
    struct config *config = self->config;
    uint64_t cpus = (uint64_t)CPU_COUNT(&config->cpus);
    if (config->cores == 0)
        config->cores =
            cpus > 0 ? LESSER(cpus, CORES_MAX) : CLAMPED(available_cpus() / 2, 1, DEFAULT_CORES_MAX);
    if (cpus > 0 && cpus != config->cores)
        return refuse(self, entry_named(self, "cpus"),
                      "cpus names %" PRIu64 " CPU%s for %" PRIu64 " core%s; name one for each", cpus,
                      plural(cpus), config->cores, plural(config->cores));
    settle_path(self, &config->state_folder, DEFAULT_STATE_FOLDER);
    settle_path(self, &config->control_socket, DEFAULT_CONTROL_SOCKET);
    size_t most = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    return strlen(config->control_socket) <= most ||
           refuse(self, entry_named(self, "control"),
                  "a socket's path can have at most %zu bytes; choose a shorter one", most);
}

static bool is_loopback(uint32_t address)
{
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool settle_network(const struct loader *self)
{
    struct config *config = self->config;
    const struct ini_entry *address = entry_named(self, "address");
    if (config->device != NULL && (config->address == INADDR_ANY || is_loopback(config->address)))
        return refuse(
            self, address != NULL ? address : entry_named(self, "device"),
            "a DPDK device needs an IPv4 address of its own; set one under [port], as in address = 10.0.0.2");
    if (config->device == NULL && config->vlan != 0)
        return refuse(self, entry_named(self, "vlan"),
                      "only a DPDK device adds VLAN tags itself; for sockets, make a VLAN interface and use "
                      "its address");
    if (address == NULL)
        config->address = config->listen.address;
    if (is_loopback(config->address) && !is_loopback(config->listen.address))
        return refuse(self, address,
                      "relays on other hosts cannot send to a loopback address; leave `address` out");
    if (config->udp_port + config->cores - 1 > UINT16_MAX)
        return refuse(self, entry_named(self, "udp_port"),
                      "each core takes the next UDP port, and they end at 65535; start lower");
    if (entry_named(self, "hugepages") == NULL)
        config->hugepages = config_has_pci_device(config);
    if (config->advertise == NULL) {
        char place[HOST_NAME_MAX + 1] = {0};
        config->advertise = config->listen.address == INADDR_ANY && gethostname(place, HOST_NAME_MAX) == 0
                                ? text_format("%s:%u", place, config->listen.port)
                                : text_copy(endpoint_format(&config->listen, place));
    }
    return true;
}

static bool settle_cluster(const struct loader *self)
{
    struct cluster_config *cluster = &self->config->cluster;
    if (!cluster_config_is_given(cluster)) {
        VECTOR_EACH (entry, self->entries)
            if (strcmp(entry->section, "cluster") == 0)
                return refuse(self, entry, "[cluster] needs `etcd`, which takes " ETCD_MEMBERS_FORM);
        return true;
    }
    struct etcd_address *etcd = &cluster->settings.etcd;
    char **paths[] = {&cluster->secret_file, &etcd->cacert, &etcd->cert, &etcd->key, &etcd->password_file};
    for (size_t index = 0; index < COUNT_OF(paths); index++)
        if (*paths[index] != NULL)
            settle_path(self, paths[index], "");
    const char *culprit = NULL;
    return cluster_config_settle(cluster, &culprit, self->error) ||
           refuse(self, entry_named(self, culprit), "%s", self->error->text);
}

/* What the fixed parts leave goes to the streams' windows. */
static bool settle_memory(const struct loader *self)
{
    struct config *config = self->config;
    config->dpdk_memory =
        config->device != NULL ? nic_port_memory(config->cores, config->mtu) : EAL_BASE_MEMORY;
    uint64_t streams = config->cores * config->max_sources;
    uint64_t fixed = PROGRAM_MEMORY + config->dpdk_memory + config->cores * CORE_MEMORY +
                     config->max_sources * SOURCE_MEMORY;
    uint64_t least_mib = (fixed + streams * WINDOW_MIN + MIB - 1) / MIB;
    if (config->memory == 0)
        config->memory = GREATER(DEFAULT_MEMORY, 2 * least_mib * MIB);
    if (config->memory < least_mib * MIB)
        return refuse(self, entry_named(self, "memory"),
                      "%" PRIu64 " core%s and %" PRIu64 " source%s need at least %" PRIu64
                      "MiB; raise memory, or lower cores or max_sources",
                      config->cores, plural(config->cores), config->max_sources, plural(config->max_sources),
                      least_mib);
    config->window = WINDOW_MAX;
    while (fixed + streams * config->window > config->memory)
        config->window /= 2;
    return true;
}

bool config_load(struct config *self, const char *path, struct error *error)
{
    *self = (struct config){.max_sources = DEFAULT_MAX_SOURCES,
                            .concurrent_catch_ups = DEFAULT_CATCH_UPS,
                            .udp_port = DEFAULT_LISTEN_PORT + 1,
                            .mtu = ETHERNET_MTU,
                            .listen = {.address = INADDR_LOOPBACK, .port = DEFAULT_LISTEN_PORT}};
    struct loader loader = {.config = self, .path = path, .error = error};
    bool is_sound =
        ini_file_read(path, &loader.entries, error) && take_entries(&loader) &&
        image_settings_take(&loader.entries, path, config_has_pci_device(self), &self->image_lines, error) &&
        settle_appliance(&loader) && settle_network(&loader) && settle_cluster(&loader) &&
        settle_memory(&loader);
    ini_entries_free(&loader.entries);
    return is_sound;
}

bool config_has_pci_device(const struct config *self)
{
    return self->device != NULL && !eal_device_is_virtual(self->device);
}

void config_free(struct config *self)
{
    free(self->state_folder);
    free(self->control_socket);
    free(self->device);
    free(self->advertise);
    cluster_config_free(&self->cluster);
    text_list_free(&self->feed_options);
    text_list_free(&self->image_lines);
}

char *config_format(const struct config *self)
{
    struct buffer text = {0};
    buffer_printf(&text, "[appliance]\ncores = %" PRIu64 "\n", self->cores);
    char *cpus = cpus_format(&self->cpus);
    if (*cpus != '\0')
        buffer_printf(&text, "cpus = %s\n", cpus);
    free(cpus);
    buffer_printf(&text,
                  "memory = %" PRIu64
                  "MiB  # %zuMiB for DPDK, and a window of %zuKiB for each source on each core\n",
                  self->memory / MIB, self->dpdk_memory / MIB, self->window / KIB);
    buffer_printf(&text, "concurrent_catch_ups = %" PRIu64 "\n", self->concurrent_catch_ups);
    buffer_printf(&text, "max_sources = %" PRIu64 "\nstate = %s\ncontrol = %s\n", self->max_sources,
                  self->state_folder, self->control_socket);
    char place[ENDPOINT_TEXT_SIZE];
    if (self->http.port != 0)
        buffer_printf(&text, "http = %s\n", endpoint_format(&self->http, place));
    endpoint_format(&(struct endpoint){.address = self->address}, place);
    buffer_printf(&text,
                  "\n[port]\ndevice = %s\naddress = %.*s\nudp_port = %" PRIu64 "\nmtu = %" PRIu64
                  "\nhugepages = %s\n",
                  self->device != NULL ? self->device : "socket", (int)strcspn(place, ":"), place,
                  self->udp_port, self->mtu, self->hugepages ? "yes" : "no");
    if (self->vlan != 0)
        buffer_printf(&text, "vlan = %" PRIu64 "\n", self->vlan);
    buffer_printf(&text, "\n[relays]\nlisten = %s\nadvertise = %s\n", endpoint_format(&self->listen, place),
                  self->advertise);
    if (cluster_config_is_given(&self->cluster))
        cluster_config_format(&self->cluster, &text);
    buffer_append_text(&text, "\n[feeds]\n");
    VECTOR_EACH (option, self->feed_options)
        buffer_printf(&text, "%.*s = %s\n", (int)strcspn(*option, "="), *option, strchr(*option, '=') + 1);
    VECTOR_EACH (line, self->image_lines)
        buffer_printf(&text, "%s%s\n", line == self->image_lines.items ? "\n[" IMAGE_SECTION "]\n" : "",
                      *line);
    return buffer_text(&text);
}
