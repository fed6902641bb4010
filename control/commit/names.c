#include "control/commit/names.h"

#include <inttypes.h>
#include <stdio.h>

#define FILE_NAME_MAX 255
#define TIME_DIGITS 33
#define CUT_MARK_LENGTH 17 /* ~ and a hash */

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
static void append_topic(struct buffer *path, const char *topic, size_t room)
{
    size_t length = strlen(topic);
    if (length <= room) {
        buffer_append_text(path, topic);
        return;
    }
    size_t kept = room - CUT_MARK_LENGTH;
    while (kept > 2 &&
           (((uint8_t)topic[kept] & 0xc0) == 0x80 || topic[kept - 1] == '%' || topic[kept - 2] == '%'))
        kept--;
    buffer_printf(path, "%.*s~%016" PRIx64, (int)kept, topic, bytes_hash(topic, length, 0));
}

char *data_file_path(const struct checkpoint *checkpoint, uint32_t place, const char *topic, uint64_t schema,
                     enum compression compression)
{
    struct buffer path = {0};
    begin_path(&path, checkpoint->partition_format,
               timestamp_at(GREATER(checkpoint->resolved, checkpoint->start), 1));
    buffer_printf(&path, "-%016" PRIx64 "-1-1-%08" PRIx32 "-", checkpoint->commit, place);
    char *ending = text_format("-%016" PRIx64 "%s%s", schema, format_suffix(checkpoint->form.format),
                               compression_suffix(compression));
    const char *slash = strrchr(buffer_text(&path), '/');
    size_t name_so_far = slash != NULL ? strlen(slash + 1) : path.length;
    append_topic(&path, topic, FILE_NAME_MAX - name_so_far - strlen(ending));
    buffer_append_text(&path, ending);
    free(ending);
    return buffer_text(&path);
}

char *resolved_file_path(const struct checkpoint *checkpoint, int64_t wall)
{
    struct buffer path = {0};
    begin_path(&path, checkpoint->partition_format, timestamp_at(wall, 0));
    buffer_append_text(&path, ".RESOLVED");
    return buffer_text(&path);
}

int64_t file_name_wall(const char *name)
{
    char text[TIMESTAMP_TEXT_SIZE];
    struct timestamp time;
    if (strspn(name, "0123456789") != TIME_DIGITS || (name[TIME_DIGITS] != '-' && name[TIME_DIGITS] != '.'))
        return 0;
    snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s.%.9s", name, name + 4, name + 6, name + 8,
             name + 10, name + 12, name + 14);
    return timestamp_parse(text, &time) && time.wall < WALL_MAX ? time.wall : 0;
}

bool file_name_is_known(const struct checkpoint *checkpoint, const char *name)
{
    int64_t wall = GREATER(checkpoint->resolved, checkpoint->start);
    if (file_name_wall(name) != wall)
        return file_name_wall(name) < wall;
    return name[TIME_DIGITS] == '.' || strtoull(name + TIME_DIGITS + 1, NULL, 16) <= checkpoint->commit;
}
