#include "drivers/client/s3/s3_refusal.h"

#include "drivers/client/transfer.h"
#include "drivers/client/xml.h"

static bool is_among(const char *code, const char *codes)
{
    char *word = text_format(" %s ", code);
    bool found = strstr(codes, word) != NULL;
    free(word);
    return found;
}

static bool is_passing(const struct s3_answer *answer)
{
    long status = answer->status;
    return !answer->is_not_implemented &&
           (status >= 500 || status < 300 || status == 408 || status == 409 || status == 429 ||
            strstr(answer->code, "Throttl") != NULL ||
            is_among(answer->code,
                     " RequestTimeout SlowDown BadDigest IncompleteBody NoSuchUpload InvalidPart "
                     "RequestTimeTooSkewed "));
}

static bool is_elsewhere(struct s3_refusal self)
{
    return *self.answer->region != '\0' && strcmp(self.answer->region, self.settings->region) != 0;
}

enum s3_blame s3_refusal_blame(struct s3_refusal self)
{
    const struct s3_answer *answer = self.answer;
    if (is_passing(answer) || answer->is_not_implemented)
        return S3_BLAME_OTHER;
    /* The answer to a HEAD has no body, so of an expired token it has only the status. */
    if (is_among(answer->code, " ExpiredToken TokenRefreshRequired ") ||
        (answer->status == 400 && answer->body.length == 0 && self.session_token != NULL &&
         !is_elsewhere(self)))
        return S3_BLAME_EXPIRED_KEYS;
    if (is_among(answer->code, " InvalidAccessKeyId SignatureDoesNotMatch InvalidToken InvalidTokenId "))
        return S3_BLAME_UNKNOWN_KEYS;
    return answer->status == 400 || answer->status == 401 || answer->status == 403 ? S3_BLAME_PERMISSION
                                                                                   : S3_BLAME_OTHER;
}

static const char *remedy_for(struct s3_refusal self, bool will_retry)
{
    const struct s3_answer *answer = self.answer;
    const char *encryption = self.settings->encryption.method;
    enum s3_blame blame = s3_refusal_blame(self);
    if (blame == S3_BLAME_EXPIRED_KEYS)
        return "renew the credentials";
    if (blame == S3_BLAME_UNKNOWN_KEYS)
        return "check the credentials";
    if (is_among(answer->code, " RequestTimeTooSkewed "))
        return "set this machine's clock";
    if (will_retry)
        return "check the server if this goes on";
    if (is_among(answer->code, " NoSuchBucket "))
        return "make the bucket, or check its name and the endpoint";
    if (strncmp(answer->code, "KMS.", strlen("KMS.")) == 0)
        return "check sse_kms_key_id, and that the key is enabled and in the bucket's region";
    if (answer->is_not_implemented)
        return encryption != NULL ? "check that the server has this kind of sse"
                                  : "use a server that has this";
    if (answer->status != 403)
        return "check the endpoint, the region and the addressing";
    if (self.is_of_delete)
        return "give these credentials s3:DeleteObject under the prefix";
    return encryption != NULL && strstr(encryption, "kms") != NULL
               ? "let these credentials list the bucket, and get, put and abort under the prefix, and use "
                 "the "
                 "KMS key"
               : "let these credentials list the bucket, and get, put and abort under the prefix";
}

void s3_refusal_explain(struct s3_refusal self, bool keys_may_mend, struct error *error)
{
    const struct s3_answer *answer = self.answer;
    bool will_retry = keys_may_mend || is_passing(answer);
    /* A server's words may repeat the request, and may hold anything. */
    char *message = xml_find(buffer_slice(&answer->body), "Message");
    char *words = transfer_quote(message, self.session_token);
    char *remedy = is_elsewhere(self) && !will_retry
                       ? text_format("give the sink ?region=%.40s", answer->region)
                       : text_copy(remedy_for(self, will_retry));
    error_set(error, will_retry ? ERROR_TRANSIENT : ERROR_FATAL, "%s answers %ld%s%s%s; %s",
              self.settings->endpoint, answer->status, answer->code[0] != '\0' ? " " : "", answer->code,
              words, remedy);
    free(remedy);
    free(words);
    free(message);
}
