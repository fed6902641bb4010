/* What a refusal by an S3 server means, and what mends it. */
#pragma once

#include "drivers/client/s3/s3_answer.h"
#include "drivers/client/s3/s3_settings.h"

enum s3_blame {
    S3_BLAME_OTHER,
    S3_BLAME_PERMISSION, /* these three may be mended by other keys */
    S3_BLAME_UNKNOWN_KEYS,
    S3_BLAME_EXPIRED_KEYS,
};

struct s3_refusal {
    const struct s3_settings *settings;
    const struct s3_answer *answer;
    const char *session_token; /* of the request, or NULL */
    bool is_of_delete;
};

enum s3_blame s3_refusal_blame(struct s3_refusal self);
/* `keys_may_mend` makes it transient, whatever it is. */
void s3_refusal_explain(struct s3_refusal self, bool keys_may_mend, struct error *error);
