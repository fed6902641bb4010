#include "control/iceberg/names.h"

#include <inttypes.h>

#include "frontier/base/percent.h"
#include "frontier/base/utf8.h"

/* Two of them and a file's name must fit in the 274 bytes that an S3 key has after the longest prefix. */
#define FOLDER_NAME_MAX 96
#define HASH_DIGITS 16
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789"
#define HEX_DIGITS "0123456789abcdef"

/* How many bytes stay as they are. */
static size_t plain_length(const char *name, const char *at, const char *end)
{
    if ((uint8_t)*at >= 0x80)
        return utf8_sequence_length((const uint8_t *)at, (const uint8_t *)end);
    bool is_inside = at > name && at + 1 < end;
    return strchr(LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-", *at) != NULL ||
           (is_inside && (*at == '.' || *at == ' '));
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

static const char *const suffixes[] = {
    [ICEBERG_DATA] = ".parquet",
    [ICEBERG_POSITION_DELETES] = "-deletes.parquet",
    [ICEBERG_DELETION_VECTOR] = "-deletes.puffin",
    [ICEBERG_MANIFEST] = "-manifest.avro",
    [ICEBERG_MANIFEST_LIST] = "-list.avro",
};

char *iceberg_file_path(enum iceberg_file_kind kind, struct iceberg_file_name name)
{
    return text_format("%s/%012" PRIx64 "-%016" PRIx64 "-%016" PRIx64 "%s",
                       kind < ICEBERG_MANIFEST ? DATA_FOLDER : METADATA_FOLDER,
                       (uint64_t)name.sequence_number, name.tag, name.unique, suffixes[kind]);
}

static bool take_hex(const char **at, size_t digits, uint64_t *value)
{
    if (strspn(*at, HEX_DIGITS) != digits)
        return false;
    *value = strtoull(*at, NULL, 16);
    *at += digits;
    return true;
}

bool iceberg_file_name_parse(const char *path, struct iceberg_file_name *name)
{
    const char *slash = strrchr(path, '/');
    const char *at = slash != NULL ? slash + 1 : path;
    uint64_t sequence_number = 0;
    if (!take_hex(&at, 12, &sequence_number) || *at++ != '-' || !take_hex(&at, HASH_DIGITS, &name->tag) ||
        *at++ != '-' || !take_hex(&at, HASH_DIGITS, &name->unique))
        return false;
    name->sequence_number = (int64_t)sequence_number;
    for (size_t kind = 0; kind < COUNT_OF(suffixes); kind++)
        if (strcmp(at, suffixes[kind]) == 0)
            return true;
    return false;
}
