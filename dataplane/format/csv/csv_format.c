/* An export's rows as CSV. */
#include "dataplane/format/csv/csv_record.h"
#include "dataplane/format/csv/row_csv.h"
#include "dataplane/format/encoder.h"

#define SETTING_HAS_HEADER 1

static const struct option_spec options[] = {
    {"csv_header", OPTION_SWITCH, 0, "off", NULL, 0, "start each CSV file with the names of its columns"},
    {0},
};

static bool csv_has_header(const struct file_format *files)
{
    return files->settings[SETTING_HAS_HEADER];
}

static bool choose(const struct format_request *request, struct format_choice *choice, struct error *error)
{
    bool has_header = false;
    if (!option_fill(options, request->options, &has_header, error))
        return false;
    choice->files.settings[SETTING_HAS_HEADER] = has_header;
    if (request->sends_messages)
        return error_set(error, ERROR_USAGE,
                         "format=csv is for files; leave it out, or export to a folder and print that with "
                         "`tidemark cat`");
    if (!request->is_export)
        return error_set(error, ERROR_USAGE,
                         "CSV cannot tell of an update or a delete, so format=csv needs initial_scan=only");
    return (!request->has_foreign_option && !request->diff) ||
           error_set(error, ERROR_USAGE, "a CSV row has its columns alone; leave out envelope and diff");
}

static const char *describe(const struct file_format *files)
{
    return csv_has_header(files) ? "format=csv --with csv_header=on" : "format=csv --with csv_header=off";
}

static void *open_plan(const struct layout *layout, const struct encoding *encoding)
{
    return csv_plan_create(layout, layout_shown_columns(layout),
                           encoding->files->has_source_column ? encoding->source_name : NULL,
                           csv_has_header(encoding->files));
}

static void close_plan(void *plan)
{
    csv_plan_destroy(plan);
}

/* A header goes out with its file's first row, so that no file is sealed between the two. */
static size_t write_values(const struct encoder *encoder, struct buffer *line, const struct change *change)
{
    const struct csv_plan *plan = encoder->plan;
    size_t bound = row_csv_bound(plan, change->size);
    bool needs_header = encoder->file->file == NULL && plan->header.length > 0;
    if (LIKELY(bound <= FILE_RESERVE_MAX && !needs_header)) {
        uint8_t *start = file_writer_reserve(encoder->file, bound);
        size_t length = (size_t)(row_csv_write(plan, change->after, start) - start);
        file_writer_commit(encoder->file, length);
        return length;
    }
    buffer_assign(line, needs_header ? buffer_slice(&plan->header) : slice_of(NULL, 0));
    uint8_t *start = buffer_reserve(line, bound);
    line->length += (size_t)(row_csv_write(plan, change->after, start) - start);
    file_writer_append(encoder->file, buffer_slice(line));
    return line->length;
}

static bool write_row(const struct encoder *encoder, struct workspace *workspace, struct raw_row row)
{
    struct change change;
    if (!raw_row_split(row, encoder->columns, workspace, &change))
        return false;
    /* Only an export that is about to get the rescan_refusal has more than new rows. */
    if (change.after != NULL && change.before == NULL)
        workspace_count(workspace, write_values(encoder, &workspace->line, &change));
    return true;
}

static bool append(struct run *run)
{
    return run_each(run, write_row);
}

const struct format csv_format = {
    .name = "csv",
    .number = 1,
    .suffix = ".csv",
    .help = "csv is for initial_scan=only",
    .options = options,
    .rescan_refusal =
        "this CSV export has lost its snapshot, and CSV cannot say which rows have changed since; "
        "release the source (`tidemark drop`, or `feed cancel`), and export to an empty sink",
    .second_source_refusal =
        "this CSV export began with one source, so its rows do not name theirs; export all of "
        "the sources to an empty folder",
    .choose = choose,
    .describe = describe,
    .reader = {.is_text = true,
               .quote = '"',
               .read_row = csv_record_read,
               .title = "CSV",
               .has_header = csv_has_header},
    .open = open_plan,
    .close = close_plan,
    .append = append,
};
