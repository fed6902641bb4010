#include "dataplane/relay/router.h"

#include <inttypes.h>

#include "dataplane/relay/keys.h"

static const struct slice nothing = {NULL, 0};

static bool adopt_routes(struct router *self, struct assignment *assignment)
{
    VECTOR_EACH (route, assignment->routes)
        if (route->core >= self->outbox.cores)
            return false;
    VECTOR_FREE(self->routes);
    self->routes = assignment->routes;
    assignment->routes = (struct placement){0};
    self->routes_version++;
    self->chunk_cores = assignment->chunk_cores;
    return true;
}

struct router *router_create(struct link *link, struct message *start, size_t datagram_max)
{
    struct router *self = NEW(struct router);
    outbox_init(&self->outbox, link, start, datagram_max);
    self->start = &start->start.source;
    self->committed = start->start.committed;
    self->replay_end = frontier_greatest_in(self->committed, source_span(self->start->source_id));
    log_mark_assign(&self->log,
                    &(struct log_mark){self->start->position, self->start->clock, self->start->token});
    self->scanning = self->start->owes_scan;
    self->follows_gap = self->start->follows_gap;
    if (adopt_routes(self, &start->start.assignment))
        return self;
    router_destroy(self);
    return NULL;
}

void router_destroy(struct router *self)
{
    if (self == NULL)
        return;
    outbox_free(&self->outbox);
    VECTOR_FREE(self->routes);
    VECTOR_FREE(self->tables);
    log_mark_free(&self->log);
    log_mark_free(&self->tick);
    VECTOR_FREE(self->meter.samples);
    free(self);
}

static void put_witness(struct router *self, unsigned core)
{
    uint8_t record[WITNESS_RECORD_SIZE];
    record_write_header(record, sizeof record, RECORD_WITNESS, 0);
    store_le64(record + RECORD_HEADER_SIZE, self->witness.position);
    store_le64(record + RECORD_HEADER_SIZE + 8, self->witness.digest);
    outbox_put(&self->outbox, core, slice_of(record, sizeof record), nothing, nothing);
    self->unwitnessed_cores &= ~(UINT64_C(1) << core);
}

static struct stream_mark take_mark(struct router *self)
{
    while (self->unwitnessed_cores != 0)
        put_witness(self, (unsigned)__builtin_ctzll(self->unwitnessed_cores));
    self->mark_owed = false;
    return (struct stream_mark){.through = self->through, .log = self->log};
}

void router_put_mark(struct router *self)
{
    outbox_put_mark(&self->outbox, take_mark(self));
}

void router_put_barrier(struct router *self, enum barrier_reason reason)
{
    self->finished |= reason == BARRIER_END_TIME || reason == BARRIER_EXHAUSTED;
    outbox_put_barrier(&self->outbox, take_mark(self), (struct barrier){.reason = reason});
}

/* The control core applies a state all at once. A clock that travelled in the streams instead could be
 * committed by some cores only, and a replay would then stamp rows below the others' spans. */
static void put_state(struct router *self, struct source_state state, bool has_catalog,
                      enum barrier_reason reason)
{
    self->ticking = state.ticks;
    log_mark_assign(&self->tick, &(struct log_mark){.position = state.position, .token = state.token});
    outbox_put_barrier(&self->outbox, take_mark(self),
                       (struct barrier){.reason = reason, .has_catalog = has_catalog, .state = state});
}

static void put_tick(struct router *self, int64_t wall, enum barrier_reason reason)
{
    put_state(self,
              (struct source_state){
                  .ticks = true, .time = wall, .position = self->log.position, .token = self->log.token},
              false, reason);
}

bool router_raise(struct router *self, int64_t wall)
{
    if (self->through.wall >= wall) {
        router_put_barrier(self, BARRIER_ORDER);
        return true;
    }
    if (self->in_transaction || self->scanning || timestamp_less(self->through, self->replay_end))
        return false;
    put_tick(self, wall, BARRIER_ORDER);
    return true;
}

bool router_pass_barrier(struct router *self, struct assignment *assignment)
{
    if (!self->outbox.at_barrier || !adopt_routes(self, assignment))
        return false;
    if (self->ticking) {
        self->tick.clock = assignment->clock;
        log_mark_assign(&self->log, &self->tick);
        self->through = timestamp_at(assignment->clock, 0);
        self->ticking = false;
    }
    outbox_pass_barrier(&self->outbox);
    return true;
}

static uint64_t key_of_range(const struct router *self, const struct layout *layout, unsigned range)
{
    return range_key(self->start->source_id, layout->table, range);
}

static inline uint32_t place_of(const struct layout *layout)
{
    return layout->table + layout->variant;
}

