/* A line of JSON for each change. */
#include "dataplane/format/json/reshape.h"
#include "dataplane/format/json/row_quick.h"
#include "dataplane/format/json/row_split.h"
#include "dataplane/format/json/tail_line.h"

#define SETTING_IS_BARE 0

struct json_scratch {
    struct row_encoder encoder; /* first, for row_encoder_of */
    struct quick_writers quick;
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
    struct json_scratch *scratch = encoding->workspace->of_format[JSON_FORMAT_NUMBER];
    if (scratch == NULL) {
        scratch = encoding->workspace->of_format[JSON_FORMAT_NUMBER] = NEW(struct json_scratch);
        row_encoder_init(&scratch->encoder, text_fastest());
        scratch->quick = quick_writers_find();
    }
    struct plan *plan = plan_create(layout, encoding->source_name, encoding->diff);
    if (plan != NULL) {
        plan->is_bare = encoding->files->settings[SETTING_IS_BARE];
        plan->is_quick &= !plan->is_bare;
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

static bool append(struct run *run)
{
    const struct json_scratch *scratch = run->workspace->of_format[JSON_FORMAT_NUMBER];
    return scratch != NULL && scratch->quick.append != NULL ? scratch->quick.append(run)
                                                            : run_each(run, row_split_write);
}

const struct format json_format = {
    .name = "json",
    .number = JSON_FORMAT_NUMBER,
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
