#include "tools/host/cluster_check.h"

#include <netinet/in.h>

#include "control/cluster/member/roster.h"
#include "control/cluster/service/cluster.h"
#include "control/cluster/service/node_file.h"
#include "drivers/etcd/keys.h"

#define TOPIC "cluster"
#define PATIENCE_NS (3 * SECOND)

static bool keeps_waiting(void *context)
{
    (void)context;
    return true;
}

static bool read_roster(const struct etcd_address *address, struct roster *roster, struct error *error)
{
    struct etcd_connection connection = {
        .address = address, .waiter = {keeps_waiting, NULL, PATIENCE_NS}, .error = error};
    struct etcd_pairs pairs = {0};
    bool is_read = etcd_connect_for_keys(&connection) &&
                   etcd_read(&connection, ROSTER_PREFIX, ETCD_PREFIX, &pairs, &(int64_t){0});
    if (is_read)
        roster_replace(roster, &pairs);
    etcd_pairs_free(&pairs);
    etcd_disconnect(&connection);
    return is_read;
}

/* A node asks only one member at a time, so a wrong address would show only once it is needed. */
static bool check_members(const struct etcd_address *address, struct roster *roster,
                          struct findings *findings)
{
    struct text_list faults = {0};
    VECTOR_EACH (member, address->members) {
        struct etcd_address alone = *address;
        struct error error = {0};
        alone.members.items = member;
        alone.members.count = 1;
        if (!read_roster(&alone, roster, &error)) {
            error.text[strcspn(error.text, "\n")] = '\0';
            text_list_add(&faults, error.text);
        }
    }
    bool has_any = faults.count < address->members.count;
    VECTOR_EACH (fault, faults)
        findings_add(findings, has_any ? VERDICT_WARNING : VERDICT_FAILURE, TOPIC, "%s%s", *fault,
                     strchr(*fault, ';') != NULL ? ""
                                                 : "; start that member, or mend `etcd` under [cluster]");
    text_list_free(&faults);
    return has_any;
}

static void check_roster(const struct roster *roster, struct findings *findings)
{
    struct error error;
    size_t up = 0;
    VECTOR_EACH (node, roster->nodes)
        up += node_is_up(*node);
    if (!roster_check_charter(roster, &error))
        findings_add(findings, VERDICT_FAILURE, TOPIC, "%s", error.text);
    else if (roster->charter_revision == 0)
        findings_add(findings, VERDICT_OK, TOPIC, "etcd answers, and this node would found the cluster");
    else
        findings_add(findings, VERDICT_OK, TOPIC, "the secret fits, and %zu of %zu nodes are up", up,
                     roster->nodes.count);
}

void check_cluster(struct config *config, struct findings *findings)
{
    struct error error;
    const struct cluster_settings *settings = &config->cluster.settings;
    bool is_node = cluster_config_is_given(&config->cluster);
    if (is_node ? !cluster_config_read_files(&config->cluster, &error)
                : !node_file_check_absent(config->state_folder, &error)) {
        findings_add(findings, VERDICT_FAILURE, TOPIC, "%s", error.text);
        return;
    }
    if (!is_node)
        return;
    struct cluster *cluster = cluster_create(settings);
    if (!node_file_check(config->state_folder, cluster_for_jobs(cluster), &error))
        findings_add(findings, VERDICT_FAILURE, TOPIC, "%s", error.text);
    cluster_destroy(cluster);
    if (config->listen.address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        findings_add(findings, VERDICT_WARNING, TOPIC,
                     "only nodes and relays on this host can reach this one; set `listen` under [relays]");
    struct roster roster = {.seal = &settings->seal};
    if (check_members(&settings->etcd, &roster, findings))
        check_roster(&roster, findings);
    roster_free(&roster);
}
