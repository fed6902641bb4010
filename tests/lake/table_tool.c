/* Drives the Iceberg library for tests/lake/library.py: table_tool SINK [OPTION=VALUE]... Each line of input
 * is a command in JSON, and gets one line of answer. A row is a list of values in hex. */
#include <stdio.h>

#include "control/api/json_fields.h"
#include "control/iceberg/table.h"
#include "drivers/parquet/value.h"
#include "drivers/parquet/writer.h"

struct tool {
    struct iceberg_catalog *catalog;
    struct iceberg_table *table;
    struct iceberg_files written; /* for the next commit */
    const json_t *command;
    json_t *answer;
    struct error error;
};

static const char *text_or_null(const struct tool *self, const char *field)
{
    return json_string_value(json_object_get(self->command, field));
}

static struct parquet_field given_schema(const struct tool *self)
{
    const json_t *json = json_object_get(self->command, "fields");
    struct parquet_field schema = {0};
    if (json == NULL)
        return parquet_field_copy(iceberg_table_schema(self->table));
    INVARIANT(iceberg_schema_from_json(json, &schema));
    return schema;
}

static bool open_table(struct tool *self)
{
    const json_t *mark = json_object_get(self->command, "mark");
    struct iceberg_owner owner = {.id = (uint64_t)field_integer(self->command, "owner"),
                                  .mark.sequence_number = field_integer(mark, "sequence_number")};
    snprintf(owner.mark.uuid, sizeof owner.mark.uuid, "%s", field_text(mark, "uuid"));
    iceberg_table_close(self->table);
    iceberg_files_free(&self->written);
    self->table = iceberg_table_open(self->catalog, text_or_null(self, "schema"), text_or_null(self, "table"),
                                     owner.id != 0 ? &owner : NULL, &self->error);
    return self->table != NULL;
}

static bool create(struct tool *self)
{
    struct parquet_field schema = given_schema(self);
    bool done = iceberg_table_create(self->table, &schema, text_or_null(self, "partition"),
                                     field_is_true(self->command, "vectors"), &self->error);
    parquet_field_free(&schema);
    return done;
}

static void put_row(struct parquet_writer *writer, const json_t *row)
{
    EACH_ELEMENT (value, row) {
        struct buffer bytes = {0};
        for (const char *at = json_string_value(value); at != NULL && *at != '\0'; at += 2)
            buffer_append_byte(&bytes, (uint8_t)strtol((char[]){at[0], at[1], '\0'}, NULL, 16));
        parquet_writer_repeat(writer, value_index,
                              json_is_null(value) ? PARQUET_NULL : parquet_value_in(&bytes), 1);
        buffer_free(&bytes);
    }
}

static bool write_file(struct tool *self)
{
    struct parquet_field schema = given_schema(self);
    struct compressor compressor = {0};
    struct parquet_writer *writer = parquet_writer_create(&schema, COMPRESSION_NONE, &compressor);
    struct buffer bytes = {0};
    const json_t *rows = json_object_get(self->command, "rows");
    EACH_ELEMENT (row, rows)
        put_row(writer, row);
    parquet_writer_finish(writer, &bytes);
    char *path = iceberg_table_new_path(self->table);
    struct store_writer *out = store_writer_open(iceberg_table_store(self->table), path);
    bool done =
        store_writer_add(out, buffer_slice(&bytes), &self->error) && store_writer_finish(out, &self->error);
    if (done)
        *VECTOR_PUSH(self->written) = iceberg_file_describe(path, text_or_null(self, "partition"),
                                                            parquet_writer_footer(writer), bytes.length);
    json_object_set_new(self->answer, "path", json_string(path));
    store_writer_close(out);
    free(path);
    buffer_free(&bytes);
    parquet_writer_destroy(writer);
    compressor_free(&compressor);
    parquet_field_free(&schema);
    return done;
}

