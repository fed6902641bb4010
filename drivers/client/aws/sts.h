/* A role's keys, from AWS's Security Token Service. */
#pragma once

#include "drivers/client/aws/chain.h"
#include "drivers/client/transfer.h"

struct aws_sts {
    struct transfer *transfer;
    const char *endpoint;
    const char *region;
    const char *ca_file; /* may be NULL */
};

/* Asks with the keys, and replaces them. */
bool aws_assume_role(struct aws_sts sts, struct aws_role role, struct aws_keys *keys, struct error *error);
/* The file is read each time, since its token is short-lived too. */
bool aws_assume_role_by_token(struct aws_sts sts, struct aws_role role, const char *token_file,
                              struct aws_keys *keys, struct error *error);
