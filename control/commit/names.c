#include "control/commit/names.h"

#include "control/commit/layouts_file.h"
#include "dataplane/format/format.h"

static int64_t wall_of_next_files(const struct checkpoint *checkpoint)
{
    return GREATER(checkpoint->resolved, checkpoint->start);
}

static char *path_in_commit(const struct checkpoint *checkpoint, uint32_t place, const char *topic,
                            uint64_t schema, const char *suffix, enum compression compression)
{
    struct file_name name = {.time = timestamp_at(wall_of_next_files(checkpoint), 1),
                             .commit = checkpoint->commit,
                             .node = checkpoint->node,
                             .place = place,
                             .topic = slice_of(topic, strlen(topic)),
                             .schema = schema,
                             .suffix = slice_of(suffix, strlen(suffix)),
                             .compression = compression};
    return file_name_write(&name, checkpoint->partition_format);
}

char *data_file_path(const struct checkpoint *checkpoint, uint32_t place, const char *topic, uint64_t schema,
                     enum compression compression)
{
    return path_in_commit(checkpoint, place, topic, schema, format_of(&checkpoint->format)->suffix,
                          compression);
}

char *layouts_file_path(const struct checkpoint *checkpoint, uint32_t place)
{
    return path_in_commit(checkpoint, place, "tables", 0, LAYOUTS_SUFFIX, COMPRESSION_NONE);
}

char *resolved_file_path(const struct checkpoint *checkpoint, int64_t wall)
{
    return file_name_write(&(struct file_name){.time = timestamp_at(wall, 0), .is_resolved = true},
                           checkpoint->partition_format);
}

struct buffer resolved_file_contents(int64_t wall)
{
    char time[TIMESTAMP_TEXT_SIZE];
    struct buffer contents = {0};
    buffer_printf(&contents, "{\"resolved\":\"%s\"}\n", timestamp_format(timestamp_at(wall, 0), time));
    return contents;
}

bool file_name_is_known(const struct checkpoint *checkpoint, const char *name)
{
    int64_t wall = wall_of_next_files(checkpoint);
    return file_name_wall(name) != wall ? file_name_wall(name) < wall
                                        : file_name_commit(name) <= checkpoint->commit;
}
