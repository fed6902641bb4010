/* Invariants:
 * 1. One thread at a time fetches. The others go on with the present keys, and wait only if those have
 * expired.
 * 2. Keys are replaced only by good ones, so a source that is away costs nothing until they expire.
 * 3. Keys of a profile never give way to the machine's own, as they would while its file is being rewritten.
 */
#include "drivers/client/aws/credentials.h"

#include <pthread.h>

#include "drivers/client/aws/metadata.h"
#include "drivers/client/aws/process.h"
#include "drivers/client/aws/sts.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/timestamp.h"

/* New keys mend a session that was revoked, but not a missing permission, which may be met at every request.
 */
#define DENIAL_INTERVAL_NS (60 * SECOND)

struct aws_credentials {
    atomic_uint owners;
    char *profile;
    char *region;
    char *ca_file;
    bool are_fixed; /* by the variables */

    pthread_mutex_t fetching; /* guards these three; taken before `lock` */
    bool is_of_profile;
    bool is_failing;
    int64_t fetched_ns; /* on the steady clock */

    pthread_mutex_t lock; /* what follows is written under both, and read under either */
    struct aws_keys keys;
    int64_t renew_ns; /* on the wall clock, which goes on while the machine sleeps */
    char *origin;
    bool are_fetched;
};

struct aws_credentials *aws_credentials_open(const char *profile, const char *region, const char *ca_file,
                                             struct error *error)
{
    struct aws_chain chain;
    struct aws_credentials *self = NULL;
    if (aws_chain_find(&chain, profile, error)) {
        self = NEW(struct aws_credentials);
        *self = (struct aws_credentials){.owners = 1,
                                         .profile = profile != NULL ? text_copy(profile) : NULL,
                                         .region = text_copy(region),
                                         .ca_file = ca_file != NULL ? text_copy(ca_file) : NULL,
                                         .fetching = PTHREAD_MUTEX_INITIALIZER,
                                         .is_of_profile = chain.is_of_profile,
                                         .lock = PTHREAD_MUTEX_INITIALIZER,
                                         .origin = text_copy(chain.origin)};
        if (chain.roles.count == 0 && chain.keys.access_key != NULL) {
            aws_keys_assign(&self->keys, &chain.keys);
            self->renew_ns = NEVER;
            self->are_fixed = chain.source == AWS_SOURCE_VARIABLES;
        }
    }
    aws_chain_free(&chain);
    return self;
}

struct aws_credentials *aws_credentials_share(struct aws_credentials *self)
{
    self->owners++;
    return self;
}

void aws_credentials_close(struct aws_credentials *self)
{
    if (self == NULL || --self->owners > 0)
        return;
    aws_keys_free(&self->keys);
    free(self->origin);
    free(self->profile);
    free(self->region);
    free(self->ca_file);
    free(self);
}

static bool ask_source(const struct aws_chain *chain, struct aws_sts sts, struct aws_keys *keys,
                       struct error *error)
{
    switch (chain->source) {
    case AWS_SOURCE_PROCESS:
        return aws_run_process(chain, sts.transfer->must_stop, keys, error);
    case AWS_SOURCE_WEB_IDENTITY:
        return aws_assume_role_by_token(sts, chain->roles.items[0], chain->token_file, keys, error);
    case AWS_SOURCE_CONTAINER:
        return aws_ask_container(chain, sts.transfer, keys, error);
    case AWS_SOURCE_INSTANCE:
        return aws_ask_instance(chain, sts.transfer, keys, error);
    case AWS_SOURCE_VARIABLES:
    case AWS_SOURCE_FILE:
        break;
    }
    aws_keys_assign(keys, &chain->keys);
    return true;
}

static bool follow(const struct aws_credentials *self, const struct aws_chain *chain,
                   const atomic_bool *must_stop, struct aws_keys *keys, struct error *error)
{
    struct transfer transfer;
    transfer_init(&transfer, must_stop);
    const char *endpoint = aws_profile_endpoint(chain->profile, "sts", "AWS_ENDPOINT_URL_STS");
    char *usual = aws_default_endpoint("sts", self->region);
    struct aws_sts sts = {&transfer, endpoint != NULL ? endpoint : usual, self->region, self->ca_file};
    bool is_taken = ask_source(chain, sts, keys, error);
    for (size_t index = chain->source == AWS_SOURCE_WEB_IDENTITY; is_taken && index < chain->roles.count;
         index++)
        is_taken = aws_assume_role(sts, chain->roles.items[index], keys, error);
    free(usual);
    transfer_free(&transfer);
    return is_taken;
}

