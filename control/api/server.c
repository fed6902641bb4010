#include "control/api/server.h"

#include <libgen.h>
#include <unistd.h>

#include "control/api/requests.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/system/channel.h"
#include "drivers/system/unix_socket.h"

#define CLIENTS_MAX 64
#define ACCEPTS_PER_TURN 8
#define READ_SIZE (64 * KIB)

struct client {
    uint64_t id;
    struct channel *channel;
    struct buffer input;
    size_t searched; /* this much of the input has no line's end */
    struct buffer output;
    size_t sent;
    int64_t served_ns;
    bool is_kept;
    bool is_waiting; /* for an answer that follows; nothing is read until then */
    bool is_leaving; /* once it has its answer */
};

struct control_server {
    char *path;
    int listener;
    struct switchboard *switchboard;
    VECTOR(struct client) clients;
    uint64_t last_client;
};

/* The default one is under /run, which is empty after a boot. */
static bool make_folder_of(const char *path, struct error *error)
{
    char *copy = text_copy(path);
    int result = folder_make_all(dirname(copy));
    free(copy);
    return result == 0 ||
           error_set(
               error, ERROR_FATAL,
               "cannot make the folder of the control socket %s: %s; give a path that this user can write",
               path, strerror(-result));
}

struct control_server *control_server_open(const char *path, struct switchboard *switchboard,
                                           struct error *error)
{
    int listener = make_folder_of(path, error) ? unix_listen(path, error) : -1;
    if (listener < 0)
        return NULL;
    struct control_server *self = NEW(struct control_server);
    *self =
        (struct control_server){.path = text_copy(path), .listener = listener, .switchboard = switchboard};
    return self;
}

static void remove_client(struct control_server *self, size_t index)
{
    struct client *client = &self->clients.items[index];
    client->channel->destroy(client->channel);
    buffer_free(&client->input);
    buffer_free(&client->output);
    VECTOR_REMOVE(self->clients, index);
}

void control_server_close(struct control_server *self)
{
    if (self == NULL)
        return;
    switchboard_forget(self->switchboard, self);
    while (self->clients.count > 0)
        remove_client(self, self->clients.count - 1);
    VECTOR_FREE(self->clients);
    unlink(self->path);
    close(self->listener);
    free(self->path);
    free(self);
}

bool control_server_keep_client(struct control_server *self, uint64_t id)
{
    VECTOR_EACH (client, self->clients)
        if (client->id == id)
            return client->is_kept = true;
    return false;
}

static void take_answer(void *context, uint64_t id, json_t *result, const struct error *error)
{
    struct control_server *self = context;
    VECTOR_EACH (client, self->clients) {
        if (client->id != id)
            continue;
        client->is_waiting = false;
        if (result != NULL)
            request_grant(json_incref(result), &client->output);
        else
            request_refuse(error, &client->output);
    }
}

/* So that clients which stall cannot lock an operator out. */
static void turn_out_the_idlest(struct control_server *self)
{
    const struct client *idlest = NULL;
    size_t unkept = 0;
    VECTOR_EACH (client, self->clients)
        if (!client->is_kept && !client->is_waiting &&
            (unkept++ == 0 || client->served_ns < idlest->served_ns))
            idlest = client;
    if (unkept >= CLIENTS_MAX)
        remove_client(self, (size_t)(idlest - self->clients.items));
}

void control_server_admit(struct control_server *self, struct channel *channel, int64_t now_ns)
{
    turn_out_the_idlest(self);
    *VECTOR_PUSH(self->clients) =
        (struct client){.id = ++self->last_client, .channel = channel, .served_ns = now_ns};
}

static unsigned accept_clients(struct control_server *self, int64_t now_ns)
{
    unsigned accepted = 0;
    for (int socket; accepted < ACCEPTS_PER_TURN && (socket = unix_accept(self->listener)) >= 0; accepted++)
        control_server_admit(self, channel_from_socket(socket), now_ns);
    return accepted;
}

static void ask(struct control_server *self, struct client *client, struct slice line)
{
    struct error error;
    json_t *request = request_parse(line, &error);
    client->is_waiting = request != NULL;
    if (request == NULL) {
        request_refuse(&error, &client->output);
        return;
    }
    json_object_set_new(request, "client", json_integer((json_int_t)client->id));
    switchboard_ask(self->switchboard, request, (struct asker){take_answer, self, client->id});
}

static bool answer_a_line(struct control_server *self, struct client *client)
{
    struct buffer *input = &client->input;
    const uint8_t *end = input->length > client->searched
                             ? memchr(input->data + client->searched, '\n', input->length - client->searched)
                             : NULL;
    size_t length = end != NULL ? (size_t)(end - input->data) : input->length;
    client->searched = end != NULL ? 0 : length;
    if (length > REQUEST_SIZE_MAX) {
        struct error error;
        error_set(&error, ERROR_USAGE, "a request may have at most %zu bytes; send a shorter one",
                  REQUEST_SIZE_MAX);
        request_refuse(&error, &client->output);
        client->is_leaving = true;
    } else if (end != NULL) {
        ask(self, client, slice_of(input->data, length));
        buffer_drop_front(input, length + 1);
    }
    return client->output.length > 0;
}

/* Returns the bytes moved, or -1 if the client is gone. Each gets at most one answer in a turn. */
static ssize_t serve(struct control_server *self, struct client *client, int64_t now_ns)
{
    struct channel *channel = client->channel;
    if (client->is_waiting)
        return 0;
    if (client->output.length == 0 && !answer_a_line(self, client)) {
        if (client->is_waiting)
            return 1;
        ssize_t length = channel->read(channel, buffer_reserve(&client->input, READ_SIZE), READ_SIZE);
        client->input.length += (size_t)GREATER(length, 0);
        return length;
    }
    ssize_t length =
        channel->write(channel, client->output.data + client->sent, client->output.length - client->sent);
    if (length <= 0 || (client->sent += (size_t)length) < client->output.length)
        return length;
    buffer_free(&client->output);
    client->sent = 0;
    client->served_ns = now_ns;
    return client->is_leaving ? -1 : length;
}

unsigned control_server_poll(struct control_server *self, int64_t now_ns)
{
    unsigned work = accept_clients(self, now_ns);
    for (size_t index = self->clients.count; index-- > 0;) {
        ssize_t moved = serve(self, &self->clients.items[index], now_ns);
        if (moved < 0)
            remove_client(self, index);
        work += moved != 0;
    }
    return work;
}

void control_server_prepare_sleep(const struct control_server *self, struct wait_set *set)
{
    wait_set_add(set, self->listener, POLLIN);
    VECTOR_EACH (client, self->clients)
        if (!client->is_waiting)
            wait_set_add(set, client->channel->descriptor, client->output.length > 0 ? POLLOUT : POLLIN);
}
