#include "tools/client/client.h"

#include <errno.h>
#include <unistd.h>

#include "control/api/requests.h"
#include "drivers/system/unix_socket.h"

#define ANSWER_PATIENCE_NS (60 * SECOND)
#define READ_SIZE (64 * KIB)

bool client_open(struct client *self, const struct arguments *arguments, struct error *error)
{
    const char *path = arguments_value(arguments, "control");
    if (path == NULL)
        path = getenv("TIDEMARK_CONTROL") != NULL ? getenv("TIDEMARK_CONTROL") : DEFAULT_CONTROL_SOCKET;
    *self = (struct client){.socket = unix_connect(path, ANSWER_PATIENCE_NS),
                            .path = path,
                            .wants_json = arguments_value(arguments, "json") != NULL};
    return self->socket >= 0 ||
           error_set(error, ERROR_FATAL, "cannot reach the control socket %s: %s; %s", path,
                     strerror(-self->socket),
                     self->socket == -EACCES
                         ? "run this as the user that tidemark runs as"
                         : "start `tidemark serve`, or name its socket with --control SOCKET");
}

void client_close(struct client *self)
{
    if (self->socket >= 0)
        close(self->socket);
}

/* A refusal can come before the whole request is out, so the answer is read even after a failed write. */
static bool exchange(const struct client *self, struct buffer *bytes, struct error *error)
{
    ssize_t moved = 1;
    for (size_t sent = 0; sent < bytes->length && moved > 0; sent += (size_t)moved)
        moved = write(self->socket, bytes->data + sent, bytes->length - sent);
    for (bytes->length = 0; bytes->length == 0 || bytes->data[bytes->length - 1] != '\n';
         bytes->length += (size_t)moved)
        if ((moved = read(self->socket, buffer_reserve(bytes, READ_SIZE), READ_SIZE)) <= 0)
            return error_set(error, ERROR_TRANSIENT,
                             "%s did not answer: %s; see whether tidemark still runs, and its log",
                             self->path,
                             moved == 0        ? "it closed the connection"
                             : errno == EAGAIN ? "the time ran out"
                                               : strerror(errno));
    return true;
}

json_t *client_call(struct client *self, const char *verb, json_t *request, struct error *error)
{
    json_t *whole = json_pack("{si ss}", "version", CONTROL_VERSION, "verb", verb);
    if (request != NULL)
        json_object_update_new(whole, request);
    struct buffer bytes = {0};
    append_json_line(&bytes, whole);
    json_t *result = NULL;
    if (exchange(self, &bytes, error)) {
        json_t *answer = json_loadb((char *)bytes.data, bytes.length, 0, NULL);
        const char *kind = json_string_value(json_object_get(answer, "kind"));
        const char *text = json_string_value(json_object_get(answer, "error"));
        result = json_incref(json_object_get(answer, "result"));
        if (result == NULL && text == NULL)
            error_set(error, ERROR_FATAL,
                      "%s is not a tidemark control socket; name the right one with --control", self->path);
        else if (result == NULL)
            error_set(error, kind != NULL && strcmp(kind, "usage") == 0 ? ERROR_USAGE : ERROR_FATAL, "%s",
                      text);
        json_decref(answer);
    }
    buffer_free(&bytes);
    return result;
}

bool client_print(const struct client *self, json_t *result, void (*print)(const json_t *result))
{
    if (result != NULL && self->wants_json) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
        putchar('\n');
    } else if (result != NULL) {
        print(result);
    }
    bool has_result = result != NULL;
    json_decref(result);
    return has_result;
}

bool client_ask(const struct arguments *arguments, const char *verb, json_t *request,
                void (*print)(const json_t *result), struct error *error)
{
    struct client client;
    if (!client_open(&client, arguments, error)) {
        json_decref(request);
        return false;
    }
    bool answered = client_print(&client, client_call(&client, verb, request, error), print);
    client_close(&client);
    return answered;
}
