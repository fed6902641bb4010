/* The section [cluster] of the configuration. */
#pragma once

#include "control/cluster/service/settings.h"

#define ETCD_MEMBERS_FORM "etcd's members, such as 10.0.0.1:2379, 10.0.0.2:2379, 10.0.0.3:2379"
#define NODE_NAME_FORM "a name of up to 63 letters, digits, dots, dashes and underscores"
#define LEASE_FORM "whole seconds from 2s to 5m, such as 4s"

/* As they were written. A text that was not given is NULL. */
struct cluster_config {
    char *members;
    char *prefix;
    char *secret_file;
    struct cluster_settings settings; /* with its node, its lease, and etcd's user and files */
};

/* As in config_values.h. */
bool value_etcd_members(const char *text, void *copy);
bool value_node_name(const char *text, void *copy);
bool value_lease(const char *text, void *duration_ns);

static inline bool cluster_config_is_given(const struct cluster_config *self)
{
    return self->members != NULL;
}

/* Once its paths are settled: fills in the defaults. On failure, `*culprit` is the setting to blame. */
bool cluster_config_settle(struct cluster_config *self, const char **culprit, struct error *error);
/* Reads the secret and etcd's password. */
bool cluster_config_read_files(struct cluster_config *self, struct error *error);
void cluster_config_format(const struct cluster_config *self, struct buffer *text);
void cluster_config_free(struct cluster_config *self);
