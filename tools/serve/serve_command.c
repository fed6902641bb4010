/* tidemark serve: the appliance, for relays on other hosts. */
#include "control/appliance/appliance.h"
#include "control/cluster/service/cluster.h"
#include "control/cluster/service/node_file.h"
#include "control/cores/watchdog.h"
#include "control/relays/listener.h"
#include "drivers/net/dpdk/nic_port.h"
#include "drivers/net/port/udp_queue.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/signals.h"
#include "drivers/system/supervisor.h"
#include "tools/serve/commands.h"
#include "tools/serve/config.h"
#include "tools/serve/core_threads.h"

#define NIC_WATCH_INTERVAL_NS (500 * MILLISECOND)

struct server {
    struct config config;
    int signals;
    struct mailbox reports;
    struct cores cores;
    struct core_threads threads;
    struct nic_port *nic;
    struct port_queue *sockets[CORES_MAX]; /* where there is no NIC */
    struct relay_listener *listener;
    struct appliance *appliance;
    struct cluster *cluster; /* NULL outside one */
};

static struct endpoint endpoint_of_core(const struct config *config, uint32_t core)
{
    return (struct endpoint){.address = config->address, .port = (uint16_t)(config->udp_port + core)};
}

static bool open_listener(struct server *self, struct error *error)
{
    const struct config *config = &self->config;
    struct listener_settings settings = {config->listen, config->advertise, endpoint_of_core(config, 0),
                                         (uint16_t)(config->mtu - IP_UDP_HEADERS_SIZE)};
    self->listener = relay_listener_open(settings, error);
    return self->listener != NULL;
}

static bool open_port(struct server *self, struct error *error)
{
    const struct config *config = &self->config;
    if (config->device != NULL) {
        self->nic = nic_port_create((struct nic_settings){config->device, endpoint_of_core(config, 0),
                                                          self->cores.count, (unsigned)config->mtu,
                                                          (uint16_t)config->vlan},
                                    error);
        self->cores.near_port = self->nic != NULL ? nic_port_near_cores(self->nic) : 0;
        return self->nic != NULL;
    }
    for (uint32_t core = 0; core < self->cores.count; core++) {
        struct udp_settings settings = {.local = endpoint_of_core(config, core),
                                        .payload_max = config->mtu - IP_UDP_HEADERS_SIZE,
                                        .receives_bulk = true};
        if ((self->sockets[core] = udp_queue_open(settings, error)) == NULL)
            return false;
    }
    return true;
}

static bool start_cores(struct server *self, struct error *error)
{
    const struct config *config = &self->config;
    self->cores.count = (uint32_t)config->cores;
    self->cores.window = config->window;
    struct eal_settings settings = {.memory_bytes = config->dpdk_memory,
                                    .device = config->device,
                                    .hugepages = config->hugepages,
                                    .cpus = CPU_COUNT(&config->cpus) > 0 ? &config->cpus : NULL};
    if (!core_threads_open(&self->threads, &self->cores, settings, error) || !open_port(self, error))
        return false;
    for (uint32_t core = 0; core < self->cores.count; core++)
        core_threads_launch(&self->threads, core,
                            self->nic != NULL ? nic_port_queue(self->nic, core) : self->sockets[core],
                            endpoint_of_core(config, core), &self->reports, config->max_sources);
    return true;
}

static bool open_appliance(struct server *self, struct error *error)
{
    const struct config *config = &self->config;
    struct appliance_settings settings = {
        .state_folder = config->state_folder,
        .control_socket = config->control_socket,
        .http = config->http,
        .default_options = &config->feed_options,
        .sources_max = (uint32_t)config->max_sources,
        .concurrent_catch_ups = (uint32_t)config->concurrent_catch_ups,
        .cores = &self->cores,
        .reports = &self->reports,
        .links = &self->listener->supply,
        .cluster = cluster_for_jobs(self->cluster),
        .more_verbs = relay_listener_verbs(self->listener),
    };
    self->appliance = appliance_open(settings, error);
    return self->appliance != NULL;
}

static bool prepare_cluster(struct server *self, struct error *error)
{
    struct cluster_config *config = &self->config.cluster;
    if (!cluster_config_is_given(config))
        return node_file_check_absent(self->config.state_folder, error);
    if (cluster_config_read_files(config, error))
        self->cluster = cluster_create(&config->settings);
    return self->cluster != NULL;
}

