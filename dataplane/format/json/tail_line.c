#include "dataplane/format/json/tail_line.h"

#include "dataplane/format/json/reshape.h"
#include "dataplane/format/json/shape.h"

#define BARE_ENDING "}}\n"

static void append_after(struct buffer *output, const char *text, struct slice bytes)
{
    buffer_append_text(output, text);
    buffer_append(output, bytes.data, bytes.length);
}

/* `row` lacks its two closing braces. */
static void append_bare(const struct line_printer *self, struct slice row, struct buffer *output)
{
    buffer_append(output, row.data, row.length);
    append_after(output, ",", buffer_slice(&self->label));
    buffer_append_text(output, BARE_ENDING);
}

static void append_message(const struct line_printer *self, const struct reshaped *row, struct buffer *output)
{
    append_after(output, "{", buffer_slice(&self->label));
    append_after(output, ",\"key\":", row->is_truncate ? slice_of("null", 4) : row->key);
    if (row->source.length > 0)
        append_after(output, ",\"source\":", row->source);
    if (row->value.data != NULL)
        append_after(output, ",\"value\":", row->value);
    else if (self->envelope == ENVELOPE_ROW)
        buffer_append_text(output, ",\"value\":null");
    buffer_append_text(output, "}\n");
}

bool tail_line_print(struct line_printer *self, struct slice line, struct buffer *output)
{
    const size_t ending = sizeof BARE_ENDING - 1;
    struct reshaped row;
    if (line.length <= ending || line.data[0] != '{' || line.data[line.length - 1] != '\n')
        return false;
    if (self->label.length == 0 && self->topic.length > 0) {
        buffer_append_text(&self->label, "\"topic\":");
        append_json_name(&self->label, self->topic);
    }
    if (self->topic.length == 0) {
        append_after(output, "", reshape_resolved(self->envelope, line, &self->scratch));
        buffer_append_byte(output, '\n');
    } else if (self->envelope == ENVELOPE_WRAPPED) {
        append_after(output, "{", buffer_slice(&self->label));
        append_after(output, ",", slice_after(line, 1));
    } else if (memcmp(line.data + line.length - ending, BARE_ENDING, ending) == 0) {
        /* A folder's rows are bare already. A wrapped one ends with a string. */
        append_bare(self, slice_of(line.data, line.length - ending), output);
    } else if (!reshape_row(self->envelope, line, &self->scratch, &row)) {
        return false;
    } else if (self->envelope == ENVELOPE_BARE) {
        append_bare(self, slice_of(row.value.data, row.value.length - 2), output);
    } else {
        append_message(self, &row, output);
    }
    return true;
}
