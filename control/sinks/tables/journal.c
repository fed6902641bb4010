#include "control/sinks/tables/journal.h"

#include "frontier/base/state_file.h"

#define JOURNAL_NAME "journal"
#define JOURNAL_TAG "TIDEMJNL"
#define COLUMNS_NAME "columns"
#define COLUMNS_TAG "TIDEMCOL"

static size_t place_of(const struct journal *self, const char *topic)
{
    size_t low = 0;
    for (size_t high = self->tables.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(self->tables.items[middle]->state.topic, topic) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct lake_table *journal_find_table(const struct journal *self, const char *topic)
{
    size_t place = place_of(self, topic);
    bool is_there = place < self->tables.count && strcmp(self->tables.items[place]->state.topic, topic) == 0;
    return is_there ? self->tables.items[place] : NULL;
}

struct lake_table *journal_table(struct journal *self, const char *topic)
{
    struct lake_table *table = journal_find_table(self, topic);
    if (table != NULL)
        return table;
    size_t place = place_of(self, topic);
    (void)VECTOR_PUSH(self->tables);
    memmove(&self->tables.items[place + 1], &self->tables.items[place],
            (self->tables.count - 1 - place) * sizeof(struct lake_table *));
    return self->tables.items[place] = table_create(self->context, topic);
}

static void code_columns(struct codec *codec, struct table_state *state)
{
    columns_code(codec, &state->columns);
}

static void code_tables(struct codec *codec, struct journal *self,
                        void (*code)(struct codec *codec, struct table_state *state))
{
    size_t count = codec_count(codec, self->tables.count);
    for (size_t index = 0; index < count && !codec->failed; index++) {
        char *topic = codec->output != NULL ? self->tables.items[index]->state.topic : NULL;
        codec_text(codec, &topic);
        code(codec, &(codec->output != NULL ? self->tables.items[index] : journal_table(self, topic))->state);
        codec_end_fields(codec);
        if (codec->output == NULL)
            free(topic);
    }
    codec_end_fields(codec);
}

static void code_columns_file(struct codec *codec, struct journal *self)
{
    codec_u64(codec, &self->generation);
    code_tables(codec, self, code_columns);
}

static void code_journal_file(struct codec *codec, struct journal *self)
{
    uint64_t generation = self->generation;
    codec_u64(codec, &generation);
    codec->failed |= generation > self->generation;
    codec_text_list(codec, &self->options);
    codec_text(codec, &self->taken);
    codec_i64(codec, &self->resolved);
    codec_i64(codec, &self->newest_wall);
    code_tables(codec, self, table_state_code);
}

typedef void file_coder(struct codec *codec, struct journal *self);

/* Clears `is_whole` if the file is missing or damaged. */
static bool load_file(struct journal *self, const char *name, const char *tag, file_coder *code,
                      bool *is_whole, struct error *error)
{
    struct buffer file = {0};
    struct slice body = {0};
    bool exists = false;
    bool is_read = store_get(self->context->local, name, &file, &exists, error);
    *is_whole = *is_whole && exists && state_file_open(buffer_slice(&file), tag, &body, &(struct error){0});
    struct codec codec = codec_reader(body);
    if (*is_whole)
        code(&codec, self);
    *is_whole &= codec_finished(&codec);
    buffer_free(&file);
    return is_read &&
           (!codec.met_unknown || error_set(error, ERROR_FATAL, "%s/%s is of a newer tidemark; use that one",
                                            self->context->folder, name));
}

bool journal_load(struct journal *self, struct stage_context *context, struct error *error)
{
    *self = (struct journal){.context = context};
    bool is_whole = true;
    bool is_read = load_file(self, COLUMNS_NAME, COLUMNS_TAG, code_columns_file, &is_whole, error) &&
                   load_file(self, JOURNAL_NAME, JOURNAL_TAG, code_journal_file, &is_whole, error);
    if (!is_whole) {
        journal_free(self);
        *self = (struct journal){.context = context, .taken = text_copy("")};
    }
    VECTOR_EACH (table, self->tables)
        (*table)->newest_wall = self->newest_wall;
    return is_read;
}

void journal_free(struct journal *self)
{
    VECTOR_EACH (table, self->tables)
        table_destroy(*table);
    VECTOR_FREE(self->tables);
    text_list_free(&self->options);
    free(self->taken);
}

/* Writes nothing if the file is there, and would have the checksum that it has. */
static bool store_file(struct journal *self, const char *name, const char *tag, file_coder *code,
                       uint64_t *checksum, struct error *error)
{
    struct buffer file = {0};
    state_file_begin(&file, tag);
    struct codec codec = codec_writer(&file);
    code(&codec, self);
    uint64_t wanted = state_file_end(&file);
    bool is_stored =
        wanted == *checksum || store_replace(self->context->local, name, buffer_slice(&file), error);
    *checksum = is_stored ? wanted : 0;
    buffer_free(&file);
    return is_stored;
}

static bool is_missing(const struct journal *self, const char *name)
{
    int64_t bytes = -1;
    return !store_size(self->context->local, name, &bytes, &(struct error){0}) || bytes < 0;
}

static bool remove_spent(struct journal *self, struct error *error)
{
    bool is_removed = true;
    VECTOR_EACH (table, self->tables) {
        VECTOR_EACH (name, (*table)->state.spent)
            is_removed = is_removed && store_remove(self->context->local, *name, error);
        text_list_free(&(*table)->state.spent);
    }
    return is_removed;
}

bool journal_store(struct journal *self, struct error *error)
{
    uint64_t version = 0;
    VECTOR_EACH (table, self->tables)
        version += (*table)->state.columns.version;
    if (version != self->columns_version || self->generation == 0 || is_missing(self, COLUMNS_NAME)) {
        self->generation++;
        if (!store_file(self, COLUMNS_NAME, COLUMNS_TAG, code_columns_file, &(uint64_t){0}, error))
            return false;
        self->columns_version = version;
    }
    if (is_missing(self, JOURNAL_NAME))
        self->checksum = 0;
    return store_file(self, JOURNAL_NAME, JOURNAL_TAG, code_journal_file, &self->checksum, error) &&
           remove_spent(self, error);
}

bool journal_save(struct journal *self, struct error *error)
{
    struct destination_host *host = self->context->host;
    if (host->guard == NULL)
        return true;
    struct local_files files = {0};
    *VECTOR_PUSH(files) =
        (struct local_file){.path = text_copy(STAGE_FOLDER "/" JOURNAL_NAME), .may_change = true};
    *VECTOR_PUSH(files) =
        (struct local_file){.path = text_copy(STAGE_FOLDER "/" COLUMNS_NAME), .may_change = true};
    VECTOR_EACH (table, self->tables)
        VECTOR_EACH (file, (*table)->state.waiting)
            *VECTOR_PUSH(files) = (struct local_file){.path = text_format(STAGE_FOLDER "/%s", file->name),
                                                      .bytes = file->bytes};
    bool is_saved = host->save(host, &files, error);
    local_files_free(&files);
    return is_saved;
}

bool journal_is_whole(const struct journal *self, const char *delivered)
{
    VECTOR_EACH (table, self->tables)
        VECTOR_EACH (file, (*table)->state.waiting) {
            int64_t bytes = -1;
            if (!store_size(self->context->local, file->name, &bytes, &(struct error){0}) ||
                bytes != (int64_t)file->bytes)
                return false;
        }
    return strcmp(self->taken, delivered) >= 0;
}

bool journal_remove_strays(struct journal *self, struct error *error)
{
    struct text_list listed = {0};
    struct text_list present = {0};
    text_list_add(&listed, JOURNAL_NAME);
    text_list_add(&listed, COLUMNS_NAME);
    VECTOR_EACH (table, self->tables)
        VECTOR_EACH (file, (*table)->state.waiting)
            text_list_add(&listed, file->name);
    text_list_sort(&listed);
    bool is_sound = store_list(self->context->local, "", &present, NULL, error);
    VECTOR_EACH (name, present)
        is_sound = is_sound &&
                   (text_list_has_sorted(&listed, *name) || store_remove(self->context->local, *name, error));
    text_list_free(&listed);
    text_list_free(&present);
    return is_sound;
}
