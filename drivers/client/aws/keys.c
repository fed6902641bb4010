#include "drivers/client/aws/keys.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>

#include "drivers/client/xml.h"
#include "drivers/disk/posix.h"
#include "frontier/base/timestamp.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define RENEWAL_LEAD_NS (900 * SECOND)
#define RETRY_NS (30 * SECOND)

bool is_one_word(const char *text)
{
    while (text != NULL && *text > ' ' && *text < 0x7f)
        text++;
    return text == NULL || *text == '\0';
}

static bool is_set(const char *text)
{
    return text != NULL && *text != '\0';
}

static char *copy_if_set(const char *text)
{
    return is_set(text) ? text_copy(text) : NULL;
}

bool aws_keys_take(struct aws_keys *keys, struct aws_key_texts texts, const char *origin, struct error *error)
{
    struct timestamp expiry = {.wall = NEVER};
    if (!is_set(texts.access_key) || !is_set(texts.secret_key))
        return error_set(error, ERROR_FATAL, "the credentials from %s lack the %s; give both keys", origin,
                         is_set(texts.access_key) ? "secret access key" : "access key's id");
    if (!is_one_word(texts.access_key) || !is_one_word(texts.secret_key) || !is_one_word(texts.session_token))
        return error_set(
            error, ERROR_FATAL,
            "a credential in %s has a space, a line end or a character outside ASCII; copy it again", origin);
    if (*texts.access_key == '"' || *texts.access_key == '\'')
        return error_set(error, ERROR_FATAL, "the credentials from %s are in quotes; take those away",
                         origin);
    if (is_set(texts.expiration) &&
        (strchr(texts.expiration, '-') == NULL || !timestamp_parse(texts.expiration, &expiry)))
        return error_set(error, ERROR_FATAL,
                         "the credentials from %s have an Expiration that is no time; it is written like "
                         "2030-01-31T12:00:00Z",
                         origin);
    aws_keys_free(keys);
    *keys = (struct aws_keys){text_copy(texts.access_key), text_copy(texts.secret_key),
                              copy_if_set(texts.session_token), expiry.wall};
    return true;
}

static struct slice trimmed(struct slice text)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (text.length >= mark && memcmp(text.data, BYTE_ORDER_MARK, mark) == 0)
        text = slice_after(text, mark);
    while (text.length > 0 && isspace(text.data[0]))
        text = slice_after(text, 1);
    while (text.length > 0 && isspace(text.data[text.length - 1]))
        text.length--;
    return text;
}

static json_t *parse(struct slice json)
{
    json = trimmed(json);
    return json_loadb((const char *)json.data, json.length, 0, NULL);
}

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static bool take_members(struct aws_keys *keys, const json_t *object, const char *token_name,
                         const char *origin, struct error *error)
{
    struct aws_key_texts texts = {member(object, "AccessKeyId"), member(object, "SecretAccessKey"),
                                  member(object, token_name), member(object, "Expiration")};
    /* A number must not be taken for keys that last for ever. */
    if (json_is_number(json_object_get(object, "Expiration")))
        texts.expiration = "a number";
    return aws_keys_take(keys, texts, origin, error);
}

bool aws_keys_from_process(struct aws_keys *keys, struct slice json, const char *origin, struct error *error)
{
    json_t *object = parse(json);
    bool is_taken =
        json_number_value(json_object_get(object, "Version")) == 1
            ? take_members(keys, object, "SessionToken", origin, error)
            : error_set(error, ERROR_FATAL,
                        "%s does not print a JSON object with \"Version\": 1; let it print that and no more",
                        origin);
    json_decref(object);
    return is_taken;
}

bool aws_keys_from_metadata(struct aws_keys *keys, struct slice json, const char *origin, struct error *error)
{
    json_t *object = parse(json);
    const char *code = member(object, "Code");
    bool is_taken = false;
    if (!json_is_object(object))
        error_set(error, ERROR_FATAL, "%s answers without JSON; check its address", origin);
    else if (code != NULL && strcmp(code, "Success") != 0)
        error_set(error, ERROR_FATAL, "%s answers %.64s; check the role and whom it trusts", origin,
                  is_one_word(code) ? code : "with an error");
    else
        is_taken = take_members(keys, object, "Token", origin, error);
    json_decref(object);
    return is_taken;
}

bool aws_keys_from_sts(struct aws_keys *keys, struct slice xml, const char *origin, struct error *error)
{
    char *texts[] = {xml_find(xml, "AccessKeyId"), xml_find(xml, "SecretAccessKey"),
                     xml_find(xml, "SessionToken"), xml_find(xml, "Expiration")};
    bool is_taken = texts[2] != NULL && texts[3] != NULL
                        ? aws_keys_take(keys, (struct aws_key_texts){texts[0], texts[1], texts[2], texts[3]},
                                        origin, error)
                        : error_set(error, ERROR_TRANSIENT,
                                    "%s answers without credentials; check that it is STS", origin);
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    return is_taken;
}

void aws_keys_assign(struct aws_keys *keys, const struct aws_keys *other)
{
    aws_keys_free(keys);
    *keys = (struct aws_keys){copy_if_set(other->access_key), copy_if_set(other->secret_key),
                              copy_if_set(other->session_token), other->expires_ns};
}

static bool is_same(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool aws_keys_equal(const struct aws_keys *a, const struct aws_keys *b)
{
    return is_same(a->access_key, b->access_key) && is_same(a->secret_key, b->secret_key) &&
           is_same(a->session_token, b->session_token);
}

void aws_keys_free(struct aws_keys *keys)
{
    free(keys->access_key);
    free(keys->secret_key);
    free(keys->session_token);
    *keys = (struct aws_keys){0};
}

/* A service may hand out the same keys until shortly before their end, so each wait is half of what is left.
 * Keys that look expired when they come are the server's to judge, as this machine's clock may be ahead. */
int64_t aws_keys_renewal_ns(const struct aws_keys *keys, int64_t now_ns, bool has_failed)
{
    if (keys->expires_ns == NEVER)
        return NEVER;
    int64_t left_ns = keys->expires_ns - now_ns;
    if (left_ns <= 0)
        return has_failed ? now_ns : now_ns + RETRY_NS;
    return now_ns +
           (has_failed ? LESSER(left_ns / 2, RETRY_NS) : GREATER(left_ns / 2, left_ns - RENEWAL_LEAD_NS));
}

char *aws_token_read(const char *path, struct error *error)
{
    struct buffer file = {0};
    int result = posix_read_file(NULL, path, &file);
    buffer_text(&file);
    struct slice text = trimmed(buffer_slice(&file));
    char *token = text_format("%.*s", (int)text.length, (const char *)text.data);
    bool is_one_line = *token != '\0' && strlen(token) == text.length && strpbrk(token, "\r\n") == NULL;
    buffer_free(&file);
    if (result == 0 && is_one_line)
        return token;
    free(token);
    /* The agent that writes it may start later than this program. */
    if (result < 0)
        error_set(error, result == -ENOENT ? ERROR_TRANSIENT : ERROR_FATAL,
                  "cannot read the token in %s: %s; check the path and its permissions", path,
                  strerror(-result));
    else
        error_set(error, text.length == 0 ? ERROR_TRANSIENT : ERROR_FATAL,
                  "%s is empty, or is not one line of text; put only the token in it", path);
    return NULL;
}
