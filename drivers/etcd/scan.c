#include "drivers/etcd/scan.h"

#include <inttypes.h>

/* etcd limits a page by its keys, not its bytes, so the count follows the sizes seen, and a page that turns
 * out too large is dropped and asked for again. Each page costs old servers a walk over all remaining keys.
 */
#define FIRST_PAGE_KEYS 64
#define PAGE_GROWTH_MAX 16
#define PAGE_WEIGHT (8 * MIB)
#define PAGE_SIZE_MAX (24 * MIB)
#define PAIR_SIZE_MAX (1024 * MIB)
/* About what a row's JSON adds. Stored scans depend on it. */
#define ROW_WEIGHT 160

static const enum source_event_kind truncate_events[] = {EVENT_CHUNK_BEGIN, EVENT_CHUNK_TRUNCATE,
                                                         EVENT_CHUNK_END, EVENT_BARRIER};

static uint64_t weight_of(const Etcd__Pair *pair)
{
    return ROW_WEIGHT + pair->key.len + pair->value.len;
}

static uint64_t mean_weight(const Etcd__RangeResponse *page)
{
    uint64_t total = 0;
    for (size_t index = 0; index < page->n_pairs; index++)
        total += weight_of(page->pairs[index]);
    return page->n_pairs > 0 ? total / page->n_pairs : ROW_WEIGHT;
}

static enum etcd_answer read_page(struct etcd_scan *self, const struct buffer *from)
{
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = grpc_bytes(from);
    request.range_end = grpc_bytes(&self->client->range_end);
    request.revision = self->revision;
    etcd_scan_close(self);
    enum etcd_answer answer;
    do {
        request.limit = self->page_keys;
        answer = etcd_client_page(self->client, &request, request.limit > 1 ? PAGE_SIZE_MAX : PAIR_SIZE_MAX,
                                  &self->page);
        self->page_keys = GREATER(request.limit / PAGE_GROWTH_MAX, 1);
    } while (answer == ETCD_TOO_LARGE && request.limit > 1);
    if (answer == ETCD_TOO_LARGE || (answer == ETCD_OK && self->page->more && self->page->n_pairs == 0)) {
        error_set(self->client->error, ERROR_TRANSIENT, "a page of its keys is malformed");
        etcd_client_blame(self->client);
        return ETCD_FAILED;
    }
    if (answer == ETCD_OK)
        self->page_keys =
            CLAMPED((int64_t)(PAGE_WEIGHT / mean_weight(self->page)), 1, request.limit * PAGE_GROWTH_MAX);
    return answer;
}

static bool turn_page(struct etcd_scan *self)
{
    struct buffer from = {0};
    buffer_assign(&from, grpc_slice(self->page->pairs[self->page->n_pairs - 1]->key));
    buffer_append_byte(&from, 0);
    enum etcd_answer answer = read_page(self, &from);
    buffer_free(&from);
    if (answer == ETCD_COMPACTED)
        error_set(self->client->error, ERROR_TRANSIENT, "etcd compacted revision %" PRId64 " during its scan",
                  self->revision);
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
    *self = (struct etcd_scan){client, rows, plan, committed, revision, .page_keys = FIRST_PAGE_KEYS};
    if (!plan.truncates || is_committed(self, plan.first_chunk))
        self->truncate_steps = COUNT_OF(truncate_events);
    return read_page(self, &client->first_key);
}

void etcd_scan_close(struct etcd_scan *self)
{
    grpc_message_free(self->page);
    self->page = NULL;
    self->next_pair = 0;
}

uint64_t etcd_scan_chunks_owed(const struct etcd_scan *self)
{
    uint64_t all = (uint64_t)self->page->count * mean_weight(self->page) / GREATER(self->plan.chunk_bytes, 1);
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
    const Etcd__Pair *pair = self->page->pairs[self->next_pair];
    unsigned variant = etcd_variant_of(pair);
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
    self->weight += weight_of(pair);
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
        if (self->next_pair == self->page->n_pairs && self->page->more && !turn_page(self))
            return EVENT_ERROR;
        bool is_over = self->next_pair == self->page->n_pairs;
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
