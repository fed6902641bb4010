#include "drivers/client/s3/s3.h"

#include <inttypes.h>
#include <stdio.h>

#include "drivers/client/transfer.h"
#include "drivers/client/xml.h"

static struct slice last_body(const struct s3_client *self)
{
    return buffer_slice(&s3_last_answer(self)->body);
}

static bool was_refused_as(const struct s3_client *self, const char *code)
{
    return strcmp(s3_last_answer(self)->code, code) == 0;
}

static bool is_missing(const struct s3_client *self)
{
    return s3_last_answer(self)->status == 404 && !was_refused_as(self, "NoSuchBucket");
}

/* For a refusal that is the answer. */
static bool forgive(bool is_expected, struct error *error)
{
    if (is_expected)
        error_set(error, ERROR_NONE, "%s", "");
    return is_expected;
}

static bool refuse_answer(const struct s3_client *self, const char *lacking, struct error *error)
{
    const struct s3_settings *settings = s3_client_settings(self);
    return error_set(error, ERROR_TRANSIENT, "%s answers for %s without %s; check that it is an S3 endpoint",
                     settings->endpoint, settings->name, lacking);
}

static void append_key(struct buffer *query, const struct s3_client *self, const char *name, const char *path)
{
    buffer_append_text(query, name);
    url_append_escaped(query, s3_client_settings(self)->prefix, false);
    url_append_escaped(query, path, false);
}

/* NULL if the key is not under the prefix. */
static const char *path_of(const struct s3_client *self, const char *key)
{
    const char *prefix = s3_client_settings(self)->prefix;
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

static bool turn_page(const struct s3_client *self, char **page, struct error *error)
{
    char *truncated = xml_find(last_body(self), "IsTruncated");
    bool has_more = truncated != NULL && strcmp(truncated, "true") == 0;
    char *next = has_more ? xml_find(last_body(self), "NextContinuationToken") : NULL;
    bool goes_on = next != NULL && *next != '\0' && (*page == NULL || strcmp(next, *page) != 0);
    free(truncated);
    free(*page);
    *page = next;
    return !has_more || goes_on || refuse_answer(self, "a token for the listing's next page", error);
}

static bool list_page(struct s3_client *self, const char *start, const char *after, bool is_folder,
                      char **page, struct text_list *paths, struct error *error)
{
    struct buffer query = {0};
    struct text_list keys = {0};
    struct text_list marks = {0};
    /* libcurl signs the parameters in the order given, which must be sorted. */
    if (*page != NULL) {
        buffer_append_text(&query, "continuation-token=");
        url_append_escaped(&query, *page, false);
        buffer_append_byte(&query, '&');
    }
    if (is_folder)
        buffer_append_text(&query, "delimiter=%2F&");
    append_key(&query, self, "list-type=2&prefix=", start);
    if (*after != '\0')
        append_key(&query, self, "&start-after=", after);
    bool listed =
        s3_perform(self, (struct s3_request){.method = "GET", .action = "list", .query = buffer_text(&query)},
                   error) &&
        ((xml_find_all(last_body(self), "Key", &keys) &&
          (!is_folder || xml_find_all(last_body(self), "Prefix", &keys)) &&
          xml_find_all(last_body(self), "ListBucketResult", &marks) && marks.count > 0) ||
         refuse_answer(self, "a listing", error)) &&
        turn_page(self, page, error);
    VECTOR_EACH (key, keys) {
        const char *path = path_of(self, *key);
        if (path != NULL && strcmp(path, after) > 0 && strncmp(path, start, strlen(start)) == 0 &&
            (!is_folder || strcmp(path, start) != 0))
            text_list_add(paths, path);
    }
    text_list_free(&keys);
    text_list_free(&marks);
    buffer_free(&query);
    return listed;
}

bool s3_list(struct s3_client *self, const char *start, const char *after, char **page,
             struct text_list *paths, struct error *error)
{
    return list_page(self, start, after, false, page, paths, error);
}

bool s3_list_folder(struct s3_client *self, const char *start, struct text_list *paths, struct error *error)
{
    char *page = NULL;
    bool listed = true;
    do
        listed = list_page(self, start, "", true, &page, paths, error);
    while (listed && page != NULL);
    free(page);
    text_list_drop_repeats(paths);
    return listed;
}

bool s3_read(struct s3_client *self, const char *path, uint64_t offset, size_t length, struct buffer *bytes,
             bool *exists, struct error *error)
{
    char range[64];
    snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + length - 1);
    struct s3_request request = {
        .method = "GET", .action = "read", .path = path, .header = length > 0 ? range : NULL, .into = bytes};
    size_t start = bytes->length;
    *exists = s3_perform(self, request, error);
    long status = s3_last_answer(self)->status;
    if (!*exists)
        return forgive(is_missing(self) || status == 416, error);
    bool is_range = status == 206 || (offset == 0 && bytes->length - start <= length);
    return length == 0 || is_range || refuse_answer(self, "the range that was asked for", error);
}

