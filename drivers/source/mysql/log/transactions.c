/* The reading is in one of these states:
 *
 *   BETWEEN       It looks for a GTID.
 *   OUT_OF_TURN   It shelves a transaction that a replay expects later, or not at all.
 *   HEAD          It has a GTID, and needs the next event for the transaction's time.
 *   READY         The head waits to be begun.
 *   BODY          It gives the transaction's events.
 *   XA            It shelves the events of an XA transaction, which may or may not commit at its end.
 *   DONE          The last event is given, and the end is not.
 *
 * Invariants:
 *   1. No transaction begins that the itinerary does not expect.
 *   2. Only one transaction is taken from a shelf at a time, and the main dump waits meanwhile. */
#include "drivers/source/mysql/log/transactions.h"

#include "drivers/source/mysql/log/witness.h"

#define EVENTS_PER_PAUSE 4096
#define LOST_XA "an XA transaction was committed whose rows are not in the log that the feed has"

static void return_to_dump(struct transactions *self)
{
    buffer_free(&self->kept);
    self->kept_rest = slice_of(NULL, 0);
    dump_close(self->side_dump);
    self->side_dump = NULL;
}

void transactions_close(struct transactions *self)
{
    return_to_dump(self);
    dump_close(self->dump);
    shelf_free(&self->early);
    shelf_free(&self->prepared);
    gtid_set_free(&self->seen);
    log_place_free(&self->place);
    *self = (struct transactions){0};
}

/* Takes over its events. */
static void turn_to(struct transactions *self, struct shelved shelved)
{
    return_to_dump(self);
    self->kept = shelved.events;
    self->kept_rest = buffer_slice(&self->kept);
    self->sought = shelved.entry.gtid;
    if (self->kept.length == 0)
        self->side_dump = dump_open_for(self->client, &shelved.entry);
}

static enum dump_step read_side_dump(struct transactions *self)
{
    enum dump_step step;
    for (size_t events = 1; (step = dump_next(self->side_dump, &self->event)) == DUMP_EVENT; events++) {
        if (self->event.kind == BINLOG_GTID && gtid_equal(&self->event.group.gtid, &self->sought))
            self->sought.number = 0;
        if (self->sought.number == 0)
            return step;
        if (events % EVENTS_PER_PAUSE == 0 && !sql_client_pause(self->client, 0))
            return DUMP_FAILED;
    }
    if (step == DUMP_ENDED)
        error_set(self->client->error, ERROR_GAP, "the log of %s lacks the transaction %s; " RESCAN_REMEDY,
                  self->client->label, gtid_format(&self->sought, (char[GTID_TEXT_SIZE]){0}));
    return step == DUMP_IDLE ? step : DUMP_FAILED;
}

static inline enum dump_step read_event(struct transactions *self)
{
    if (self->has_event) {
        self->has_event = false;
        return DUMP_EVENT;
    }
    if (UNLIKELY(self->kept_rest.length > 0)) {
        shelved_event_take(&self->kept_rest, &self->event);
        return DUMP_EVENT;
    }
    if (UNLIKELY(sql_client_failed(self->client)))
        return DUMP_FAILED;
    return UNLIKELY(self->side_dump != NULL) ? read_side_dump(self) : dump_next(self->dump, &self->event);
}

static inline void note_offset(struct transactions *self)
{
    const struct binlog_event *event = &self->event;
    if (UNLIKELY(self->kept.length > 0 || self->side_dump != NULL))
        return;
    if (UNLIKELY(event->kind == BINLOG_ROTATE || event->kind == BINLOG_HEARTBEAT))
        self->offset = log_offset_of(event->file.name, event->file.offset);
    else if (!event->is_artificial)
        self->offset.offset = GREATER(self->offset.offset, event->end_offset);
}

/* A server that lacks the log says so in place of its first event. */
bool transactions_open(struct transactions *self)
{
    self->dump = dump_open_after(self->client, &self->place.executed);
    return self->has_event = self->dump != NULL && dump_await(self->dump, &self->event) == DUMP_EVENT;
}

static enum transaction_step refuse_disorder(struct transactions *self)
{
    error_set(self->client->error, ERROR_UNREADABLE,
              "the log of %s has an event of type %u out of place, near the transaction %s; " RESCAN_REMEDY,
              self->client->label, self->event.type,
              gtid_format(&self->group.gtid, (char[GTID_TEXT_SIZE]){0}));
    return STEP_FAILED;
}

static enum transaction_step report_loss(struct transactions *self, const char *loss)
{
    self->loss = loss;
    return STEP_LOSS;
}

static enum transaction_step report_incident(struct transactions *self)
{
    return report_loss(self, "the server has logged an incident, by which changes are missing from its log");
}

