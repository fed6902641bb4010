/* What a node needs to join its cluster: its secret, a state folder that fits, and each member of etcd. */
#pragma once

#include "tools/host/findings.h"
#include "tools/serve/config.h"

/* It reads the configuration's secrets into it. */
void check_cluster(struct config *config, struct findings *findings);