bool s3_size(struct s3_client *self, const char *path, int64_t *bytes, struct error *error)
{
    *bytes = -1;
    if (!s3_perform(self, (struct s3_request){.method = "HEAD", .action = "read", .path = path}, error))
        return forgive(is_missing(self), error);
    *bytes = s3_last_answer(self)->length;
    return *bytes >= 0 || refuse_answer(self, "an object's size", error);
}

bool s3_delete(struct s3_client *self, const char *path, struct error *error)
{
    return s3_perform(self, (struct s3_request){.method = "DELETE", .action = "remove", .path = path},
                      error) ||
           forgive(is_missing(self), error);
}

bool s3_get(struct s3_client *self, const char *path, struct buffer *contents, struct error *error)
{
    contents->length = 0;
    if (!s3_perform(self, (struct s3_request){.method = "GET", .action = "read", .path = path}, error))
        return is_missing(self);
    buffer_assign(contents, last_body(self));
    return true;
}

bool s3_hash(struct s3_client *self, const char *path, struct hasher *hasher, bool *exists,
             struct error *error)
{
    *exists = s3_perform(
        self, (struct s3_request){.method = "GET", .action = "read back", .path = path, .hasher = hasher},
        error);
    return *exists || is_missing(self);
}

static bool vouches_for(const struct s3_client *self, const char *etag, const uint8_t digest[MD5_SIZE])
{
    char hex[2 * MD5_SIZE + 1];
    for (size_t index = 0; index < MD5_SIZE; index++)
        snprintf(hex + 2 * index, 3, "%02x", digest[index]);
    return s3_last_answer(self)->etag_is_opaque || strcasestr(etag, hex) != NULL;
}

bool s3_put(struct s3_client *self, const char *path, struct slice bytes, bool *is_verified,
            struct error *error)
{
    const struct s3_answer *answer = s3_last_answer(self);
    bool is_put = s3_perform(
        self, (struct s3_request){.method = "PUT", .action = "write", .path = path, .body = bytes}, error);
    *is_verified = is_put && vouches_for(self, answer->etag, answer->sent_md5);
    return is_put;
}

bool s3_put_new(struct s3_client *self, const char *path, struct slice bytes, struct error *error)
{
    struct s3_request request = {
        .method = "PUT", .action = "write", .path = path, .header = "If-None-Match: *", .body = bytes};
    if (s3_perform(self, request, error) || forgive(s3_last_answer(self)->status == 412, error))
        return true;
    request.header = NULL;
    return s3_last_answer(self)->is_not_implemented && s3_perform(self, request, error);
}

static bool take_etag(const struct s3_client *self, char **etag, struct error *error)
{
    if (s3_last_answer(self)->etag[0] == '\0')
        return refuse_answer(self, "an object's ETag", error);
    free(*etag);
    *etag = text_copy(s3_last_answer(self)->etag);
    return true;
}

bool s3_get_version(struct s3_client *self, const char *path, struct buffer *contents, char **etag,
                    struct error *error)
{
    struct s3_request request = {
        .method = contents != NULL ? "GET" : "HEAD", .action = "read", .path = path, .into = contents};
    return s3_perform(self, request, error) ? take_etag(self, etag, error) : forgive(is_missing(self), error);
}

bool s3_swap(struct s3_client *self, const char *path, struct slice bytes, char **etag, bool *is_refused,
             struct error *error)
{
    char *condition = *etag != NULL ? text_format("If-Match: %s", *etag) : text_copy("If-None-Match: *");
    bool is_put =
        s3_perform(self,
                   (struct s3_request){
                       .method = "PUT", .action = "write", .path = path, .header = condition, .body = bytes},
                   error);
    free(condition);
    *is_refused = !is_put && (s3_last_answer(self)->status == 412 || (*etag != NULL && is_missing(self)));
    return is_put ? take_etag(self, etag, error) : forgive(*is_refused, error);
}

void s3_upload_forget(struct s3_upload *upload)
{
    free(upload->id);
    upload->id = NULL;
    text_list_free(&upload->etags);
    buffer_free(&upload->digests);
}

