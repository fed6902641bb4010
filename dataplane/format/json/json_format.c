/* A line of JSON for each change. */
#include "dataplane/format/encoder.h"
#include "dataplane/format/json/reshape.h"
#include "dataplane/format/json/row_quick.h"
#include "dataplane/format/json/tail_line.h"

#define NUMBER 0
#define SETTING_IS_BARE 0

struct json_scratch {
    struct quick_writers quick;
    struct row_encoder encoder;
};

static const struct option_spec options[] = {
    {"envelope", OPTION_CHOICE, offsetof(struct format_choice, messages), "wrapped",
     "wrapped|bare|row|key_only", 0,
     "what surrounds a row; row and key_only are for {brokers} and standard output"},
    {0},
};

/* A spool's rows are wrapped, and get their envelope as they become messages. */
static bool choose(const struct format_request *request, struct format_choice *choice, struct error *error)
{
    if (!option_fill(options, request->options, choice, error))
        return false;
    enum row_envelope envelope = choice->messages;
    choice->files.settings[SETTING_IS_BARE] = envelope == ENVELOPE_BARE && !request->sends_messages;
    if (envelope == ENVELOPE_WRAPPED || envelope == ENVELOPE_BARE)
        return true;
    if (!request->sends_messages)
        return error_set(error, ERROR_USAGE,
                         "envelope=%s is for Kafka and standard output, where a key stands beside its "
                         "value; files take wrapped or bare",
                         envelope_name(envelope));
    return !request->diff ||
           error_set(error, ERROR_USAGE, "envelope=%s has no place for diff's old row; use wrapped or bare",
                     envelope_name(envelope));
}

static const char *describe(const struct file_format *files)
{
    return files->settings[SETTING_IS_BARE] ? "format=json --with envelope=bare"
                                            : "format=json --with envelope=wrapped";
}

static void *open_plan(const struct layout *layout, const struct encoding *encoding)
{
    struct json_scratch *scratch = encoding->workspace->of_format[NUMBER];
    if (scratch == NULL) {
        scratch = encoding->workspace->of_format[NUMBER] = NEW(struct json_scratch);
        row_encoder_init(&scratch->encoder, text_fastest());
        scratch->quick = quick_writers_find();
    }
    struct plan *plan = plan_create(layout, encoding->source_name, encoding->diff);
    if (plan != NULL) {
        plan->is_bare = encoding->files->settings[SETTING_IS_BARE];
        plan->is_quick &= !plan->is_bare && scratch->quick.of_tuple != NULL;
    }
    return plan;
}

static void close_plan(void *plan)
{
    plan_destroy(plan);
}

static void trim(void *scratch)
{
    row_encoder_trim(&((struct json_scratch *)scratch)->encoder);
}

/* For a long, nested or bare row. False if a value that should be JSON is not. */
static bool write_copied(const struct encoder *encoder, struct workspace *workspace,
                         const struct change *change)
{
    struct json_scratch *scratch = workspace->of_format[NUMBER];
    const struct plan *plan = encoder->plan;
    struct slice line = row_json_build(&scratch->encoder, plan, change);
    struct reshaped row;
    if (plan->is_bare) {
        if (!reshape_row(ENVELOPE_BARE, line, &workspace->line, &row))
            return false;
        buffer_append_byte(&workspace->line, '\n');
        line = buffer_slice(&workspace->line);
    }
    file_writer_append(encoder->file, line);
    workspace_count(workspace, line.length);
    return true;
}

static inline __attribute__((always_inline)) bool write_row(const struct encoder *encoder,
                                                            struct workspace *workspace, struct raw_row row)
{
    struct json_scratch *scratch = workspace->of_format[NUMBER];
    const struct plan *plan = encoder->plan;
    uint8_t *start = NULL;
    uint8_t *end = NULL;
    /* Only into a buffer that has the room already, so that a malformed row opens no file. */
    if (LIKELY((row.kind == RECORD_NEW_ROW || row.kind == RECORD_CHUNK_ROW) && plan->is_quick))
        start =
            file_writer_room(encoder->file, row_json_bound(plan, &(struct change){.size = row.bytes.length}));
    if (LIKELY(start != NULL))
        end = (row.kind <= RECORD_TRUNCATE ? scratch->quick.of_tuple : scratch->quick.of_line)(
            &scratch->encoder, plan, row.time, row.bytes, start);
    if (UNLIKELY(end == NULL)) {
        struct change change;
        if (!raw_row_split(row, encoder->columns, workspace, &change))
            return false;
        size_t bound = row_json_bound(plan, &change);
        if (UNLIKELY(plan->nested || plan->is_bare || bound > FILE_RESERVE_MAX))
            return write_copied(encoder, workspace, &change);
        start = file_writer_reserve(encoder->file, bound);
        end = row_json_write(&scratch->encoder, plan, &change, start);
    }
    workspace_count(workspace, (size_t)(end - start));
    file_writer_commit(encoder->file, (size_t)(end - start));
    return true;
}

static bool append(struct run *run)
{
    return run_each(run, write_row);
}

const struct format json_format = {
    .name = "json",
    .number = NUMBER,
    .suffix = ".ndjson",
    .options = options,
    .deletes_by_value = true,
    .choose = choose,
    .describe = describe,
    .reader = {.is_text = true, .has_changes = true, .print_line = tail_line_print},
    .open = open_plan,
    .close = close_plan,
    .append = append,
    .trim = trim,
};
