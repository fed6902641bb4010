/* One set of AWS credentials, and the forms in which they are handed out. No error quotes a secret. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

/* All zeros is no keys. */
struct aws_keys {
    char *access_key;
    char *secret_key;
    char *session_token; /* may be NULL */
    int64_t expires_ns;  /* on the wall clock, or NEVER */
};

/* Any of them may be NULL. */
struct aws_key_texts {
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    const char *expiration;
};

/* Each replaces the keys only if it succeeds. `origin` is for errors, as in "the credentials from ORIGIN". */
bool aws_keys_take(struct aws_keys *keys, struct aws_key_texts texts, const char *origin,
                   struct error *error);
bool aws_keys_from_process(struct aws_keys *keys, struct slice json, const char *origin, struct error *error);
/* As a container's or an instance's service gives them. */
bool aws_keys_from_metadata(struct aws_keys *keys, struct slice json, const char *origin,
                            struct error *error);
bool aws_keys_from_sts(struct aws_keys *keys, struct slice xml, const char *origin, struct error *error);

void aws_keys_assign(struct aws_keys *keys, const struct aws_keys *other);
bool aws_keys_equal(const struct aws_keys *a, const struct aws_keys *b);
void aws_keys_free(struct aws_keys *keys);

/* When to renew keys that were got, or could not be replaced, at `now_ns`. */
int64_t aws_keys_renewal_ns(const struct aws_keys *keys, int64_t now_ns, bool has_failed);

/* A token from a file, without the spaces and line ends around it, or NULL. Free it. */
char *aws_token_read(const char *path, struct error *error);
/* Whether a secret can go into a header. NULL can. */
bool is_one_word(const char *text);