static struct routed_table *routed_table(struct router *self, const struct layout *layout)
{
    while (UNLIKELY(place_of(layout) >= self->tables.count))
        (void)VECTOR_PUSH(self->tables);
    struct routed_table *table = &self->tables.items[place_of(layout)];
    if (UNLIKELY(table->routes_seen != self->routes_version)) {
        const struct placed_span *first = placement_find(&self->routes, key_of_range(self, layout, 0));
        table->routes_seen = self->routes_version;
        table->first_owner = (uint8_t)first->core;
        table->spread = first->span.end <= key_of_range(self, layout, TABLE_RANGES - 1);
    }
    if (UNLIKELY(table->serial != layout->serial)) {
        table->serial = layout->serial;
        table->bound_cores = 0;
    }
    return table;
}

static unsigned owner_of(const struct router *self, const struct layout *layout, unsigned range)
{
    return placement_find(&self->routes, key_of_range(self, layout, range))->core;
}

static bool is_replay(const struct router *self, struct timestamp time)
{
    return !timestamp_less(self->replay_end, time);
}

static bool is_wanted(const struct router *self, const struct layout *layout, unsigned range,
                      struct timestamp time)
{
    return timestamp_less(self->start->settings.cursor, time) &&
           (!is_replay(self, time) ||
            timestamp_less(frontier_at(self->committed, key_of_range(self, layout, range)), time));
}

static void bind(struct router *self, unsigned core, const struct layout *layout)
{
    struct buffer body = {0};
    struct codec codec = codec_writer(&body);
    layout_code_typed(&codec, (struct layout *)layout);
    outbox_put_copy(&self->outbox, core, RECORD_BIND, TABLE_SLOT(place_of(layout)), buffer_slice(&body));
    buffer_free(&body);
}

static inline void put_change(struct router *self, struct routed_table *table, const struct layout *layout,
                              enum record_kind kind, unsigned range, struct timestamp time,
                              const struct source_event *rows)
{
    self->through = time;
    if (UNLIKELY(!is_wanted(self, layout, range, time)))
        return;
    unsigned core = table->spread ? owner_of(self, layout, range) : table->first_owner;
    if (UNLIKELY((table->bound_cores >> core & 1) == 0)) {
        bind(self, core, layout);
        table->bound_cores |= UINT64_C(1) << core;
    }
    if (core_set_has(self->unwitnessed_cores, core))
        put_witness(self, core);
    uint8_t head[CHANGE_HEADER_SIZE];
    record_write_header(head, sizeof head + rows->old_row.length + rows->new_row.length, kind,
                        TABLE_SLOT(place_of(layout)));
    record_write_time(head, time);
    outbox_put(&self->outbox, core, slice_of(head, sizeof head), rows->old_row, rows->new_row);
}

static bool refuse_size(struct router *self, const struct layout *layout, const struct value *row,
                        size_t size)
{
    struct buffer key = {0};
    key_describe(layout, row, &key);
    error_set(&self->error, ERROR_FATAL,
              "a row of %s with key %s has %zu bytes, more than max_row_size (%" PRIu64
              "); raise it with --with "
              "max_row_size=SIZE, or leave the table out",
              layout->topic, buffer_text(&key), size, self->start->settings.max_row_bytes);
    buffer_free(&key);
    return false;
}

static bool refuse_malformed(struct router *self, const struct layout *layout)
{
    return error_set(&self->error, ERROR_TRANSIENT,
                     "the source sent a row that does not fit the columns of %s", layout->topic);
}

/* The old key's delete has the timestamp just before. A reader takes unchanged values from the old row,
 * so where there are some, it must see the two in order. */
static void put_move(struct router *self, struct routed_table *table, const struct source_event *event,
                     struct timestamp time, bool has_unchanged)
{
    const struct layout *layout = event->layout;
    unsigned old_range = key_range(layout, self->old_values);
    unsigned new_range = key_range(layout, self->new_values);
    put_change(self, table, layout, RECORD_DELETE, old_range, timestamp_at(time.wall, time.logical - 1),
               &(struct source_event){.old_row = event->old_row});
    if (has_unchanged && owner_of(self, layout, old_range) != owner_of(self, layout, new_range) &&
        is_wanted(self, layout, new_range, time))
        router_put_barrier(self, BARRIER_IN_CHANGE);
    put_change(self, table, layout, RECORD_MOVE, new_range, time, event);
}

