/* Reads a table's files, stores each row's text, and files it under its key. */
#include <inttypes.h>

#include "dataplane/format/json/reshape.h"
#include "tools/reader/rebuild.h"
#include "tools/reader/row_output.h"
#include "tools/reader/row_reader.h"

#define SCAN_TRUNCATE_LOGICAL 1

struct reading {
    struct rebuild *rebuild;
    struct listing *listing;
    struct row_reader row;
    struct parser parser;
    struct buffer lifted;
    struct rebuilt_source *source; /* of the last line */
    char *line;
    size_t line_capacity;
};

struct rebuilt_source *rebuild_source(struct rebuild *self, struct slice name)
{
    VECTOR_EACH (source, self->sources)
        if (slice_equal(slice_of_text(source->name), name))
            return source;
    struct rebuilt_source *source = VECTOR_PUSH(self->sources);
    source->name = text_of_slice(name);
    return source;
}

/* The object of `after`, which a bare line has at its top. */
static struct slice lift_after(struct reading *self)
{
    struct parser *parser = &self->parser;
    if (!self->row.is_bare)
        return self->row.texts[FIELD_AFTER];
    parser_begin(parser, self->row.texts[FIELD_AFTER]);
    buffer_assign(&self->lifted, slice_of_text("{"));
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        struct slice name = parser_name(parser);
        size_t start = self->lifted.length;
        bool is_metadata = slice_equal(name, slice_of_text(METADATA_FIELD));
        buffer_append_text(&self->lifted, start > 1 ? "," : "");
        json_append_name(&self->lifted, slice_of(name.data, name.length - reshape_is_reserved(name)));
        struct slice value = parser_value_text(parser);
        buffer_append(&self->lifted, value.data, value.length);
        self->lifted.length = is_metadata ? start : self->lifted.length;
    }
    buffer_append_byte(&self->lifted, '}');
    return buffer_slice(&self->lifted);
}

static void learn_names(struct reading *self, struct column_list *list, struct slice after)
{
    struct parser *parser = &self->parser;
    text_list_free(&list->names);
    parser_begin(parser, after);
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        *VECTOR_PUSH(list->names) = text_of_slice(parser_name(parser));
        parser_value(parser);
    }
    list->is_in_order = !row_reader_has(&self->row, FIELD_UNCHANGED);
    if (list->is_in_order)
        return;
    parser_begin(parser, self->row.texts[FIELD_UNCHANGED]);
    for (bool more = parser_enter(parser, '['); more; more = parser_more(parser, ']'))
        *VECTOR_PUSH(list->names) = text_of_slice(parser_string(parser));
}

static void store_row(struct reading *self, struct slice after, struct step *step)
{
    struct column_lists *columns = &self->source->columns;
    bool has_unchanged = row_reader_has(&self->row, FIELD_UNCHANGED);
    step->columns = column_lists_find(columns, self->listing->name.schema);
    struct column_list *list = &columns->lists.items[step->columns];
    if (!list->is_in_order && (!has_unchanged || list->names.count == 0))
        learn_names(self, list, after);
    if (timestamp_less(list->newest, step->time))
        list->newest = step->time;
    step->place = row_store_add(&self->rebuild->rows, step->columns, has_unchanged, after);
}

static void add_step(struct reading *self, struct step step, enum step_kind kind, struct digest key)
{
    step.kind = kind;
    step.key = key;
    *(struct step *)sorter_add(self->rebuild->steps, sizeof step) = step;
}

/* 1.0 and 1.00 are equal as JSON, but a bag must lose the one that was deleted. */
static struct digest digest_of_texts(struct parser *parser, struct slice object)
{
    struct digest digest = {0};
    parser_begin(parser, object);
    for (bool more = parser_enter(parser, '{'); more; more = parser_more(parser, '}')) {
        parser_name(parser);
        struct slice value = parser_value_text(parser);
        struct digest pair[] = {digest, digest_of(value.data, value.length, 0)};
        digest = digest_of(pair, sizeof pair, 0);
    }
    return digest;
}

