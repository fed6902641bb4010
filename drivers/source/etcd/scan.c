#include "drivers/source/etcd/scan.h"

#include <inttypes.h>

static const enum source_event_kind truncate_events[] = {EVENT_CHUNK_BEGIN, EVENT_CHUNK_TRUNCATE,
                                                         EVENT_CHUNK_END, EVENT_BARRIER};

static bool turn_page(struct etcd_scan *self)
{
    enum etcd_answer answer = etcd_pages_turn(&self->pages);
    self->next_pair = 0;
    if (answer == ETCD_COMPACTED)
        error_set(self->pages.client->error, ERROR_TRANSIENT,
                  "etcd compacted revision %" PRId64 " during its scan", self->pages.revision);
    return answer == ETCD_OK;
}

static bool is_committed(const struct etcd_scan *self, uint64_t chunk)
{
    return span_set_covers(self->committed, span_of(chunk, chunk + 1));
}

enum etcd_answer etcd_scan_open(struct etcd_scan *self, struct etcd_client *client, struct etcd_rows *rows,
                                struct etcd_scan_plan plan, const struct span_set *committed,
                                int64_t revision)
{
    *self = (struct etcd_scan){.rows = rows, .plan = plan, .committed = committed};
    if (!plan.truncates || is_committed(self, plan.first_chunk))
        self->truncate_steps = COUNT_OF(truncate_events);
    return etcd_pages_open(&self->pages, client, revision);
}

void etcd_scan_close(struct etcd_scan *self)
{
    etcd_pages_close(&self->pages);
}

uint64_t etcd_scan_chunks_owed(const struct etcd_scan *self)
{
    uint64_t all = (uint64_t)self->pages.page->count * etcd_page_mean_weight(self->pages.page) /
                   GREATER(self->plan.chunk_bytes, 1);
    return all - LESSER(all, span_set_size(self->committed)) + 1;
}

static enum source_event_kind end_chunk(struct etcd_scan *self, struct source_event *event)
{
    event->lane = (unsigned)__builtin_ctz(self->open_lanes);
    self->open_lanes &= self->open_lanes - 1;
    return EVENT_CHUNK_END;
}

/* EVENT_NONE if its chunk is committed. */
static enum source_event_kind give_pair(struct etcd_scan *self, struct source_event *event)
{
    const Etcd__Pair *pair = self->pages.page->pairs[self->next_pair];
    unsigned variant = etcd_variant_of(self->rows, pair);
    *event =
        (struct source_event){.layout = &self->rows->layouts[variant],
                              .chunk = self->plan.first_chunk + 1 + self->stretch * ETCD_VARIANTS + variant,
                              .lane = variant};
    bool is_open = (self->open_lanes >> variant & 1) != 0;
    if (!is_open && !is_committed(self, event->chunk)) {
        self->open_lanes |= 1U << variant;
        return EVENT_CHUNK_BEGIN;
    }
    self->next_pair++;
    self->weight += etcd_pair_weight(pair);
    if (is_open)
        event->new_row = etcd_rows_line(self->rows, pair, variant);
    return is_open ? EVENT_CHUNK_ROW : EVENT_NONE;
}

enum source_event_kind etcd_scan_next(struct etcd_scan *self, struct source_event *event)
{
    if (self->truncate_steps < COUNT_OF(truncate_events)) {
        *event = (struct source_event){.layout = self->rows->layouts, .chunk = self->plan.first_chunk};
        return truncate_events[self->truncate_steps++];
    }
    enum source_event_kind kind = EVENT_NONE;
    while (kind == EVENT_NONE) {
        if (self->next_pair == self->pages.page->n_pairs && self->pages.page->more && !turn_page(self))
            return EVENT_ERROR;
        bool is_over = self->next_pair == self->pages.page->n_pairs;
        if (is_over || self->weight >= self->plan.chunk_bytes) {
            if (self->open_lanes != 0)
                return end_chunk(self, event);
            self->stretch++;
            self->weight = 0;
        }
        kind = is_over ? EVENT_END : give_pair(self, event);
    }
    return kind;
}
