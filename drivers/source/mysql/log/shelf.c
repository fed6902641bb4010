#include "drivers/source/mysql/log/shelf.h"

#define PARTS_MAX 3

/* Keeps only the slices that a transaction's reader needs, and returns how many there are. */
static size_t parts_of(struct binlog_event *event, struct slice *parts[PARTS_MAX])
{
    event->body = slice_of(NULL, 0);
    switch (event->kind) {
    case BINLOG_QUERY:
        parts[0] = &event->query.database;
        parts[1] = &event->query.text;
        return 2;
    case BINLOG_TABLE_MAP:
        parts[0] = &event->map.database;
        parts[1] = &event->map.table;
        parts[2] = &event->map.description;
        return 3;
    case BINLOG_ROWS:
        parts[0] = &event->rows.images;
        return 1;
    case BINLOG_INCIDENT:
        parts[0] = &event->message;
        return 1;
    default:
        return 0;
    }
}

void shelf_begin(struct shelf *self, struct log_entry entry)
{
    VECTOR_PUSH(*self)->entry = entry;
}

void shelf_add(struct shelf *self, const struct binlog_event *event)
{
    struct shelved *shelved = &self->items[self->count - 1];
    struct binlog_event copy = *event;
    struct slice *parts[PARTS_MAX];
    size_t count = parts_of(&copy, parts);
    size_t size = sizeof copy;
    for (size_t index = 0; index < count; index++)
        size += parts[index]->length;
    shelved->is_too_large |= self->bytes + size > SHELF_BYTES_MAX;
    self->bytes -= shelved->events.capacity;
    if (shelved->is_too_large) {
        buffer_free(&shelved->events);
        return;
    }
    buffer_append(&shelved->events, &copy, sizeof copy);
    for (size_t index = 0; index < count; index++)
        buffer_append(&shelved->events, parts[index]->data, parts[index]->length);
    self->bytes += shelved->events.capacity;
}

struct shelved *shelf_find(const struct shelf *self, const struct binlog_gtid *gtid)
{
    VECTOR_EACH (shelved, *self)
        if (gtid_equal(&shelved->entry.gtid, gtid))
            return shelved;
    return NULL;
}

struct shelved shelf_take(struct shelf *self, struct shelved *shelved)
{
    struct shelved taken = *shelved;
    self->bytes -= taken.events.capacity;
    VECTOR_REMOVE(*self, (size_t)(shelved - self->items));
    return taken;
}

void shelf_free(struct shelf *self)
{
    VECTOR_EACH (shelved, *self)
        buffer_free(&shelved->events);
    VECTOR_FREE(*self);
    self->bytes = 0;
}

void shelved_event_take(struct slice *events, struct binlog_event *event)
{
    struct slice *parts[PARTS_MAX];
    memcpy(event, events->data, sizeof *event);
    *events = slice_after(*events, sizeof *event);
    for (size_t index = 0, count = parts_of(event, parts); index < count; index++) {
        parts[index]->data = events->data;
        *events = slice_after(*events, parts[index]->length);
    }
}