bool s3_upload_begin(struct s3_client *self, struct s3_upload *upload, struct error *error)
{
    struct s3_request request = {
        .method = "POST", .action = "write", .path = upload->path, .query = "uploads="};
    return s3_perform(self, request, error) &&
           ((upload->id = xml_find(last_body(self), "UploadId")) != NULL ||
            refuse_answer(self, "an upload's id", error));
}

/* `part` is 0 for the whole upload. */
static bool perform_on_upload(struct s3_client *self, struct s3_request request, const char *id, size_t part,
                              struct error *error)
{
    struct buffer query = {0};
    if (part > 0)
        buffer_printf(&query, "partNumber=%zu&", part);
    buffer_append_text(&query, "uploadId=");
    url_append_escaped(&query, id, false);
    request.query = buffer_text(&query);
    bool done = s3_perform(self, request, error);
    buffer_free(&query);
    return done;
}

static bool continue_upload(struct s3_client *self, struct s3_upload *upload, struct slice body, size_t part,
                            struct error *error)
{
    struct s3_request request = {
        .method = part > 0 ? "PUT" : "POST", .action = "write", .path = upload->path, .body = body};
    bool done = perform_on_upload(self, request, upload->id, part, error);
    if (was_refused_as(self, "NoSuchUpload") || was_refused_as(self, "InvalidPart"))
        s3_upload_forget(upload);
    return done;
}

bool s3_upload_add(struct s3_client *self, struct s3_upload *upload, struct slice part, struct error *error)
{
    const struct s3_answer *answer = s3_last_answer(self);
    if (!continue_upload(self, upload, part, upload->etags.count + 1, error))
        return false;
    if (answer->etag[0] == '\0' || strpbrk(answer->etag, "<&") != NULL)
        return refuse_answer(self, "a part's ETag", error);
    text_list_add(&upload->etags, answer->etag);
    buffer_append(&upload->digests, answer->sent_md5, MD5_SIZE);
    return true;
}

bool s3_upload_complete(struct s3_client *self, struct s3_upload *upload, bool *is_verified,
                        struct error *error)
{
    struct buffer parts = {0};
    buffer_append_text(&parts, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t index = 0; index < upload->etags.count; index++)
        buffer_printf(&parts, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", index + 1,
                      upload->etags.items[index]);
    buffer_append_text(&parts, "</CompleteMultipartUpload>");
    uint8_t digest[MD5_SIZE];
    char *etag = NULL;
    bool completed = s3_md5(buffer_slice(&upload->digests), digest, error) &&
                     continue_upload(self, upload, buffer_slice(&parts), 0, error) &&
                     ((etag = xml_find(last_body(self), "ETag")) != NULL ||
                      refuse_answer(self, "the object's ETag", error));
    *is_verified = etag != NULL && vouches_for(self, etag, digest);
    if (completed)
        s3_upload_forget(upload);
    free(etag);
    buffer_free(&parts);
    return completed;
}

bool s3_abort_uploads_if(struct s3_client *self, const char *start, bool (*is_dead)(void *, const char *rest),
                         void *context, struct error *error)
{
    struct buffer query = {0};
    struct text_list ids = {0};
    struct text_list keys = {0};
    append_key(&query, self, "prefix=", start);
    buffer_append_text(&query, "&uploads=");
    bool done = s3_perform(
        self,
        (struct s3_request){.method = "GET", .action = "list the uploads of", .query = buffer_text(&query)},
        error);
    if (done) {
        xml_find_all(last_body(self), "UploadId", &ids);
        xml_find_all(last_body(self), "Key", &keys);
    }
    for (size_t index = 0; done && index < LESSER(ids.count, keys.count); index++) {
        const char *path = path_of(self, keys.items[index]);
        struct s3_request request = {.method = "DELETE", .action = "abort an upload of", .path = path};
        if (path != NULL && strncmp(path, start, strlen(start)) == 0 &&
            is_dead(context, path + strlen(start)))
            done = perform_on_upload(self, request, ids.items[index], 0, error) || is_missing(self);
    }
    text_list_free(&ids);
    text_list_free(&keys);
    buffer_free(&query);
    return done;
}

static bool is_nothing(void *context, const char *rest)
{
    (void)context;
    return *rest == '\0';
}

bool s3_abort_uploads(struct s3_client *self, const char *path, struct error *error)
{
    return s3_abort_uploads_if(self, path, is_nothing, NULL, error);
}
