#include "tools/reader/file_name.h"

#include <stdio.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define TIME_DIGITS 33
#define HASH_DIGITS 16

uint64_t topic_id_of(const char *topic)
{
    return bytes_hash(topic, strlen(topic), 0);
}

static bool parse_time(const char *name, struct timestamp *time)
{
    char text[TIMESTAMP_TEXT_SIZE];
    if (strspn(name, DIGITS) != TIME_DIGITS)
        return false;
    snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s.%.9s", name, name + 4, name + 6, name + 8,
             name + 10, name + 12, name + 14);
    if (!timestamp_parse(text, time))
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
    if (skip_text(&at, format_suffix(FORMAT_CSV)))
        name->format = FORMAT_CSV;
    else if (!skip_text(&at, format_suffix(FORMAT_JSON)))
        return false;
    for (name->compression = COMPRESSION_NONE; name->compression <= COMPRESSION_ZSTD; name->compression++)
        if (strcmp(at, compression_suffix(name->compression)) == 0)
            return true;
    return false;
}

static bool parse_data_name(const char *at, struct file_name *name)
{
    if (!skip_text(&at, "-") || !read_hex(&at, 16, &name->commit) || !skip_text(&at, "-1-1-") ||
        !read_hex(&at, 8, &name->place) || !skip_text(&at, "-") || !parse_topic(&at, name) ||
        !skip_text(&at, "-"))
        return false;
    name->schema = slice_of(at, strspn(at, HEX));
    return name->schema.length > 0 && parse_suffixes(at + name->schema.length, name);
}

const char *file_name_parse(const char *path, struct file_name *name)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash != NULL ? slash + 1 : path;
    *name = (struct file_name){0};
    if (!parse_time(base, &name->time))
        return "not a name that a feed gives: it does not start with a time";
    name->is_resolved = strcmp(base + TIME_DIGITS, ".RESOLVED") == 0;
    if (!name->is_resolved && !parse_data_name(base + TIME_DIGITS, name))
        return "not a name that a feed gives: neither TS.RESOLVED nor "
               "TS-SESSION-1-1-FILEID-TOPIC-SCHEMA.ndjson, or .csv, with or without .gz or .zst";
    char hourly[sizeof "YYYY-MM-DD/hh/"];
    snprintf(hourly, sizeof hourly, "%.4s-%.2s-%.2s/%.2s/", base, base + 4, base + 6, base + 8);
    return strncmp(path, hourly, (size_t)(base - path)) == 0 ? NULL
                                                             : "in the wrong folder for the time in its name";
}
