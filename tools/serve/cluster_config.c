#include "tools/serve/cluster_config.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/net/tls/credential.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"
#include "frontier/base/units.h"
#include "tools/serve/config_values.h"

#define DEFAULT_PREFIX "/tidemark/"
#define DEFAULT_LEASE_NS (4 * SECOND)
#define LEASE_MIN_NS (2 * SECOND)
#define LEASE_MAX_NS (300 * SECOND)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* They may be written as etcdctl takes them, with http:// or https://. */
static bool add_members(struct etcd_address *address, const char *text)
{
    char *copy = text_copy(text);
    char *rest = NULL;
    bool is_sound = true;
    for (char *member = strtok_r(copy, ", \t", &rest); is_sound && member != NULL;
         member = strtok_r(NULL, ", \t", &rest)) {
        address->tls |= text_matches(member, "https://.*");
        if (text_matches(member, "(https?|etcd)://.*"))
            member = strstr(member, "://") + strlen("://");
        if (text_matches(member, "[^/]+/"))
            *strchr(member, '/') = '\0';
        is_sound = etcd_address_add_member(address, member);
    }
    free(copy);
    return is_sound && address->members.count > 0;
}

bool value_etcd_members(const char *text, void *copy)
{
    struct etcd_address address = {0};
    bool is_sound = add_members(&address, text);
    etcd_address_free(&address);
    return is_sound && value_text(text, copy);
}

bool value_node_name(const char *text, void *copy)
{
    return text_matches(text, "[a-z0-9][a-z0-9._-]{0,62}") && value_text(text, copy);
}

bool value_lease(const char *text, void *duration_ns)
{
    int64_t *lease_ns = duration_ns;
    return parse_duration(text, lease_ns) && *lease_ns >= LEASE_MIN_NS && *lease_ns <= LEASE_MAX_NS &&
           *lease_ns % SECOND == 0;
}

static bool refuse(const char **culprit, const char *name, const char *text, struct error *error)
{
    *culprit = name;
    return error_set(error, ERROR_USAGE, "%s", text);
}

bool cluster_config_settle(struct cluster_config *self, const char **culprit, struct error *error)
{
    struct cluster_settings *settings = &self->settings;
    struct etcd_address *etcd = &settings->etcd;
    char host[HOST_NAME_MAX + 1] = {0};
    if (self->secret_file == NULL)
        return refuse(
            culprit, "etcd",
            "[cluster] needs a secret_file, the same on every node; make one with `openssl rand -hex 32`",
            error);
    if ((etcd->cert == NULL) != (etcd->key == NULL))
        return refuse(culprit, etcd->cert != NULL ? "cert" : "key",
                      "a client certificate for etcd needs both cert and key", error);
    if ((etcd->user == NULL) != (etcd->password_file == NULL))
        return refuse(culprit, etcd->user != NULL ? "user" : "password_file",
                      "a log-in to etcd needs both user and password_file", error);
    if (settings->node == NULL &&
        (gethostname(host, HOST_NAME_MAX) != 0 || !value_node_name(host, &settings->node)))
        return refuse(culprit, "etcd", "the host's name cannot be the node's; set `node` under [cluster]",
                      error);
    if (settings->lease_ns == 0)
        settings->lease_ns = DEFAULT_LEASE_NS;
    add_members(etcd, self->members);
    etcd->tls |= etcd->cacert != NULL || etcd->cert != NULL;
    buffer_append_text(&etcd->prefix, self->prefix != NULL ? self->prefix : DEFAULT_PREFIX);
    if (etcd->prefix.data[etcd->prefix.length - 1] != '/')
        buffer_append_byte(&etcd->prefix, '/');
    return true;
}

static bool read_secret(const char *path, struct seal *seal, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_set(error, ERROR_FATAL,
                         "cannot read the secret_file %s: %s; copy it from another node, or for the first "
                         "make it with `openssl rand -hex 32`",
                         path, strerror(errno));
    char text[256] = {0};
    char digits[2 * SEAL_SECRET_SIZE + 1];
    size_t length = fread(text, 1, sizeof text - 1, file);
    size_t skipped =
        strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    bool is_sound = strlen(text) == length && sscanf(text + skipped, " %64s %c", digits, &(char){0}) == 1 &&
                    hex_parse(digits, seal->secret, SEAL_SECRET_SIZE);
    explicit_bzero(text, sizeof text);
    explicit_bzero(digits, sizeof digits);
    struct stat status;
    if (is_sound && fstat(fileno(file), &status) == 0 && (status.st_mode & S_IROTH) != 0)
        log_warning("every user can read the cluster's secret; run `chmod o-r %s`", path);
    fclose(file);
    return is_sound || error_set(error, ERROR_FATAL,
                                 "%s is not a cluster's secret; it must hold 64 hex digits, as `openssl rand "
                                 "-hex 32` prints them",
                                 path);
}

bool cluster_config_read_files(struct cluster_config *self, struct error *error)
{
    struct etcd_address *etcd = &self->settings.etcd;
    return read_secret(self->secret_file, &self->settings.seal, error) &&
           (etcd->password_file == NULL || etcd_address_read_password(etcd, error));
}

void cluster_config_format(const struct cluster_config *self, struct buffer *text)
{
    const struct etcd_address *etcd = &self->settings.etcd;
    const char *const optional[][2] = {{"cacert", etcd->cacert},
                                       {"cert", etcd->cert},
                                       {"key", etcd->key},
                                       {"user", etcd->user},
                                       {"password_file", etcd->password_file}};
    buffer_printf(
        text, "\n[cluster]\netcd = %s\nprefix = %.*s\nnode = %s\nsecret_file = %s\nlease = %" PRId64 "s\n",
        self->members, (int)etcd->prefix.length, (const char *)etcd->prefix.data, self->settings.node,
        self->secret_file, self->settings.lease_ns / SECOND);
    for (size_t index = 0; index < COUNT_OF(optional); index++)
        if (optional[index][1] != NULL)
            buffer_printf(text, "%s = %s\n", optional[index][0], optional[index][1]);
}

void cluster_config_free(struct cluster_config *self)
{
    free(self->members);
    free(self->prefix);
    free(self->secret_file);
    free(self->settings.node);
    etcd_address_free(&self->settings.etcd);
    explicit_bzero(self, sizeof *self);
}
