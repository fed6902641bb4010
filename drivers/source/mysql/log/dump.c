#include "drivers/source/mysql/log/dump.h"

#include <errno.h>
#include <mysqld_error.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "drivers/source/mysql/log/event_spool.h"
#include "drivers/system/clock.h"

typedef unsigned char uchar; /* the next header takes both for granted */
#define HAVE_TLS
#include <ma_pvio.h>

#define RECEIVED_MAX (512 * KIB)
#define PACKET_HEADER_SIZE 4
#define PACKET_MAX 0xffffff /* one of this size goes on in the next */
#define PACKET_ERROR 0xff
#define EVENT_HEADER_SIZE 19
#define MYSQL_GTID_TYPE 33
#define MARIADB_GTID_TYPE 162
#define COMMAND_DUMP_GTID 30
#define FLAG_ENDS 1
#define SILENCE_MAX_NS (60 * SECOND)
/* A server that is busy sending is left to fill the socket, since each waking costs as much as many rows. */
#define BUSY_BYTES (8 * KIB)
#define BUSY_SLEEP_NS MILLISECOND

#define SETTINGS_SQL                                                               \
    "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "   \
    "@master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000, " \
    "@mariadb_slave_capability = 4, @slave_gtid_strict_mode = 0, net_write_timeout = 31536000"

struct dump {
    struct sql_client client;
    SSL *tls;
    bool ends;
    struct event_spool spool;
    struct binlog_reader *reader;

    /* Bytes are received here, and the events' are moved to the front, without their packets' framing. */
    uint8_t *bytes;
    size_t received;
    size_t taken;
    size_t unframed;
    size_t first_event; /* the first that starts among those */
    size_t packet_left;
    bool event_goes_on; /* in the next packet */

    size_t burst_bytes; /* that the last reading brought */
    bool is_busy;
    int64_t idle_since_ns;
};

static void put_integer(struct buffer *packet, uint64_t value, size_t size)
{
    store_le64(buffer_reserve(packet, 8), value);
    packet->length += size;
}

/* A server ends the connection of an earlier reader with the same id. */
static bool send_request(struct dump *self, const struct gtid_set *executed)
{
    struct sql_client *client = &self->client;
    uint32_t reader_id = (uint32_t)random_id() | UINT32_C(1) << 31;
    struct buffer packet = {0};
    if (client->is_mariadb) {
        char *state = gtid_set_format(executed);
        sql_client_run(client, SETTINGS_SQL ", @slave_connect_state = '%s'", state);
        free(state);
        put_integer(&packet, 4, 4);
        put_integer(&packet, self->ends ? FLAG_ENDS : 0, 2);
        put_integer(&packet, reader_id, 4);
    } else {
        sql_client_run(client, SETTINGS_SQL);
        put_integer(&packet, self->ends ? FLAG_ENDS : 0, 2);
        put_integer(&packet, reader_id, 4);
        put_integer(&packet, 0, 4); /* no file's name */
        put_integer(&packet, 4, 8);
        put_integer(&packet, 0, 4);
        size_t start = packet.length;
        gtid_set_pack(executed, &packet);
        store_le32(packet.data + start - 4, (uint32_t)(packet.length - start));
    }
    enum enum_server_command command = client->is_mariadb ? COM_BINLOG_DUMP : COMMAND_DUMP_GTID;
    if (!sql_client_failed(client) &&
        client->handle->methods->db_command(client->handle, command, (char *)packet.data, packet.length, 1,
                                            NULL) != 0)
        sql_client_fail(client);
    buffer_free(&packet);
    return !sql_client_failed(client);
}

static struct dump *open_dump(const struct sql_client *like, const struct gtid_set *executed, bool ends)
{
    struct dump *self = NEW(struct dump);
    *self = (struct dump){.client = sql_client_of(like->url, like->wait.host, like->error),
                          .ends = ends,
                          .spool = event_spool_of(),
                          .bytes = memory_resize(NULL, RECEIVED_MAX + BYTES_PADDING)};
    self->reader = binlog_reader_create(true, &self->spool.spool);
    if (!sql_client_join(&self->client, like) || !send_request(self, executed)) {
        dump_close(self);
        return NULL;
    }
    const MARIADB_TLS *tls = self->client.handle->net.pvio->ctls;
    if (tls != NULL)
        SSL_set_read_ahead(self->tls = tls->ssl, 1);
    return self;
}