static void take_gtid(struct transactions *self)
{
    const struct binlog_gtid *gtid = &self->event.group.gtid;
    self->group = self->event.group;
    self->heartbeats = 0;
    self->state = READING_HEAD;
    if (UNLIKELY(self->group.is_anonymous)) {
        error_set(self->client->error, ERROR_GAP,
                  "the log of %s has a transaction without a GTID, so gtid_mode was off; " RESCAN_REMEDY,
                  self->client->label);
    } else if (UNLIKELY(transactions_are_replayed(self)) && !log_place_expects(&self->place, gtid)) {
        if (self->early.count == 0)
            gtid_set_assign(&self->seen, &self->place.executed);
        const struct gtid_set *before = gtid_set_has(&self->seen, gtid) ? &self->place.executed : &self->seen;
        shelf_begin(&self->early, log_entry_after(before, gtid));
        shelf_add(&self->early, &self->event);
        self->state = READING_OUT_OF_TURN;
    }
    if (UNLIKELY(self->early.count > 0) && !gtid_set_has(&self->seen, gtid))
        gtid_set_add(&self->seen, gtid, 1);
}

static void turn_to_early(struct transactions *self)
{
    struct shelved *shelved = transactions_are_replayed(self)
                                  ? shelf_find(&self->early, log_place_expected(&self->place))
                                  : self->early.items;
    if (shelved != NULL)
        turn_to(self, shelf_take(&self->early, shelved));
}

enum transaction_step transactions_peek(struct transactions *self)
{
    if (UNLIKELY(self->early.count > 0) && self->state == READING_BETWEEN && self->kept.length == 0 &&
        self->side_dump == NULL)
        turn_to_early(self);
    while (self->state != READING_READY) {
        enum dump_step step = read_event(self);
        if (step != DUMP_EVENT)
            return step == DUMP_IDLE ? STEP_IDLE : STEP_FAILED;
        enum binlog_kind kind = self->event.kind;
        if (kind == BINLOG_GTID && self->state != READING_HEAD) {
            take_gtid(self);
        } else if (kind < BINLOG_GTID) {
            struct log_offset before = self->offset;
            if (self->state != READING_HEAD)
                note_offset(self);
            self->heartbeats += kind == BINLOG_HEARTBEAT && !log_offset_less(before, self->offset);
        } else if (LIKELY(self->state == READING_HEAD && kind != BINLOG_GTID)) {
            int64_t time = transaction_time(&self->group, &self->event);
            self->head = (struct transaction_head){self->group.gtid, time,
                                                   transaction_digest(&self->group.gtid, time)};
            self->has_event = true;
            self->state = READING_READY;
        } else if (self->state == READING_OUT_OF_TURN) {
            shelf_add(&self->early, &self->event);
        } else {
            return kind == BINLOG_INCIDENT ? report_incident(self) : refuse_disorder(self);
        }
    }
    return STEP_HEAD;
}

void transactions_plan(struct transactions *self)
{
    log_place_clear_itinerary(&self->place);
    log_place_plan(&self->place, &self->head.gtid);
    VECTOR_EACH (shelved, self->early)
        if (!log_place_plan(&self->place, &shelved->entry.gtid))
            return;
    if (self->early.count == 0)
        dump_plan_ahead(self->dump, &self->place, &self->head.gtid);
}

static inline bool starts_with(struct slice text, const char *words)
{
    return text.length >= strlen(words) && memcmp(text.data, words, strlen(words)) == 0;
}

static inline bool is_exactly(struct slice text, const char *words)
{
    return text.length == strlen(words) && starts_with(text, words);
}

void transactions_begin(struct transactions *self)
{
    INVARIANT(self->state == READING_READY && log_place_expects(&self->place, &self->head.gtid)); /* 1 */
    self->is_framed = gtid_is_mariadb(&self->group.gtid) && !self->group.is_standalone;
    self->is_fetched = false;
    self->state = READING_BODY;
    if (UNLIKELY(self->group.prepares_xa ||
                 (self->event.kind == BINLOG_QUERY && starts_with(self->event.query.text, "XA START ")))) {
        shelf_begin(&self->prepared, log_entry_after(&self->place.executed, &self->head.gtid));
        self->state = READING_XA;
    }
}

static enum transaction_step end_transaction(struct transactions *self)
{
    if (UNLIKELY(self->kept.length > 0 || self->side_dump != NULL))
        return_to_dump(self);
    log_place_advance(&self->place, 1);
    self->state = READING_BETWEEN;
    return STEP_END;
}

/* The rest of the transaction is what that one has prepared. */
static void fetch_prepared(struct transactions *self, struct log_entry entry)
{
    struct shelved *shelved = shelf_find(&self->prepared, &entry.gtid);
    turn_to(self, shelved != NULL ? shelf_take(&self->prepared, shelved) : (struct shelved){.entry = entry});
    self->is_framed = self->is_fetched = true;
    self->state = READING_BODY;
}

