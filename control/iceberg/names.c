#include "control/iceberg/names.h"

#include <inttypes.h>
#include <stdio.h>

#include "frontier/base/percent.h"
#include "frontier/base/utf8.h"

/* Two of them and a file's name must fit in the 274 bytes that an S3 key has after the longest prefix. */
#define FOLDER_NAME_MAX 88
#define HASH_DIGITS 16
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789"

/* How many bytes stay as they are. No folder ends in .json, as the sink has such a file beside them. */
static size_t plain_length(const char *name, const char *at, const char *end)
{
    if ((uint8_t)*at >= 0x80)
        return utf8_sequence_length((const uint8_t *)at, (const uint8_t *)end);
    bool is_inside = at > name && at + 1 < end;
    return strchr(LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-", *at) != NULL ||
           (is_inside && (*at == '.' || *at == ' ') && strcmp(at, ".json") != 0);
}

char *iceberg_folder_name(const char *name)
{
    const char *end = name + strlen(name);
    struct buffer folder = {0};
    size_t cut = 0;
    for (const char *at = name; at < end;) {
        size_t length = plain_length(name, at, end);
        if (length > 0)
            buffer_append(&folder, at, length);
        else
            buffer_printf(&folder, "~%02X", (uint8_t)*at);
        at += GREATER(length, 1);
        cut = folder.length <= FOLDER_NAME_MAX - strlen("~~") - HASH_DIGITS ? folder.length : cut;
    }
    if (folder.length > FOLDER_NAME_MAX || folder.length == 0) {
        folder.length = cut;
        buffer_printf(&folder, "~~%016" PRIx64, bytes_hash(name, strlen(name), 0));
    }
    return buffer_text(&folder);
}

char *iceberg_folder_name_decode(const char *folder)
{
    char *escaped = text_copy(folder);
    for (char *at = escaped; (at = strchr(at, '~')) != NULL;)
        *at = '%';
    struct buffer name = {0};
    char *again = percent_decode(escaped, &name) ? iceberg_folder_name(buffer_text(&name)) : NULL;
    if (again == NULL || strcmp(again, folder) != 0)
        buffer_free(&name);
    free(again);
    free(escaped);
    return (char *)name.data;
}

char *iceberg_plain_name(const char *name)
{
    size_t length = strlen(name);
    if (length > 0 && length <= FOLDER_NAME_MAX && strspn(name, LOWER_CASE "_") == length && name[0] != '_' &&
        name[length - 1] != '_')
        return text_copy(name);
    struct buffer plain = {0};
    for (const char *at = name; *at != '\0' && plain.length < FOLDER_NAME_MAX / 2; at++) {
        uint8_t lower = (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
        if (strchr(LOWER_CASE, lower) != NULL)
            buffer_append_byte(&plain, lower);
        else if (plain.length > 0 && plain.data[plain.length - 1] != '_')
            buffer_append_byte(&plain, '_');
    }
    bool needs_break = plain.length > 0 && plain.data[plain.length - 1] != '_';
    buffer_printf(&plain, "%s%016" PRIx64, needs_break ? "_" : "", bytes_hash(name, length, 0));
    return buffer_text(&plain);
}

char *iceberg_uuid(uint64_t high, uint64_t low, char text[UUID_TEXT_SIZE])
{
    snprintf(text, UUID_TEXT_SIZE, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
             high >> 32, high >> 16 & 0xffff, high & 0xffff, low >> 48, low & UINT64_C(0xffffffffffff));
    return text;
}

/* These are the forms of Iceberg's own library, and the only ones that a table bucket of SeaweedFS takes. */
char *iceberg_file_path(enum iceberg_file_kind kind, struct iceberg_file_name name)
{
    static const char *const suffixes[] = {[ICEBERG_DATA] = ".parquet",
                                           [ICEBERG_POSITION_DELETES] = "-deletes.parquet",
                                           [ICEBERG_DELETION_VECTOR] = "-deletes.puffin"};
    char uuid[UUID_TEXT_SIZE];
    iceberg_uuid(name.tag, name.unique, uuid);
    if (kind == ICEBERG_MANIFEST)
        return text_format(METADATA_FOLDER "/%s-m%" PRId64 ".avro", uuid, name.sequence_number);
    if (kind == ICEBERG_MANIFEST_LIST)
        return text_format(METADATA_FOLDER "/snap-%" PRIu64 "-%" PRId64 "-%s.avro", name.unique,
                           name.sequence_number, uuid);
    return text_format(DATA_FOLDER "/%010" PRId64 "-%s%s", name.sequence_number, uuid, suffixes[kind]);
}

static const char *after_dash(const char *text)
{
    const char *dash = strchrnul(text, '-');
    return dash + (*dash != '\0');
}

/* It takes numbers from where the kind has them, and sees whether they give this name. */
static bool parse_as(enum iceberg_file_kind kind, const char *text, struct iceberg_file_name *name)
{
    const char *number = kind == ICEBERG_MANIFEST_LIST ? after_dash(after_dash(text)) : text;
    const char *at = kind == ICEBERG_MANIFEST ? text : after_dash(number);
    uint64_t parts[5];
    for (size_t index = 0; index < COUNT_OF(parts); index++, at = after_dash(at))
        parts[index] = strtoull(at, NULL, 16);
    *name = (struct iceberg_file_name){
        parts[0] << 32 | parts[1] << 16 | parts[2],
        strtoll(kind == ICEBERG_MANIFEST ? at + (*at == 'm') : number, NULL, 10), parts[3] << 48 | parts[4]};
    char *path = iceberg_file_path(kind, *name);
    bool is_same = strcmp(strchr(path, '/') + 1, text) == 0;
    free(path);
    return is_same;
}

bool iceberg_file_name_parse(const char *path, struct iceberg_file_name *name)
{
    const char *slash = strrchr(path, '/');
    for (int kind = ICEBERG_MANIFEST_LIST; kind >= ICEBERG_DATA; kind--)
        if (parse_as(kind, slash != NULL ? slash + 1 : path, name))
            return true;
    return false;
}
