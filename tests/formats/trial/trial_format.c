/* A typed format that holds its columns back, as Parquet would. A file is the line TRIAL, a line of values
 * for each column, and a footer with a line for each column's name, id, nullability and type. */
#include "dataplane/format/encoder.h"

#define NUMBER (FORMAT_NUMBERS - 1)
#define SETTING_NULL_MARK 5

struct trial_plan {
    char null_mark;
    struct buffer footer;
};

struct held_columns {
    size_t bytes;
    struct buffer footer;
    VECTOR(struct buffer) columns;
};

static const struct option_spec options[] = {
    {"trial_null", OPTION_CHOICE, 0, "dash", "dash|star", 0, "what stands for a null"},
    {0},
};

static bool choose(const struct format_request *request, struct format_choice *choice, struct error *error)
{
    unsigned mark = 0;
    if (!option_fill(options, request->options, &mark, error))
        return false;
    choice->files.settings[SETTING_NULL_MARK] = (uint8_t)mark;
    return !request->sends_messages || error_set(error, ERROR_USAGE, "format=trial is for files");
}

static const char *describe(const struct file_format *files)
{
    return files->settings[SETTING_NULL_MARK] ? "format=trial --with trial_null=star" : "format=trial";
}

static void *open_plan(const struct layout *layout, const struct encoding *encoding)
{
    struct trial_plan *plan = NEW(struct trial_plan);
    plan->null_mark = encoding->files->settings[SETTING_NULL_MARK] ? '*' : '-';
    VECTOR_EACH (column, layout->columns) {
        buffer_printf(&plan->footer, "%s\t%u\t%d\t", column->name, column->id, column->is_required);
        data_type_describe(&column->type, &plan->footer);
        buffer_printf(&plan->footer, "\t%d\n", column->type.spelling);
    }
    return plan;
}

static void close_plan(void *plan)
{
    buffer_free(&((struct trial_plan *)plan)->footer);
    free(plan);
}

static struct held_columns *begin_file(const struct encoder *encoder)
{
    const struct trial_plan *plan = encoder->plan;
    struct held_columns *held = encoder->file->held = NEW(struct held_columns);
    buffer_assign(&held->footer, buffer_slice(&plan->footer));
    while (held->columns.count < encoder->columns)
        (void)VECTOR_PUSH(held->columns);
    file_writer_put(encoder->file, slice_of("TRIAL\n", strlen("TRIAL\n")));
    return held;
}

static void append_value(struct buffer *column, struct slice value)
{
    for (size_t index = 0; index < value.length; index++)
        buffer_append_byte(column, GREATER(value.data[index], ' '));
}

static bool write_row(const struct encoder *encoder, struct workspace *workspace, struct raw_row row)
{
    const struct trial_plan *plan = encoder->plan;
    struct change change;
    if (!raw_row_split(row, encoder->columns, workspace, &change))
        return false;
    workspace_count(workspace, change.size);
    workspace->counts[NUMBER][0] += encoder->columns;
    struct held_columns *held = encoder->file->held != NULL ? encoder->file->held : begin_file(encoder);
    for (size_t index = 0; index < encoder->columns; index++) {
        struct buffer *column = &held->columns.items[index];
        if (change.after != NULL && change.after[index].state == VALUE_TEXT)
            append_value(column, value_slice(&change.after[index]));
        else
            buffer_append_byte(column, (uint8_t)plan->null_mark);
        buffer_append_byte(column, '\t');
    }
    held->bytes += change.size;
    bool is_full = held->bytes >= encoder->file->staging->file_size;
    file_writer_commit(encoder->file, 0);
    if (is_full)
        file_writer_seal(encoder->file);
    return true;
}

static bool append(struct run *run)
{
    return run_each(run, write_row);
}

static void finish(struct file_writer *file)
{
    struct held_columns *held = file->held;
    VECTOR_EACH (column, held->columns) {
        column->data[column->length - 1] = '\n';
        file_writer_put(file, buffer_slice(column));
        buffer_free(column);
    }
    file_writer_put(file, buffer_slice(&held->footer));
    buffer_free(&held->footer);
    VECTOR_FREE(held->columns);
    free(held);
    file->held = NULL;
}

const struct format trial_format = {
    .name = "trial",
    .number = NUMBER,
    .suffix = ".trial",
    .options = options,
    .counters = {"format_trial_values"},
    .needs_types = true,
    .choose = choose,
    .describe = describe,
    .open = open_plan,
    .close = close_plan,
    .append = append,
    .finish = finish,
};