/* For a change whose values matter to where it goes. */
static bool route_by_values(struct router *self, struct routed_table *table, const struct source_event *event,
                            struct timestamp time, bool is_sampled)
{
    const struct layout *layout = event->layout;
    size_t columns = layout->columns.count;
    struct slice old_row = event->old_row;
    struct slice new_row = event->new_row;
    bool has_old = old_row.length > 0;
    bool has_new = new_row.length > 0;
    if ((!has_old && !has_new) || (has_old && !tuple_split(&old_row, self->old_values, columns)) ||
        (has_new && !tuple_split(&new_row, self->new_values, columns)))
        return refuse_malformed(self, layout);
    bool has_unchanged =
        has_old && has_new && row_fill_unchanged(columns, self->new_values, self->old_values);
    const struct value *row = has_new ? self->new_values : self->old_values;
    unsigned range = key_range(layout, row);
    size_t size = GREATER(event->old_row.length, event->new_row.length);
    if (is_sampled)
        load_meter_sample(&self->meter, key_of_range(self, layout, range), size);
    if (size > self->start->settings.max_row_bytes && is_wanted(self, layout, range, time))
        return refuse_size(self, layout, row, size);

    if (has_old && has_new && !key_equal(layout, self->old_values, self->new_values))
        put_move(self, table, event, time, has_unchanged);
    else
        put_change(self, table, layout,
                   !has_old  ? RECORD_NEW_ROW
                   : has_new ? RECORD_UPDATE
                             : RECORD_DELETE,
                   range, time, event);
    return true;
}

static inline bool take_change(struct router *self, const struct source_event *event)
{
    struct timestamp time = timestamp_at(self->wall, 2 * ++self->changes);
    struct routed_table *table = routed_table(self, event->layout);
    bool is_sampled = load_meter_is_due(&self->meter);
    self->rows++;
    if (table->spread || is_sampled || event->old_row.length > 0 || is_replay(self, time) ||
        event->new_row.length > self->start->settings.max_row_bytes)
        return route_by_values(self, table, event, time, is_sampled);
    put_change(self, table, event->layout, RECORD_NEW_ROW, 0, time, event);
    return true;
}

static void take_truncate(struct router *self, const struct layout *layout)
{
    struct timestamp time = timestamp_at(self->wall, 2 * ++self->changes);
    struct routed_table *table = routed_table(self, layout);
    bool crosses_cores = table->spread && is_wanted(self, layout, 0, time);
    if (crosses_cores)
        router_put_barrier(self, BARRIER_IN_CHANGE);
    put_change(self, table, layout, RECORD_TRUNCATE, 0, time, &(struct source_event){0});
    if (crosses_cores)
        router_put_barrier(self, BARRIER_ORDER);
}

static bool refuse_end_in_scan(struct router *self)
{
    return error_set(
        &self->error, ERROR_FATAL,
        "a scan was interrupted, and cannot finish before the feed's end; give a later end_time or "
        "--until");
}

static void take_begin(struct router *self, const struct source_event *event)
{
    self->wall = GREATER(event->time, self->log.clock + 1);
    self->witness = event->witness;
    self->unwitnessed_cores = event->witness.digest != 0 ? core_set_first(self->outbox.cores) : 0;
    self->changes = 0;
    self->in_transaction = true;
}

/* At a transaction's first change, not at its start: an empty one takes no tick, so the next can still be
 * stamped before the end. */
static bool reach_end(struct router *self)
{
    int64_t end_time = self->start->settings.end_time;
    if (self->scanning)
        return refuse_end_in_scan(self);
    if (self->through.wall < end_time)
        self->through = timestamp_at(end_time, 0);
    router_put_barrier(self, BARRIER_END_TIME);
    return true;
}

static void take_commit(struct router *self, const struct source_event *event)
{
    self->in_transaction = false;
    self->log.position = event->position;
    if (event->token.length > 0)
        buffer_assign(&self->log.token, event->token);
    self->mark_owed = true;
    if (self->changes > 0) {
        self->log.clock = self->wall;
        self->through = timestamp_at(self->wall + 1, 0);
    }
}

static bool take_state(struct router *self, const struct source_state *state)
{
    int64_t end_time = self->start->settings.end_time;
    INVARIANT(!state->ticks || !self->in_transaction);
    if (state->ticks && state->time >= end_time) {
        if (self->scanning)
            return refuse_end_in_scan(self);
        self->finished = true;
        put_tick(self, end_time, BARRIER_END_TIME);
        return true;
    }
    self->scanning = state->scanning;
    self->follows_gap &= state->scanning || state->catalog.length == 0;
    put_state(self, *state, state->catalog.length > 0, BARRIER_ORDER);
    return true;
}

