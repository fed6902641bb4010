#include "tools/host/bucket_check.h"

#include "control/sinks/sinks.h"
#include "drivers/client/aws/credentials.h"
#include "drivers/client/s3/s3.h"

static bool list(const struct s3_settings *settings, struct error *error)
{
    struct s3_client *client = s3_client_create(settings, NULL);
    struct text_list paths = {0};
    char *page = NULL;
    bool is_listed = s3_list(client, "", "", &page, &paths, error);
    free(page);
    text_list_free(&paths);
    s3_client_destroy(client);
    return is_listed;
}

static void try_bucket(const struct s3_settings *settings, struct findings *findings)
{
    struct error error;
    struct aws_keys keys = {0};
    if (!aws_credentials_get(settings->credentials, NULL, &keys, &error)) {
        findings_add(findings, VERDICT_FAILURE, "bucket", "%s", error.text);
        return;
    }
    char *origin = aws_credentials_origin(settings->credentials);
    findings_add(findings, VERDICT_OK, "bucket", "the credentials come from %s", origin);
    if (list(settings, &error))
        findings_add(findings, VERDICT_OK, "bucket", "%s can be listed", settings->name);
    else
        findings_add(findings, VERDICT_FAILURE, "bucket", "%s", error.text);
    free(origin);
    aws_keys_free(&keys);
}

bool check_bucket(const char *sink, struct findings *findings, struct error *error)
{
    struct remote_uri uri = {0};
    struct s3_settings settings = {0};
    struct error failure = {0};
    if (sink_parse_uri(sink_kind_of(sink), sink, &uri, &failure) &&
        s3_settings_read(&settings, &uri, &failure))
        try_bucket(&settings, findings);
    else if (failure.kind == ERROR_USAGE)
        *error = failure;
    else
        findings_add(findings, VERDICT_FAILURE, "bucket", "%s", failure.text);
    s3_settings_free(&settings);
    remote_uri_free(&uri);
    return failure.kind != ERROR_USAGE;
}
