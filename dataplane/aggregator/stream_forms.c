/* The rows that are not written in place as wrapped JSON: long or nested ones, bare ones, and CSV. */
#include "dataplane/aggregator/stream.h"
#include "dataplane/format/json/reshape.h"

/* A header goes out with its file's first row, so that no file is sealed between the two. */
static size_t write_csv(struct workbench *bench, const struct slot *slot, const struct change *change)
{
    size_t bound = row_csv_bound(slot->csv, change->size);
    bool needs_header = slot->outlet->file == NULL && slot->csv->header.length > 0;
    if (LIKELY(bound <= OUTLET_RESERVE_MAX && !needs_header)) {
        uint8_t *start = outlet_reserve(slot->outlet, bound);
        size_t length = (size_t)(row_csv_write(slot->csv, change->after, start) - start);
        outlet_commit(slot->outlet, length);
        return length;
    }
    struct buffer *line = &bench->reshaped;
    buffer_assign(line, needs_header ? buffer_slice(&slot->csv->header) : slice_of(NULL, 0));
    uint8_t *start = buffer_reserve(line, bound);
    line->length += (size_t)(row_csv_write(slot->csv, change->after, start) - start);
    outlet_append(slot->outlet, buffer_slice(line));
    return line->length;
}

bool slot_write_indirectly(struct workbench *bench, const struct slot *slot, const struct change *change)
{
    if (slot->csv != NULL) {
        /* Only an export that is about to be refused has more than new rows: see shard_would_spoil_csv. */
        if (change->after != NULL && change->before == NULL)
            workbench_count(bench, write_csv(bench, slot, change));
        return true;
    }
    struct slice line = row_json_build(&bench->encoder, slot->plan, change);
    struct reshaped row;
    if (slot->is_bare) {
        if (!reshape_row(ENVELOPE_BARE, line, &bench->reshaped, &row))
            return false;
        buffer_append_byte(&bench->reshaped, '\n');
        line = buffer_slice(&bench->reshaped);
    }
    outlet_append(slot->outlet, line);
    workbench_count(bench, line.length);
    return true;
}
