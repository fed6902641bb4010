/* The keys of a container's or an instance's role, from the service beside it. No proxy is used. */
#pragma once

#include "drivers/client/aws/chain.h"
#include "drivers/client/transfer.h"

bool aws_ask_container(const struct aws_chain *chain, struct transfer *transfer, struct aws_keys *keys,
                       struct error *error);
/* By IMDSv2 only. */
bool aws_ask_instance(const struct aws_chain *chain, struct transfer *transfer, struct aws_keys *keys,
                      struct error *error);
