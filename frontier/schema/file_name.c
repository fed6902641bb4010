#include "frontier/schema/file_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define TIME_DIGITS 33
#define HASH_DIGITS 16
#define FILE_NAME_MAX 255
#define FIELDS_BEFORE_TOPIC 5
#define NODE_DIGITS_MAX 4
#define RESOLVED_SUFFIX ".RESOLVED"

const char file_name_wrong_form[] =
    "not a name that a feed gives: neither TS.RESOLVED nor TS-SESSION-1-1-FILEID-TOPIC-SCHEMA";

uint64_t topic_id_of(const char *topic)
{
    return bytes_hash(topic, strlen(topic), 0);
}

static void begin_path(struct buffer *path, enum partition_format format, struct timestamp time)
{
    char digits[TIMESTAMP_TEXT_SIZE];
    timestamp_format_name(time, digits);
    if (format != PARTITION_FLAT)
        buffer_printf(path, "%.4s-%.2s-%.2s/", digits, digits + 4, digits + 6);
    if (format == PARTITION_HOURLY)
        buffer_printf(path, "%.2s/", digits + 8);
    buffer_append_text(path, digits);
}

/* The cut falls between characters, and between escapes. */
static void append_topic(struct buffer *path, struct slice whole, size_t room)
{
    const char *topic = (const char *)whole.data;
    size_t length = whole.length;
    if (length <= room) {
        buffer_append(path, topic, length);
        return;
    }
    size_t kept = room - strlen("~") - HASH_DIGITS;
    while (kept > 2 &&
           (((uint8_t)topic[kept] & 0xc0) == 0x80 || topic[kept - 1] == '%' || topic[kept - 2] == '%'))
        kept--;
    buffer_printf(path, "%.*s~%016" PRIx64, (int)kept, topic, bytes_hash(topic, length, 0));
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

char *file_name_write(const struct file_name *name, enum partition_format folders)
{
    struct buffer path = {0};
    begin_path(&path, folders, name->time);
    if (name->is_resolved) {
        buffer_append_text(&path, RESOLVED_SUFFIX);
        return buffer_text(&path);
    }
    buffer_printf(&path, "-%016" PRIx64 "-%" PRIu32 "-1-%08" PRIx64 "-", name->commit, GREATER(name->node, 1),
                  name->place);
    char *ending = text_format("-%016" PRIx64 "%.*s%s", name->schema, (int)name->suffix.length,
                               (const char *)name->suffix.data, compression_suffix(name->compression));
    append_topic(&path, name->topic, FILE_NAME_MAX - strlen(last_part(buffer_text(&path))) - strlen(ending));
    buffer_append_text(&path, ending);
    free(ending);
    return buffer_text(&path);
}

static bool parse_wall(const char *name, struct timestamp *time)
{
    char text[TIMESTAMP_TEXT_SIZE];
    if (strspn(name, DIGITS) != TIME_DIGITS)
        return false;
    snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s.%.9s", name, name + 4, name + 6, name + 8,
             name + 10, name + 12, name + 14);
    return timestamp_parse(text, time);
}

static bool parse_time(const char *name, struct timestamp *time)
{
    char text[TIMESTAMP_TEXT_SIZE];
    if (!parse_wall(name, time))
        return false;
    time->logical = strtoull(name + 23, NULL, 10);
    return strncmp(timestamp_format_name(*time, text), name, TIME_DIGITS) == 0;
}

static bool skip_text(const char **at, const char *text)
{
    bool found = strncmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    return found;
}

static bool read_hex(const char **at, size_t count, uint64_t *number)
{
    size_t found = strspn(*at, HEX);
    *number = strtoull(*at, NULL, 16);
    *at += found;
    return found == count;
}

static bool read_node(const char **at, uint32_t *node)
{
    size_t digits = strspn(*at, DIGITS);
    if (digits == 0 || digits > NODE_DIGITS_MAX || **at == '0')
        return false;
    *node = (uint32_t)strtoul(*at, NULL, 10);
    *node = *node >= FIRST_PART_NODE ? *node : 0;
    *at += digits;
    return true;
}

static bool is_plain(uint8_t byte)
{
    uint8_t letter = byte | 0x20;
    return byte >= 0x80 || byte == '_' || byte == '.' || (byte >= '0' && byte <= '9') ||
           (letter >= 'a' && letter <= 'z');
}

