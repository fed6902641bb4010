#include "tests/simulation/connection.h"

static struct connection_end *peer_of(const struct connection_end *end)
{
    return end == &end->connection->control ? &end->connection->relay : &end->connection->control;
}

static ssize_t read_some(struct channel *channel, void *data, size_t capacity)
{
    struct connection_end *end = (struct connection_end *)channel;
    REQUIRE(!end->is_fenced, "the appliance listens to a relay that it has fenced");
    if (connection_end_due(end) > world.now_ns)
        return 0;
    if (end->incoming.length == 0)
        return -1;
    size_t length = LESSER(capacity, end->incoming.length);
    if (one_in(8)) {
        length = 1 + draw_below(length);
        end->readable_ns = world.now_ns + end->connection->latency_ns;
    }
    memcpy(data, end->incoming.data, length);
    buffer_drop_front(&end->incoming, length);
    return (ssize_t)length;
}

static ssize_t write_all(struct channel *channel, const void *data, size_t length)
{
    struct connection_end *end = (struct connection_end *)channel;
    struct connection_end *peer = peer_of(end);
    REQUIRE(!end->is_fenced, "the appliance gives orders to a relay that it has fenced");
    trace(bytes_hash(data, length, 0));
    if (end->connection->cut)
        return world.now_ns >= end->broken_ns ? -1 : (ssize_t)length;
    if (peer->incoming.length == 0)
        peer->readable_ns = world.now_ns + end->connection->latency_ns * (one_in(16) ? 10 : 1);
    buffer_append(&peer->incoming, data, length);
    return (ssize_t)length;
}

static int64_t time_to_notice(const struct connection *self)
{
    return world.now_ns + self->latency_ns + draw_scaled(MICROSECOND, 200 * MILLISECOND);
}

void connection_cut(struct connection *self)
{
    if (self->cut)
        return;
    self->cut = true;
    self->control.broken_ns = time_to_notice(self);
    self->relay.broken_ns = time_to_notice(self);
}

static void destroy_end(struct channel *channel)
{
    struct connection_end *end = (struct connection_end *)channel;
    end->destroyed = true;
    connection_cut(end->connection);
}

static void export_secret(struct channel *channel, uint32_t session, uint8_t secret[SESSION_SECRET_SIZE])
{
    const struct connection *self = ((struct connection_end *)channel)->connection;
    for (size_t offset = 0; offset < SESSION_SECRET_SIZE; offset += sizeof(uint64_t))
        store_le64(secret + offset, bytes_hash(&session, sizeof session, self->secret + offset));
}

struct connection *connection_create(const struct scenario *scenario, uint64_t instance)
{
    struct connection *self = NEW(struct connection);
    self->instance = instance;
    self->latency_ns = scenario->link_latency_ns;
    self->secret = draw();
    self->control = self->relay = (struct connection_end){
        .channel = {.read = read_some,
                    .write = write_all,
                    .destroy = destroy_end,
                    .descriptor = -1,
                    .export_secret = scenario->remote ? export_secret : NULL},
        .connection = self,
        .broken_ns = NEVER,
    };
    return self;
}

void connection_destroy(struct connection *self)
{
    buffer_free(&self->control.incoming);
    buffer_free(&self->relay.incoming);
    free(self);
}
