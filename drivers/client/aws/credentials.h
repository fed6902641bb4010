/* Keys from AWS's standard chain, fetched when first needed and renewed before they expire. Any number of
 * threads may share them. A call may block, and ends soon once `must_stop`, which may be NULL, is set. */
#pragma once

#include <stdatomic.h>

#include "drivers/client/aws/keys.h"

struct aws_credentials;

/* Checks the variables and files, but reaches for nothing. `profile` and `ca_file` may be NULL. The region
 * and the authority are for STS. */
struct aws_credentials *aws_credentials_open(const char *profile, const char *region, const char *ca_file,
                                             struct error *error);
/* For one more owner, who closes them too. */
struct aws_credentials *aws_credentials_share(struct aws_credentials *self);
void aws_credentials_close(struct aws_credentials *self);

/* Replaces `keys`. Once there have been any, every error is transient. */
bool aws_credentials_get(struct aws_credentials *self, const atomic_bool *must_stop, struct aws_keys *keys,
                         struct error *error);

enum aws_renewal {
    AWS_RENEWAL_NEW,        /* there are other keys, so the request is worth repeating */
    AWS_RENEWAL_FAILED,     /* the error says why, and is transient */
    AWS_RENEWAL_SAME,       /* their source has no others for now */
    AWS_RENEWAL_IMPOSSIBLE, /* they are the variables' */
};

/* A server has refused these keys. `are_stale` if it says that they are expired or unknown, and not only that
 * they lack a permission. */
enum aws_renewal aws_credentials_renew(struct aws_credentials *self, const atomic_bool *must_stop,
                                       const struct aws_keys *refused, bool are_stale, struct error *error);
/* Whether a service or a program gave the present keys, so that others will come without a person's doing. */
bool aws_credentials_are_fetched(struct aws_credentials *self);
/* Where the present keys are from, for people. Free it. */
char *aws_credentials_origin(struct aws_credentials *self);