static bool parse_topic(const char **at, struct file_name *name)
{
    const char *start = *at;
    while (is_plain((uint8_t) * *at) || (**at == '%' && strspn(*at + 1, DIGITS "ABCDEF") >= 2))
        ++*at;
    bool valid = *at > start;
    name->topic_id = bytes_hash(start, (size_t)(*at - start), 0);
    if (skip_text(at, "~"))
        valid &= read_hex(at, HASH_DIGITS, &name->topic_id);
    name->topic = slice_of(start, (size_t)(*at - start));
    return valid;
}

static bool parse_suffixes(const char *at, struct file_name *name)
{
    if (*at != '.')
        return false;
    name->suffix = slice_of(at, 1 + strspn(at + 1, "abcdefghijklmnopqrstuvwxyz"));
    at += name->suffix.length;
    for (name->compression = COMPRESSION_NONE; name->compression <= COMPRESSION_ZSTD; name->compression++)
        if (strcmp(at, compression_suffix(name->compression)) == 0)
            return true;
    return false;
}

static bool parse_data_name(const char *at, struct file_name *name)
{
    if (!skip_text(&at, "-") || !read_hex(&at, 16, &name->commit) || !skip_text(&at, "-") ||
        !read_node(&at, &name->node) || !skip_text(&at, "-1-") || !read_hex(&at, 8, &name->place) ||
        !skip_text(&at, "-") || !parse_topic(&at, name) || !skip_text(&at, "-"))
        return false;
    size_t digits = strspn(at, HEX);
    name->schema = strtoull(at, NULL, 16);
    return digits > 0 && parse_suffixes(at + digits, name);
}

const char *file_name_parse(const char *path, struct file_name *name)
{
    const char *base = last_part(path);
    *name = (struct file_name){0};
    if (!parse_time(base, &name->time))
        return "not a name that a feed gives: it does not start with a time";
    name->is_resolved = strcmp(base + TIME_DIGITS, RESOLVED_SUFFIX) == 0;
    if (!name->is_resolved && !parse_data_name(base + TIME_DIGITS, name))
        return file_name_wrong_form;
    char hourly[sizeof "YYYY-MM-DD/hh/"];
    snprintf(hourly, sizeof hourly, "%.4s-%.2s-%.2s/%.2s/", base, base + 4, base + 6, base + 8);
    return strncmp(path, hourly, (size_t)(base - path)) == 0 ? NULL
                                                             : "in the wrong folder for the time in its name";
}

/* In a pattern a 0 stands for any digit. */
static const char *skip(const char *text, const char *pattern)
{
    size_t length = 0;
    for (; pattern[length] != '\0'; length++)
        if (pattern[length] == '0' ? !isdigit((uint8_t)text[length]) : text[length] != pattern[length])
            return text;
    return text + length;
}

static const char *skip_folders(const char *path)
{
    const char *rest = skip(path, "0000-00-00/");
    return rest != path ? skip(rest, "00/") : path;
}

static bool starts_with_time(const char *name)
{
    return strspn(name, DIGITS) == TIME_DIGITS && (name[TIME_DIGITS] == '-' || name[TIME_DIGITS] == '.');
}

bool is_published_path(const char *path)
{
    return skip_folders(path) == last_part(path) && starts_with_time(last_part(path));
}

bool is_resolved_path(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix != NULL && strcmp(suffix, RESOLVED_SUFFIX) == 0;
}

bool is_partition_folder(const char *path)
{
    return *skip_folders(path) == '\0';
}

int64_t file_name_wall(const char *path)
{
    const char *name = last_part(path);
    struct timestamp time;
    return starts_with_time(name) && parse_wall(name, &time) && time.wall < WALL_MAX ? time.wall : 0;
}

uint64_t file_name_commit(const char *path)
{
    const char *after_time = last_part(path) + TIME_DIGITS;
    return *after_time == '-' ? strtoull(after_time + 1, NULL, 16) : 0;
}

uint32_t file_name_node(const char *path)
{
    const char *at = last_part(path) + TIME_DIGITS;
    uint64_t commit = 0;
    uint32_t node = 0;
    return skip_text(&at, "-") && read_hex(&at, 16, &commit) && skip_text(&at, "-") && read_node(&at, &node)
               ? node
               : 0;
}

char *file_name_topic(const char *path)
{
    const char *at = last_part(path);
    for (unsigned field = 0; field < FIELDS_BEFORE_TOPIC && strchr(at, '-') != NULL; field++)
        at = strchr(at, '-') + 1;
    return text_format("%.*s", (int)strcspn(at, "-"), at);
}
