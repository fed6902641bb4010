/* What an S3 server has answered. It is valid until the client's next request. */
#pragma once

#include "frontier/base/bytes.h"

#define MD5_SIZE 16

struct s3_answer {
    long status; /* 0 if none came */
    char code[64];
    struct buffer body;
    int64_t length; /* that its header gives, or -1 */
    const char *etag;
    const char *region;      /* the bucket's, or "" */
    const char *encryption;  /* the object's, or "" */
    bool etag_is_opaque;     /* KMS keeps the object, so its ETag is no MD5 */
    bool is_not_implemented; /* 501, or as Google Cloud Storage says it, 400 NotImplemented */
    uint8_t sent_md5[MD5_SIZE];
};
