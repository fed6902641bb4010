/* node.json in the state folder: which node of which cluster the folder belongs to. */
#pragma once

#include "control/jobs/job_settings.h"

struct node_file {
    uint64_t folder; /* random, below 2^63 */
    bool has_joined; /* the cluster has the feeds that the folder had before */
};

/* Reads it, or makes it. It refuses another node's folder. */
bool node_file_open(struct node_file *self, const char *state_folder, const struct job_cluster *cluster,
                    struct error *error);
bool node_file_store(const struct node_file *self, const char *state_folder,
                     const struct job_cluster *cluster, struct error *error);
/* For an appliance outside any cluster, which would run feeds that may have moved. */
bool node_file_check_absent(const char *state_folder, struct error *error);
/* Whether it would open. It changes nothing. */
bool node_file_check(const char *state_folder, const struct job_cluster *cluster, struct error *error);