static bool commit(struct tool *self)
{
    struct parquet_field schema = given_schema(self);
    struct iceberg_change change = {
        .added = self->written, .schema = &schema, .is_rewrite = field_is_true(self->command, "rewrite")};
    self->written = (struct iceberg_files){0};
    const json_t *removed = json_object_get(self->command, "remove");
    EACH_ELEMENT (path, removed)
        *VECTOR_PUSH(change.removed) = json_string_value(path);
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (json_object_get(self->command, "delete"), name, member) {
        roaring_bitmap_t *positions = roaring_bitmap_create();
        EACH_ELEMENT (position, member)
            roaring_bitmap_add(positions, (uint32_t)json_integer_value(position));
        *VECTOR_PUSH(change.deletions) = (struct iceberg_deletion){name, positions};
    }
    json_object_foreach (json_object_get(self->command, "properties"), name, member)
        *VECTOR_PUSH(change.properties) = (struct iceberg_property){name, json_string_value(member)};
    bool done = iceberg_table_commit(self->table, &change, &self->error);
    VECTOR_EACH (deletion, change.deletions)
        roaring_bitmap_free(deletion->positions);
    VECTOR_FREE(change.deletions);
    VECTOR_FREE(change.removed);
    VECTOR_FREE(change.properties);
    parquet_field_free(&schema);
    return done;
}

static bool report_removed(struct tool *self, bool done, const struct iceberg_removed *removed)
{
    json_object_set_new(self->answer, "expired", json_count(removed->snapshots));
    json_object_set_new(self->answer, "removed", json_count(removed->files));
    return done;
}

static bool expire(struct tool *self)
{
    struct iceberg_removed removed = {0};
    return report_removed(self,
                          iceberg_table_expire(self->table, field_integer(self->command, "before_ms"),
                                               field_integer(self->command, "keep"), &removed, &self->error),
                          &removed);
}

static bool remove_orphans(struct tool *self)
{
    struct iceberg_removed removed = {0};
    struct text_list pending = {0};
    bool done = json_read_texts(self->command, "pending", &pending, &self->error) &&
                iceberg_table_remove_orphans(self->table, &pending, &removed, &self->error);
    text_list_free(&pending);
    return report_removed(self, done, &removed);
}

static bool refresh(struct tool *self)
{
    return iceberg_table_refresh(self->table, &self->error);
}

static bool choose(struct tool *self)
{
    VECTOR_EACH (snapshot, *iceberg_table_snapshots(self->table))
        if (snapshot->id == field_integer(self->command, "snapshot"))
            return iceberg_table_choose(self->table, snapshot, &self->error);
    return error_set(&self->error, ERROR_USAGE, "no such snapshot");
}

static json_t *hex_of(const struct parquet_bound *bound)
{
    char hex[2 * PARQUET_BOUND_MAX + 1] = "";
    for (size_t index = 0; index < bound->length; index++)
        snprintf(hex + 2 * index, 3, "%02x", bound->bytes[index]);
    return bound->is_known ? json_string(hex) : json_null();
}

static bool add_position(uint32_t position, void *array)
{
    return json_array_append_new(array, json_integer(position)) == 0;
}

static bool describe_file(struct tool *self, const struct iceberg_file *file, json_t *files)
{
    roaring_bitmap_t *positions = iceberg_table_read_deletes(self->table, file, &self->error);
    if (positions == NULL)
        return false;
    json_t *deleted = json_array();
    roaring_iterate(positions, add_position, deleted);
    roaring_bitmap_free(positions);
    json_t *bounds = json_object();
    VECTOR_EACH (field, iceberg_table_schema(self->table)->children) {
        struct parquet_bound least;
        struct parquet_bound greatest;
        iceberg_file_bounds(file, field, &least, &greatest);
        json_object_set_new(bounds, field->name, json_pack("[oo]", hex_of(&least), hex_of(&greatest)));
    }
    struct parquet_reader *reader = iceberg_reader_open(iceberg_table_store(self->table), file->path,
                                                        (uint64_t)file->bytes, &self->error);
    json_object_set_new(
        files, file->path,
        json_pack("{sI so so ss? sI sI}", "rows", (json_int_t)(reader != NULL ? reader->footer.rows : 0),
                  "deleted", deleted, "bounds", bounds, "partition", file->partition, "sequence_number",
                  (json_int_t)file->sequence_number, "first_row_id", (json_int_t)file->first_row_id));
    iceberg_reader_close(reader);
    return reader != NULL;
}

