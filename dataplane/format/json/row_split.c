#include "dataplane/format/json/row_split.h"

#include "dataplane/format/json/reshape.h"

/* For a long, nested or bare row. False if a value that should be JSON is not. */
static bool write_copied(const struct encoder *encoder, struct workspace *workspace,
                         const struct change *change)
{
    const struct plan *plan = encoder->plan;
    struct slice line = row_json_build(row_encoder_of(workspace), plan, change);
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

bool row_split_write(const struct encoder *encoder, struct workspace *workspace, struct raw_row row)
{
    const struct plan *plan = encoder->plan;
    struct change change;
    if (!raw_row_split(row, encoder->columns, workspace, &change))
        return false;
    size_t bound = row_json_bound(plan, &change);
    if (UNLIKELY(plan->nested || plan->is_bare || bound > FILE_RESERVE_MAX))
        return write_copied(encoder, workspace, &change);
    uint8_t *start = file_writer_reserve(encoder->file, bound);
    size_t length = (size_t)(row_json_write(row_encoder_of(workspace), plan, &change, start) - start);
    workspace_count(workspace, length);
    file_writer_commit(encoder->file, length);
    return true;
}