static bool has_ended(const struct server *self)
{
    return appliance_has_stopped(self->appliance) &&
           (self->cluster == NULL || cluster_has_left(self->cluster));
}

static void run_control_core(struct server *self, struct error *error)
{
    struct wait_set set = {0};
    struct watchdog watchdog = watchdog_start(&self->cores);
    for (int64_t next_watch_ns = 0; !has_ended(self);) {
        int64_t now_ns = clock_steady_ns();
        if (stop_signals_came(self->signals))
            appliance_stop(self->appliance);
        if (self->nic != NULL && now_ns >= next_watch_ns) {
            bool works = nic_port_watch(self->nic, error);
            next_watch_ns = works ? now_ns + NIC_WATCH_INTERVAL_NS : NEVER;
            if (!works)
                appliance_stop(self->appliance);
        }
        watchdog_poll(&watchdog, now_ns);
        doorbell_arm(self->reports.bell);
        unsigned work = relay_listener_poll(self->listener, now_ns);
        work += appliance_poll(self->appliance, now_ns);
        work += self->cluster != NULL ? cluster_poll(self->cluster, now_ns, error) : 0;
        if (work > 0 || has_ended(self))
            continue;
        wait_set_add(&set, self->signals, POLLIN);
        int64_t listener_ns = relay_listener_prepare_sleep(self->listener, now_ns, &set);
        int64_t appliance_ns = appliance_prepare_sleep(self->appliance, now_ns, &set);
        int64_t cluster_ns =
            self->cluster != NULL ? cluster_prepare_sleep(self->cluster, now_ns, &set) : NEVER;
        doorbell_wait(self->reports.bell, &set, LESSER(LESSER(listener_ns, appliance_ns), cluster_ns));
    }
    VECTOR_FREE(set);
}

static void announce(const struct config *config)
{
    char control[ENDPOINT_TEXT_SIZE];
    char data[ENDPOINT_TEXT_SIZE];
    struct endpoint first = endpoint_of_core(config, 0);
    log_info("serving: relays on TCP %s, rows on UDP %s to %u through %s, control on %s",
             endpoint_format(&config->listen, control), endpoint_format(&first, data),
             (unsigned)(first.port + config->cores - 1),
             config->device != NULL ? config->device : "the kernel", config->control_socket);
    supervisor_tell_ready();
}

/* The listener comes first, so that a second start with the same file fails before it touches the device. */
static bool serve(struct server *self, struct error *error)
{
    if ((self->signals = stop_signals_catch(error)) >= 0 &&
        (self->reports.bell = doorbell_create(error)) != NULL && prepare_cluster(self, error) &&
        open_listener(self, error) && start_cores(self, error) && open_appliance(self, error)) {
        /* The keys are read under the appliance's lock on the state folder. */
        if (key_store_load(&self->listener->keys, self->config.state_folder, error) &&
            (self->cluster == NULL || cluster_join(self->cluster, self->appliance, self->listener, error)))
            announce(&self->config);
        else
            appliance_stop(self->appliance);
        run_control_core(self, error);
        cluster_close(self->cluster);
        appliance_close(self->appliance);
    }
    cluster_destroy(self->cluster);
    relay_listener_close(self->listener);
    core_threads_join(&self->threads);
    nic_port_destroy(self->nic);
    for (uint32_t core = 0; core < self->cores.count; core++)
        udp_queue_close(self->sockets[core]);
    core_threads_close(&self->threads);
    doorbell_destroy(self->reports.bell);
    return error->kind == ERROR_NONE;
}

static bool print_config(const struct config *config)
{
    char *text = config_format(config);
    fputs(text, stdout);
    free(text);
    return true;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments_require(arguments, "config", error);
    struct server self = {0};
    bool succeeded =
        path != NULL && config_load(&self.config, path, error) &&
        (arguments_value(arguments, "check") != NULL ? print_config(&self.config) : serve(&self, error));
    config_free(&self.config);
    return succeeded;
}

static const struct flag flags[] = {
    {"config", "FILE", false, "an INI file; an empty one serves relays of this host"},
    {"check", NULL, false, "only check the file, and print every setting as it would apply"},
    {0},
};

const struct subcommand serve_command = {
    .name = "serve",
    .usage = "--config FILE [--check]",
    .summary = "Run the appliance: take relays' streams, and run feeds as jobs.",
    .flags = flags,
    .run = run,
};