struct dump *dump_open_after(const struct sql_client *like, const struct gtid_set *executed)
{
    return open_dump(like, executed, false);
}

struct dump *dump_open_for(struct sql_client *like, const struct log_entry *entry)
{
    struct gtid_set others = {0};
    struct binlog_gtid removed = entry->gtid;
    removed.number = like->is_mariadb ? 0 : removed.number;
    server_read_executed(like, &others);
    gtid_set_remove(&others, &removed);
    if (entry->before.number != 0)
        gtid_set_add(&others, &entry->before, 1);
    struct dump *self = open_dump(like, &others, true);
    gtid_set_free(&others);
    return self;
}

void dump_close(struct dump *self)
{
    if (self == NULL)
        return;
    sql_client_close(&self->client);
    binlog_reader_destroy(self->reader);
    event_spool_free(&self->spool);
    free(self->bytes);
    free(self);
}

/* 0 if nothing has come, and -1 if nothing will. */
static ssize_t receive_some(struct dump *self, uint8_t *bytes, size_t room)
{
    if (self->tls == NULL) {
        ssize_t count = recv(mysql_get_socket(self->client.handle), bytes, room, MSG_DONTWAIT);
        return count > 0 ? count : count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    }
    ERR_clear_error();
    int count = SSL_read(self->tls, bytes, (int)room);
    int reason = SSL_get_error(self->tls, count);
    return count > 0 ? count : reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

/* Returns false if the connection has ended, and brought nothing more. */
static bool receive(struct dump *self)
{
    memmove(self->bytes, self->bytes + self->taken, self->received - self->taken);
    self->received -= self->taken;
    self->taken = 0;
    size_t before = self->received;
    ssize_t count = 0;
    do {
        count = receive_some(self, self->bytes + self->received, RECEIVED_MAX - self->received);
        self->received += (size_t)GREATER(count, 0);
    } while (count > 0 && self->tls != NULL && self->received < RECEIVED_MAX);
    self->is_busy = self->burst_bytes >= BUSY_BYTES;
    self->burst_bytes = self->received - before;
    return count >= 0 || self->burst_bytes > 0;
}

/* It stops before a packet that is no event. */
static void unframe(struct dump *self)
{
    self->unframed = 0;
    self->first_event = SIZE_MAX;
    for (;;) {
        size_t length = LESSER(self->packet_left, self->received - self->taken);
        memmove(self->bytes + self->unframed, self->bytes + self->taken, length);
        self->unframed += length;
        self->taken += length;
        self->packet_left -= length;
        size_t status_size = !self->event_goes_on;
        const uint8_t *header = self->bytes + self->taken;
        if (self->received - self->taken < PACKET_HEADER_SIZE + status_size)
            return;
        size_t size = load_le32(header) & PACKET_MAX;
        if (status_size > 0 && (size == 0 || header[PACKET_HEADER_SIZE] != 0))
            return;
        if (status_size > 0 && self->first_event == SIZE_MAX)
            self->first_event = self->unframed;
        self->event_goes_on = size == PACKET_MAX;
        self->packet_left = size - status_size;
        self->taken += PACKET_HEADER_SIZE + status_size;
    }
}

static void take_error(struct dump *self, struct slice packet)
{
    struct sql_client *client = &self->client;
    unsigned code = packet.length >= 3 ? load_le16(packet.data + 1) : 0;
    size_t start = LESSER(packet.length > 3 && packet.data[3] == '#' ? 9 : 3, packet.length);
    char *text = text_format("%.*s", (int)(packet.length - start), packet.data + start);
    if (code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_ERROR) {
        char *account = sql_client_connect(client, client->address) ? server_read_account(client) : NULL;
        if (!sql_client_failed(client))
            error_set(client->error, ERROR_FATAL,
                      "the user may not read the log; on %s run: GRANT REPLICATION SLAVE ON *.* TO %s;",
                      client->label, account);
        free(account);
    } else if (code != ER_MASTER_FATAL_ERROR_READING_BINLOG) {
        error_set(client->error, ERROR_TRANSIENT, "%s has stopped sending its log: %s", client->label, text);
    } else if (strstr(text, "purged") != NULL || strstr(text, "GTID") != NULL) {
        error_set(client->error, ERROR_GAP,
                  "the log of %s does not go on from where the feed is, so it was purged or "
                  "replaced; " RESCAN_REMEDY " (the server says: %s)",
                  client->label, text);
    } else {
        error_set(client->error, ERROR_UNREADABLE, "%s cannot send its log: %s; " RESCAN_REMEDY,
                  client->label, text);
    }
    free(text);
}

/* For when no event's bytes are left. */
static enum dump_step take_lull(struct dump *self, bool is_connected)
{
    struct sql_client *client = &self->client;
    struct slice rest = slice_of(self->bytes + self->taken, self->received - self->taken);
    size_t size = rest.length > PACKET_HEADER_SIZE ? load_le32(rest.data) & PACKET_MAX : RECEIVED_MAX;
    bool has_packet = rest.length >= PACKET_HEADER_SIZE + size;
    int64_t now_ns = clock_steady_ns();
    if (self->idle_since_ns == 0 || self->burst_bytes > 0)
        self->idle_since_ns = now_ns;
    if (has_packet && rest.data[PACKET_HEADER_SIZE] == PACKET_ERROR)
        take_error(self, slice_of(rest.data + PACKET_HEADER_SIZE, size));
    else if (has_packet && self->ends)
        return DUMP_ENDED;
    else if (has_packet || !is_connected)
        error_set(client->error, ERROR_TRANSIENT, "%s has closed the connection for its log", client->label);
    else if (now_ns - self->idle_since_ns > SILENCE_MAX_NS)
        error_set(client->error, ERROR_TRANSIENT, "%s has stopped sending its log", client->label);
    return sql_client_failed(client) ? DUMP_FAILED : DUMP_IDLE;
}

enum dump_step dump_next(struct dump *self, struct binlog_event *event)
{
    for (;;) {
        enum binlog_step step = binlog_reader_next(self->reader, event, self->client.error);
        if (LIKELY(step == BINLOG_GAVE_EVENT))
            return DUMP_EVENT;
        if (step == BINLOG_FAILED)
            return DUMP_FAILED;
        bool is_connected = receive(self);
        unframe(self);
        if (self->unframed == 0)
            return take_lull(self, is_connected);
        self->idle_since_ns = 0;
        binlog_reader_feed(self->reader, slice_of(self->bytes, self->unframed));
    }
}

enum dump_step dump_await(struct dump *self, struct binlog_event *event)
{
    enum dump_step step;
    while ((step = dump_next(self, event)) == DUMP_IDLE) {
        poll(&(struct pollfd){mysql_get_socket(self->client.handle), POLLIN, 0}, 1, 5);
        if (!sql_client_pause(&self->client, 0))
            return DUMP_FAILED;
    }
    return step;
}

int64_t dump_prepare_sleep(const struct dump *self, struct wait_set *set)
{
    if (self->is_busy)
        return BUSY_SLEEP_NS;
    wait_set_add(set, mysql_get_socket(self->client.handle), POLLIN);
    return SECOND;
}

/* This is only a forecast, so it needs no checks, and passes over tagged GTIDs. */
static bool peek_gtid(struct slice event, struct binlog_gtid *gtid)
{
    const uint8_t *body = event.data + EVENT_HEADER_SIZE;
    *gtid = (struct binlog_gtid){0};
    if (event.data[4] == MYSQL_GTID_TYPE && event.length >= EVENT_HEADER_SIZE + 1 + BINLOG_UUID_SIZE + 8) {
        memcpy(gtid->uuid, body + 1, BINLOG_UUID_SIZE);
        gtid->number = load_le64(body + 1 + BINLOG_UUID_SIZE);
    } else if (event.data[4] == MARIADB_GTID_TYPE && event.length >= EVENT_HEADER_SIZE + 12) {
        gtid->server_id = load_le32(event.data + 5);
        gtid->number = load_le64(body);
        gtid->domain = load_le32(body + 8);
    }
    return gtid->number != 0;
}

void dump_plan_ahead(const struct dump *self, struct log_place *place, const struct binlog_gtid *planned)
{
    for (size_t at = self->first_event; at < self->unframed && self->unframed - at > EVENT_HEADER_SIZE;) {
        struct binlog_gtid gtid;
        if (peek_gtid(slice_of(self->bytes + at, self->unframed - at), &gtid) &&
            !gtid_equal(&gtid, planned) && !gtid_set_has(&place->executed, &gtid) &&
            !log_place_plan(place, &gtid))
            return;
        at += GREATER(load_le32(self->bytes + at + 9), EVENT_HEADER_SIZE);
    }
}
