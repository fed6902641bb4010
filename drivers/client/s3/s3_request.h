/* One signed request to a bucket, by libcurl. */
#pragma once

#include <stdatomic.h>

#include "drivers/client/pulse.h"
#include "drivers/client/s3/s3_answer.h"
#include "drivers/client/s3/s3_settings.h"

/* One connection, for one thread at a time. Once `must_stop` is set, a call in progress fails within about a
 * second, and a new one gets two. Borrows both. */
struct s3_client *s3_client_create(const struct s3_settings *settings, const atomic_bool *must_stop);
void s3_client_destroy(struct s3_client *self);
void s3_client_set_pulse(struct s3_client *self, struct pulse pulse);

struct s3_request {
    const char *method;
    const char *action; /* for errors, as in "cannot ACTION" */
    const char *path;   /* under the prefix; NULL for the bucket itself */
    const char *query;  /* escaped, in name order, and each name with an =, since it is signed as it is */
    const char *header; /* these three may be NULL */
    struct slice body;
    struct hasher *hasher; /* takes a good answer's body, which is then not kept */
    struct buffer *into;   /* likewise, at its end, and of any size */
};

/* True for a good answer. A request that is refused is made once more if there are other credentials. */
bool s3_perform(struct s3_client *self, struct s3_request request, struct error *error);
const struct s3_answer *s3_last_answer(const struct s3_client *self);
const struct s3_settings *s3_client_settings(const struct s3_client *self);

bool s3_md5(struct slice bytes, uint8_t digest[MD5_SIZE], struct error *error);