static void file_row(struct reading *self)
{
    const struct row_reader *row = &self->row;
    struct step step = {.time = row->time, .source = (uint16_t)(self->source - self->rebuild->sources.items)};
    bool has_after = row_reader_has(row, FIELD_AFTER);
    struct slice after = has_after ? lift_after(self) : slice_of("", 0);
    if (has_after)
        store_row(self, after, &step);
    if (row->key_length == 0) {
        if (row_reader_has(row, FIELD_BEFORE))
            add_step(self, step, STEP_REMOVE, digest_of_texts(&self->parser, row->texts[FIELD_BEFORE]));
        if (has_after)
            add_step(self, step, STEP_ADD, digest_of_texts(&self->parser, after));
        return;
    }
    bool has_unchanged = row_reader_has(row, FIELD_UNCHANGED);
    bool is_moved = row_reader_has(row, FIELD_MOVED_FROM);
    add_step(self, step,
             !has_after                   ? STEP_DELETE
             : has_unchanged && !is_moved ? STEP_PATCH
                                          : STEP_PUT,
             row->key);
    step.time.logical--;
    if (has_unchanged && is_moved)
        add_step(self, step, STEP_MOVE, row->moved_from);
}

/* Only a scan gives two rows one timestamp, or a truncate an odd counter. */
static void watch_for_scan(struct reading *self)
{
    struct rebuild *rebuild = self->rebuild;
    const struct row_reader *row = &self->row;
    if (row->time.wall < rebuild->files->last_resolved || row->time.wall >= rebuild->files->next_resolved)
        return;
    *(row->time.wall < rebuild->files->wall ? &rebuild->has_earlier : &rebuild->has_later) = true;
    rebuild->has_gap |= row_reader_has(row, FIELD_GAP);
    rebuild->has_scan |= timestamp_equal(row->time, self->source->previous) ||
                         row_reader_has(row, FIELD_DELETE_WHERE) ||
                         (row_reader_has(row, FIELD_TRUNCATE) && row->time.logical == SCAN_TRUNCATE_LOGICAL);
    self->source->previous = row->time;
}

static void admit_line(struct reading *self)
{
    struct rebuild *rebuild = self->rebuild;
    struct slice name = buffer_slice(&self->row.source);
    if (self->source == NULL || !slice_equal(slice_of_text(self->source->name), name))
        self->source = rebuild_source(rebuild, name);
    watch_for_scan(self);
    if (self->row.time.wall >= rebuild->files->wall)
        return;
    rebuild->lines++;
    const char *missing = rebuild->files->missing;
    if (row_reader_has(&self->row, FIELD_TRUNCATE)) {
        self->source->emptied = self->row.time;
        self->source->is_whole |= missing != NULL && strcmp(missing, self->listing->path) < 0;
    } else if (row_reader_has(&self->row, FIELD_DELETE_WHERE)) {
        deletions_add(&self->source->deletions, self->row.time, self->row.texts[FIELD_DELETE_WHERE]);
    } else {
        file_row(self);
    }
}

static void read_file(struct reading *self, FILE *file)
{
    struct error *error = self->rebuild->error;
    const char *fault = NULL;
    uint64_t number = 0;
    for (ssize_t length; fault == NULL && !has_failed(error) &&
                         (length = getline(&self->line, &self->line_capacity, file)) > 0;
         number++) {
        fault = self->line[length - 1] != '\n'
                    ? "the file ends in the middle of it"
                    : row_reader_read(&self->row, slice_of(self->line, (size_t)length));
        if (fault == NULL && self->rebuild->sources.count > UINT16_MAX)
            fault = "it has more sources than a feed can";
        if (fault == NULL)
            admit_line(self);
    }
    if (fault == NULL && !ferror(file) && (number == 0 || !feof(file)))
        fault = feof(file) ? "the file is empty" : "it does not fit in memory";
    if (fault != NULL && !ferror(file) && !has_failed(error))
        error_set(error, ERROR_FATAL,
                  "%s:%" PRIu64
                  ": not a valid row: %s; restore the file from a backup, and check the rest with "
                  "`tidemark verify`",
                  self->listing->path, GREATER(number, 1), fault);
}

void rebuild_read(struct rebuild *self)
{
    struct reading reading = {.rebuild = self, .listing = &self->files->listing};
    struct listing *listing = reading.listing;
    while (!has_failed(self->error) && listing_next(listing) &&
           listing->name.time.wall < self->files->next_resolved) {
        FILE *file = listing_open(listing);
        if (file != NULL) {
            read_file(&reading, file);
            listing_close(listing, file);
        } else if (!has_failed(self->error)) {
            table_files_note_missing(self->files, listing->path);
            VECTOR_EACH (source, self->sources)
                source->is_whole = false;
        }
    }
    row_store_finish(&self->rows);
    row_reader_free(&reading.row);
    parser_free(&reading.parser);
    buffer_free(&reading.lifted);
    free(reading.line);
}