/* The server writes these statements itself, and an XID in the same way in each. */
static uint64_t xa_name_in(struct slice text, const char *verb)
{
    return bytes_hash(text.data + strlen(verb), text.length - strlen(verb), 0);
}

static void take_xa_event(struct transactions *self)
{
    const struct binlog_event *event = &self->event;
    struct log_entry entry = self->prepared.items[self->prepared.count - 1].entry;
    shelf_add(&self->prepared, event);
    if (event->kind == BINLOG_QUERY && starts_with(event->query.text, "XA END "))
        self->xa_name = xa_name_in(event->query.text, "XA END ");
    if (event->kind == BINLOG_XID || (event->kind == BINLOG_XA_PREPARE && event->prepare.is_one_phase) ||
        (event->kind == BINLOG_QUERY &&
         (is_exactly(event->query.text, "COMMIT") || is_exactly(event->query.text, "ROLLBACK")))) {
        fetch_prepared(self, entry);
    } else if (event->kind == BINLOG_XA_PREPARE) {
        *VECTOR_PUSH(self->place.prepared) = (struct prepared_xa){self->xa_name, entry};
        self->place_has_news = true;
        self->state = READING_DONE;
    }
}

/* False if the feed never saw it prepared. */
static bool end_xa(struct transactions *self, uint64_t name, bool commits)
{
    self->state = READING_DONE;
    for (size_t index = self->place.prepared.count; index-- > 0;) {
        struct prepared_xa prepared = self->place.prepared.items[index];
        if (prepared.name != name)
            continue;
        VECTOR_REMOVE(self->place.prepared, index);
        self->place_has_news = true;
        struct shelved *shelved = shelf_find(&self->prepared, &prepared.entry.gtid);
        if (commits) {
            fetch_prepared(self, prepared.entry);
        } else if (shelved != NULL) {
            struct shelved taken = shelf_take(&self->prepared, shelved);
            buffer_free(&taken.events);
        }
        return true;
    }
    return false;
}

/* STEP_IDLE for a statement that only frames the transaction. */
static inline enum transaction_step take_statement(struct transactions *self)
{
    struct slice text = self->event.query.text;
    if (LIKELY(is_exactly(text, "BEGIN"))) {
        self->is_framed = true;
        return STEP_IDLE;
    }
    if (starts_with(text, "XA COMMIT "))
        return end_xa(self, xa_name_in(text, "XA COMMIT "), true) ? STEP_IDLE : report_loss(self, LOST_XA);
    if (starts_with(text, "XA ROLLBACK "))
        end_xa(self, xa_name_in(text, "XA ROLLBACK "), false);
    if (!self->is_framed || is_exactly(text, "COMMIT") || is_exactly(text, "ROLLBACK"))
        self->state = READING_DONE;
    if (starts_with(text, "ROLLBACK"))
        return STEP_ROLLBACK;
    bool changes_nothing = is_exactly(text, "COMMIT") || starts_with(text, "XA ") ||
                           self->group.starts_alter || self->group.rolls_back_alter;
    return changes_nothing ? STEP_IDLE : STEP_EVENT;
}

static enum transaction_step take_failure(struct transactions *self)
{
    if (!self->is_fetched || self->sought.number == 0 || self->client->error->kind != ERROR_GAP)
        return STEP_FAILED;
    self->client->error->kind = ERROR_NONE;
    self->state = READING_DONE;
    return report_loss(self, LOST_XA);
}

enum transaction_step transactions_next(struct transactions *self)
{
    while (self->state != READING_DONE) {
        enum dump_step step = read_event(self);
        if (UNLIKELY(step != DUMP_EVENT))
            return step == DUMP_IDLE ? STEP_IDLE : take_failure(self);
        enum binlog_kind kind = self->event.kind;
        note_offset(self);
        if (UNLIKELY(kind == BINLOG_GTID && (!self->is_fetched || self->side_dump == NULL)))
            return refuse_disorder(self);
        if (kind <= BINLOG_GTID)
            continue;
        if (UNLIKELY(self->state == READING_XA)) {
            take_xa_event(self);
        } else if (kind == BINLOG_TABLE_MAP || kind == BINLOG_ROWS) {
            return STEP_EVENT;
        } else if (kind == BINLOG_QUERY) {
            enum transaction_step given = take_statement(self);
            if (given != STEP_IDLE)
                return given;
        } else if (kind == BINLOG_INCIDENT) {
            self->state = self->is_framed ? self->state : READING_DONE;
            return report_incident(self);
        } else {
            break;
        }
    }
    return end_transaction(self);
}

int64_t transactions_prepare_sleep(const struct transactions *self, struct wait_set *set)
{
    return dump_prepare_sleep(self->side_dump != NULL ? self->side_dump : self->dump, set);
}