static void adopt(struct aws_credentials *self, const struct aws_chain *chain, const struct aws_keys *keys)
{
    size_t roles = chain->roles.count;
    self->is_of_profile = chain->is_of_profile;
    aws_keys_assign(&self->keys, keys);
    free(self->origin);
    self->origin = roles > 0
                       ? text_format("the role %s, by %s", chain->roles.items[roles - 1].arn, chain->origin)
                       : text_copy(chain->origin);
    self->are_fetched = roles > 0 || chain->keys.access_key == NULL;
}

/* With `fetching` held. The files are read anew, so that their keys can be replaced. */
static bool fetch(struct aws_credentials *self, const atomic_bool *must_stop, struct error *error)
{
    struct aws_chain chain;
    struct aws_keys keys = {0};
    bool had_keys = self->keys.access_key != NULL;
    bool is_found = aws_chain_find(&chain, self->profile, error);
    if (self->is_of_profile && !chain.is_of_profile && (is_found || chain.is_last_resort))
        is_found = error_set(error, ERROR_TRANSIENT, "the profile %s has lost its credentials; put them back",
                             chain.profile.name);
    chain.is_last_resort &= !had_keys;
    bool is_taken = is_found && follow(self, &chain, must_stop, &keys, error);
    if (!is_taken && had_keys)
        error_set(error, ERROR_TRANSIENT, "cannot renew the credentials: %s", error->text);
    self->fetched_ns = clock_steady_ns();
    self->is_failing = !is_taken;
    pthread_mutex_lock(&self->lock);
    if (is_taken)
        adopt(self, &chain, &keys);
    self->renew_ns = aws_keys_renewal_ns(&self->keys, clock_wall_ns(), !is_taken);
    pthread_mutex_unlock(&self->lock);
    aws_keys_free(&keys);
    aws_chain_free(&chain);
    return is_taken;
}

static bool are_valid(const struct aws_credentials *self)
{
    return clock_wall_ns() < self->keys.expires_ns;
}

static bool is_due(const struct aws_credentials *self)
{
    return clock_wall_ns() >= self->renew_ns;
}

/* With `fetching` held. False only if that leaves no keys to use. */
static bool fetch_if_due(struct aws_credentials *self, const atomic_bool *must_stop, struct error *error)
{
    struct error failure;
    bool was_failing = self->is_failing;
    if (!is_due(self) || fetch(self, must_stop, &failure))
        return true;
    if (!are_valid(self))
        return error_set(error, failure.kind, "%s", failure.text);
    char end[TIMESTAMP_TEXT_SIZE];
    if (!was_failing)
        log_warning("the credentials last until %s, and until then this is retried: %s",
                    timestamp_format_iso(self->keys.expires_ns, end), failure.text);
    return true;
}

bool aws_credentials_get(struct aws_credentials *self, const atomic_bool *must_stop, struct aws_keys *keys,
                         struct error *error)
{
    pthread_mutex_lock(&self->lock);
    bool must_fetch = is_due(self);
    bool can_wait = are_valid(self);
    pthread_mutex_unlock(&self->lock);
    if (must_fetch && (can_wait ? pthread_mutex_trylock : pthread_mutex_lock)(&self->fetching) == 0) {
        bool has_keys = fetch_if_due(self, must_stop, error);
        pthread_mutex_unlock(&self->fetching);
        if (!has_keys)
            return false;
    }
    pthread_mutex_lock(&self->lock);
    aws_keys_assign(keys, &self->keys);
    pthread_mutex_unlock(&self->lock);
    return true;
}

enum aws_renewal aws_credentials_renew(struct aws_credentials *self, const atomic_bool *must_stop,
                                       const struct aws_keys *refused, bool are_stale, struct error *error)
{
    if (self->are_fixed)
        return AWS_RENEWAL_IMPOSSIBLE;
    pthread_mutex_lock(&self->fetching);
    bool is_worth_it = are_stale || !self->are_fetched || self->is_failing ||
                       clock_steady_ns() - self->fetched_ns >= DENIAL_INTERVAL_NS;
    bool has_failed = aws_keys_equal(&self->keys, refused) && is_worth_it && !fetch(self, must_stop, error);
    bool is_same = aws_keys_equal(&self->keys, refused);
    pthread_mutex_unlock(&self->fetching);
    return has_failed ? AWS_RENEWAL_FAILED : is_same ? AWS_RENEWAL_SAME : AWS_RENEWAL_NEW;
}

bool aws_credentials_are_fetched(struct aws_credentials *self)
{
    pthread_mutex_lock(&self->lock);
    bool are_fetched = self->are_fetched;
    pthread_mutex_unlock(&self->lock);
    return are_fetched;
}

char *aws_credentials_origin(struct aws_credentials *self)
{
    pthread_mutex_lock(&self->lock);
    char *origin = text_copy(self->origin);
    pthread_mutex_unlock(&self->lock);
    return origin;
}
