/* tidemark setup: readies this host for a configuration. It refuses before it changes anything. */
#include <inttypes.h>
#include <unistd.h>

#include "drivers/host/changes.h"
#include "tools/host/commands.h"
#include "tools/host/needs.h"
#include "tools/serve/config_values.h"

#define SERVICE_USER "tidemark"

struct setup {
    struct needs needs;
    const char *user; /* NULL to leave the device to root */
    bool is_dry;
    unsigned steps;
};

/* Prints a step, which it frees, and returns whether to take it. */
static bool announce(struct setup *self, char *step)
{
    printf("%s%s\n", self->is_dry ? "would " : "", step);
    fflush(stdout);
    free(step);
    self->steps++;
    return !self->is_dry;
}

static bool reserve_hugepages(struct setup *self, struct error *error)
{
    const struct needs *needs = &self->needs;
    int64_t count = needs->hugepages.count + needs->missing_hugepages;
    return needs->missing_hugepages == 0 ||
           !announce(self, text_format("reserve %" PRId64 " more hugepages of 2 MiB: %" PRId64 " in %s",
                                       needs->missing_hugepages, count, needs->hugepages.count_path)) ||
           host_reserve_hugepages(needs->node, count, error);
}

static bool bind_device(struct setup *self, struct error *error)
{
    const struct pci_device *device = &self->needs.device;
    return !needs_vfio(&self->needs) || strcmp(device->driver, VFIO_DRIVER) == 0 ||
           !announce(self, text_format("bind %s to " VFIO_DRIVER ", in place of %s", device->address,
                                       *device->driver != '\0' ? device->driver : "no driver")) ||
           host_bind_to_vfio(device, error);
}

static bool give_device(struct setup *self, struct error *error)
{
    const struct pci_device *device = &self->needs.device;
    return !needs_vfio(&self->needs) || self->user == NULL ||
           !announce(self,
                     text_format("give /dev/vfio/%s to the user %s", device->iommu_group, self->user)) ||
           host_give_group_to(device, self->user, error);
}

static bool load_verbs(struct setup *self, struct error *error)
{
    const struct pci_device *device = &self->needs.device;
    return !needs_verbs(&self->needs) ||
           !announce(self, text_format("load the kernel's RDMA modules for %s", device->address)) ||
           host_load_verbs(device, error);
}

static bool allow_verbs(struct setup *self, struct error *error)
{
    return !needs_verbs_access(&self->needs) ||
           !announce(
               self,
               text_copy(
                   "give the service /dev/infiniband, CAP_NET_RAW and CAP_NET_ADMIN, in " VERBS_DROP_IN)) ||
           host_allow_verbs(error);
}

static bool isolate_cpus(struct setup *self, struct error *error)
{
    const struct needs *needs = &self->needs;
    if (CPU_COUNT(&needs->shared_cpus) == 0 || CPU_COUNT(&needs->other_cpus) == 0)
        return true;
    char *isolated = cpus_format(&needs->config.cpus);
    char *rest = cpus_format(&needs->other_cpus);
    char *step =
        text_format("isolate CPUs %s: move processes, interrupts and kernel work to %s", isolated, rest);
    free(rest);
    free(isolated);
    return !announce(self, step) || host_isolate_cpus(&needs->config.cpus, &needs->other_cpus, error);
}

static bool may_begin(const struct setup *self, struct error *error)
{
    const struct needs *needs = &self->needs;
    if (needs->config_path == NULL)
        return error_set(error, ERROR_USAGE, "there is no " INSTALLED_CONFIG "; give --config FILE");
    if (self->user != NULL && !host_has_user(self->user))
        return error_set(error, ERROR_USAGE, "there is no user %s; give --user the one that runs serve",
                         self->user);
    return needs_check_device(needs, error) && needs_check_iommu(needs, error) &&
           needs_check_hugepages(needs, error) && needs_check_cpus(needs, error) &&
           (self->is_dry || geteuid() == 0 ||
            error_set(error, ERROR_FATAL, "setup needs root; use sudo, or see its steps with --dry-run"));
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct setup self = {.user = arguments_value(arguments, "user"),
                         .is_dry = arguments_value(arguments, "dry-run") != NULL ||
                                   arguments_value(arguments, "root") != NULL};
    if (self.user == NULL && host_has_user(SERVICE_USER))
        self.user = SERVICE_USER;
    bool succeeded = needs_read(&self.needs, arguments, error) && may_begin(&self, error) &&
                     reserve_hugepages(&self, error) && bind_device(&self, error) &&
                     give_device(&self, error) && load_verbs(&self, error) && allow_verbs(&self, error) &&
                     isolate_cpus(&self, error);
    if (succeeded && self.steps == 0)
        puts("there is nothing to change");
    needs_free(&self.needs);
    return succeeded;
}

static const struct flag flags[] = {
    {"config", "FILE", false, "serve's configuration; by default " INSTALLED_CONFIG},
    {"user", "NAME", false, "who may open the NIC; by default " SERVICE_USER ", if there is such a user"},
    {"dry-run", NULL, false, "only print the steps"},
    {"root", "FOLDER", false, "plan for another host, whose sys and proc are here; implies --dry-run"},
    {0},
};

const struct subcommand setup_command = {
    .name = "setup",
    .usage = "[--config FILE] [--user NAME] [--dry-run] [--root FOLDER]",
    .summary = "Reserve hugepages, bind the NIC and isolate the CPUs that a configuration names.",
    .flags = flags,
    .run = run,
};