static bool list_files(struct tool *self)
{
    json_t *files = json_object();
    json_object_set_new(self->answer, "files", files);
    VECTOR_EACH (file, *iceberg_table_files(self->table))
        if (!describe_file(self, *file, files))
            return false;
    return true;
}

static bool list_tables(struct tool *self)
{
    struct iceberg_names names = {0};
    bool done = iceberg_catalog_list(self->catalog, &names, &self->error);
    json_t *tables = json_array();
    VECTOR_EACH (name, names)
        json_array_append_new(tables, json_pack("[ss]", name->schema, name->table));
    json_object_set_new(self->answer, "tables", tables);
    iceberg_names_free(&names);
    return done;
}

static void add_state(const struct tool *self)
{
    struct iceberg_mark mark = iceberg_table_mark(self->table);
    json_t *snapshots = json_array();
    VECTOR_EACH (snapshot, *iceberg_table_snapshots(self->table))
        json_array_append_new(snapshots, json_integer(snapshot->id));
    json_object_set_new(self->answer, "state",
                        json_pack("{sb ss so s{ss sI}}", "exists", iceberg_table_exists(self->table), "uri",
                                  store_uri(iceberg_table_store(self->table)), "snapshots", snapshots, "mark",
                                  "uuid", mark.uuid, "sequence_number", (json_int_t)mark.sequence_number));
}

static void obey(struct tool *self)
{
    static const struct {
        const char *name;
        bool (*run)(struct tool *self);
    } commands[] = {{"open", open_table},   {"create", create}, {"write", write_file},
                    {"commit", commit},     {"expire", expire}, {"orphans", remove_orphans},
                    {"refresh", refresh},   {"choose", choose}, {"files", list_files},
                    {"tables", list_tables}};
    size_t index = 0;
    while (strcmp(commands[index].name, field_text(self->command, "do")) != 0)
        INVARIANT(++index < COUNT_OF(commands));
    if (self->catalog == NULL || !commands[index].run(self)) {
        json_object_set_new(self->answer, "error", json_text(self->error.text));
        json_object_set_new(self->answer, "transient", json_boolean(self->error.kind == ERROR_TRANSIENT));
    } else if (self->table != NULL) {
        add_state(self);
    }
}

/* Tells standard error of each operation that makes, changes or syncs something. */
static void submit_and_tell(struct disk *disk, struct disk_operation *operation)
{
    static const char *const verbs[DISK_TOUCH + 1] = {
        [DISK_CREATE] = "create",    [DISK_OPEN_FOLDER] = "open", [DISK_WRITE] = "write",
        [DISK_SYNC] = "sync",        [DISK_SYNC_FOLDER] = "sync", [DISK_RENAME] = "rename",
        [DISK_MAKE_FOLDER] = "make", [DISK_REMOVE] = "remove"};
    shared_disk.submit(disk, operation);
    if (verbs[operation->verb] != NULL && operation->result >= 0)
        fprintf(stderr, "%s %d %s\n", verbs[operation->verb],
                operation->path != NULL ? operation->result : operation->descriptor,
                operation->new_path != NULL ? operation->new_path
                : operation->path != NULL   ? operation->path
                                            : "");
}

int main(int count, char **arguments)
{
    struct tool self = {0};
    struct text_list options = {arguments + 2, (size_t)count - 2};
    struct disk telling_disk = shared_disk;
    telling_disk.submit = submit_and_tell;
    struct store *sink = getenv("TELL_OF_DISK") != NULL ? store_open_folder(&telling_disk, arguments[1])
                                                        : store_open(arguments[1], NULL, &self.error);
    self.catalog = sink != NULL ? iceberg_catalog_open(sink, &options, NULL, &self.error) : NULL;
    for (json_t *command; (command = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)) != NULL;) {
        self.command = command;
        self.answer = json_object();
        obey(&self);
        json_dumpf(self.answer, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
        json_decref(self.answer);
        json_decref(command);
    }
    iceberg_files_free(&self.written);
    iceberg_table_close(self.table);
    iceberg_catalog_close(self.catalog);
    store_close(sink);
    return 0;
}
