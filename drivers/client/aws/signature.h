/* AWS's Signature Version 4, from OpenSSL's SHA-256 and HMAC. The one in Debian's libcurl sorts a header
 * after those whose names begin with its own, so S3 would refuse every upload that names a KMS key. */
#pragma once

#include "drivers/client/aws/keys.h"
#include "drivers/client/transfer.h"

/* Call it last: it covers the headers that were added, and the body unless x-amz-content-sha256 stands for
 * that. The URL must be escaped as by url_append_escaped, with its parameters in name order, each with an =.
 */
void aws_sign(struct transfer *transfer, const struct aws_keys *keys, const char *region,
              const char *service);