/* The core with the fewest open chunks, and of those the one with the least waiting. */
static unsigned idlest_core(struct router *self)
{
    unsigned best = 0;
    uint64_t least = UINT64_MAX;
    for (unsigned turn = 1; turn <= self->outbox.cores; turn++) {
        unsigned core = (self->last_chunk_core + turn) % self->outbox.cores;
        const struct sender *sender = &self->outbox.senders[core];
        uint64_t waiting = sender->written + sender->ring.size - sender->credit_limit;
        uint64_t work = (uint64_t)self->open_chunks[core] << 32 | waiting / (sender->ring.size / 2);
        if (work < least && core_set_has(self->chunk_cores, core)) {
            least = work;
            best = core;
        }
    }
    return self->last_chunk_core = best;
}

static void take_chunk_begin(struct router *self, const struct source_event *event)
{
    unsigned core = self->lane_cores[event->lane] = (uint8_t)idlest_core(self);
    self->open_chunks[core]++;
    struct buffer body = {0};
    struct codec codec = codec_writer(&body);
    chunk_heading_code(&codec, &(struct chunk_heading){event->chunk, self->log.clock, *event->layout});
    outbox_put_copy(&self->outbox, core, RECORD_CHUNK_BEGIN, event->lane, buffer_slice(&body));
    buffer_free(&body);
}

static inline void put_in_chunk(struct router *self, unsigned lane, enum record_kind kind, struct slice body)
{
    uint8_t head[RECORD_HEADER_SIZE];
    record_write_header(head, sizeof head + body.length, kind, lane);
    outbox_put(&self->outbox, self->lane_cores[lane], slice_of(head, sizeof head), body, nothing);
}

/* A line may be twice as long as its values, by its escapes. The limit is on the values. */
static bool check_long_line(struct router *self, const struct source_event *event)
{
    const struct layout *layout = event->layout;
    struct buffer scratch = {0};
    bool fits = line_split(event->new_row, self->new_values, layout->columns.count, &scratch) ||
                refuse_malformed(self, layout);
    size_t size = 0;
    for (size_t index = 0; fits && index < layout->columns.count; index++)
        size += self->new_values[index].length;
    if (size > self->start->settings.max_row_bytes)
        fits = refuse_size(self, layout, self->new_values, size);
    buffer_free(&scratch);
    return fits;
}

bool router_take(struct router *self, enum source_event_kind kind, const struct source_event *event)
{
    if (UNLIKELY(self->changes >= LOGICAL_MAX / 2))
        return error_set(&self->error, ERROR_FATAL,
                         "a transaction has more than %" PRIu64
                         " changes; add --rescan, or run `tidemark feed rescan`",
                         LOGICAL_MAX / 2);
    if (UNLIKELY(self->wall >= self->start->settings.end_time) &&
        (kind == EVENT_CHANGE || kind == EVENT_TRUNCATE || kind == EVENT_PASS))
        return reach_end(self);
    switch (kind) {
    case EVENT_CHANGE:
        return take_change(self, event);
    case EVENT_CHUNK_ROW:
        if (UNLIKELY(event->new_row.length > self->start->settings.max_row_bytes) &&
            !check_long_line(self, event))
            return false;
        self->rows++;
        put_in_chunk(self, event->lane, RECORD_CHUNK_ROW, event->new_row);
        break;
    case EVENT_BEGIN:
        take_begin(self, event);
        break;
    case EVENT_PASS:
        self->changes++;
        break;
    case EVENT_TRUNCATE:
        take_truncate(self, event->layout);
        break;
    case EVENT_COMMIT:
        take_commit(self, event);
        break;
    case EVENT_STATE:
        return take_state(self, event->state);
    case EVENT_BARRIER:
        router_put_barrier(self, BARRIER_ORDER);
        break;
    case EVENT_PROBED:
        router_put_barrier(self, BARRIER_PROBED);
        break;
    case EVENT_END:
        router_put_barrier(self, BARRIER_EXHAUSTED);
        break;
    case EVENT_CHUNK_BEGIN:
        take_chunk_begin(self, event);
        break;
    case EVENT_CHUNK_TRUNCATE:
        put_in_chunk(self, event->lane, RECORD_CHUNK_TRUNCATE,
                     self->follows_gap && event->where.length == 0 ? TRUNCATE_AFTER_GAP : event->where);
        break;
    case EVENT_CHUNK_END:
    case EVENT_CHUNK_DISCARD:
        put_in_chunk(self, event->lane, kind == EVENT_CHUNK_END ? RECORD_CHUNK_END : RECORD_CHUNK_DISCARD,
                     nothing);
        self->open_chunks[self->lane_cores[event->lane]]--;
        break;
    case EVENT_NONE:
    case EVENT_ERROR:
        break;
    }
    return true;
}
