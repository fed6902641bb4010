/* The library resolves names without a way to give up. So each login has a thread, which can be left behind.
 */
#include "drivers/source/mysql/connection/login.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <mysqld_error.h>
#include <openssl/err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "drivers/source/mysql/connection/option_files.h"
#include "drivers/system/clock.h"

#define WAIT_STEP_MS 5
#define NO_PASSWORD_ERROR 1698
/* Without one, the library would take an option file's, which the user may not be allowed. */
#define ANYONES_DATABASE "information_schema"

struct attempt {
    struct source_host host; /* of its thread */
    MYSQL *handle;
    char *name;
    unsigned port;
    char *user;
    char *password;
    char *socket;
    bool has_succeeded;
    sem_t done;
    atomic_uint owners;
};

static _Thread_local struct library_wait *current_wait;

/* What one connection has left in the thread's queue of TLS errors would fail the next one's reading. */
void library_wait_set(struct library_wait *wait)
{
    ERR_clear_error();
    current_wait = wait;
}

static int wait_for_socket(my_socket socket, my_bool is_read, int timeout)
{
    (void)timeout;
    struct library_wait *wait = current_wait;
    struct pollfd wanted = {socket, is_read ? POLLIN : POLLOUT, 0};
    for (int64_t waited_ns = 0; wait != NULL; waited_ns += WAIT_STEP_MS * MILLISECOND) {
        if (poll(&wanted, 1, WAIT_STEP_MS) > 0)
            return 1;
        wait->has_timed_out = waited_ns >= wait->patience_ns;
        if (wait->has_timed_out || !wait->host->keep_waiting(wait->host))
            break;
    }
    errno = ETIMEDOUT;
    return 0;
}

/* An option file can allow LOCAL INFILE, by which a server could ask for any file. */
static int refuse_file(void **state, const char *name, void *context)
{
    (void)state, (void)name, (void)context;
    return 1;
}

static int read_no_file(void *state, char *bytes, unsigned size)
{
    (void)state;
    memset(bytes, 0, size);
    return -1;
}

static void close_no_file(void *state)
{
    (void)state;
}

static int explain_refusal(void *state, char *text, unsigned size)
{
    (void)state;
    snprintf(text, size, "the server asked for a local file");
    return CR_UNKNOWN_ERROR;
}

static void set_options(MYSQL *handle, const struct mysql_url *url, const struct mysql_host *address,
                        enum ssl_mode ssl_mode)
{
    mysql_optionsv(handle, MYSQL_READ_DEFAULT_GROUP, "tidemark");
    if (url->option_file != NULL)
        mysql_optionsv(handle, MYSQL_READ_DEFAULT_FILE, url->option_file);
    if (address->name != NULL && url->socket == NULL)
        mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    mysql_set_local_infile_handler(handle, refuse_file, read_no_file, close_no_file, explain_refusal, NULL);
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tidemark");
    mysql_optionsv(handle, MARIADB_OPT_IO_WAIT, wait_for_socket);
    if (ssl_mode == SSL_MODE_DISABLED ||
        (ssl_mode == SSL_MODE_PREFERRED && (address->name == NULL || url->socket != NULL)))
        return;
    mysql_ssl_set(handle, url->ssl_key, url->ssl_cert, url->ssl_ca, NULL, NULL);
    mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                   &(my_bool){(my_bool)(ssl_mode == SSL_MODE_VERIFY_IDENTITY)});
}

static void leave(struct attempt *self)
{
    if (atomic_fetch_sub(&self->owners, 1) > 1)
        return;
    library_wait_set(NULL);
    mysql_close(self->handle);
    sem_destroy(&self->done);
    free(self->name);
    free(self->user);
    free(self->password);
    free(self->socket);
    free(self);
}

static bool is_awaited(struct source_host *host)
{
    return ((struct attempt *)host)->owners > 1;
}

static void *run_attempt(void *argument)
{
    struct attempt *self = argument;
    struct library_wait wait = {.host = &self->host, .patience_ns = NEVER};
    library_wait_set(&wait);
    self->has_succeeded = mysql_real_connect(self->handle, self->name, self->user, self->password,
                                             ANYONES_DATABASE, self->port, self->socket, 0) != NULL;
    library_wait_set(NULL);
    sem_post(&self->done);
    leave(self);
    return NULL;
}

static bool await_attempt(struct attempt *self, int64_t timeout_ns, struct source_host *host)
{
    for (int64_t waited_ns = 0; waited_ns < timeout_ns; waited_ns += WAIT_STEP_MS * MILLISECOND) {
        int64_t until_ns = clock_wall_ns() + WAIT_STEP_MS * MILLISECOND;
        if (sem_timedwait(&self->done, &(struct timespec){until_ns / SECOND, until_ns % SECOND}) == 0)
            return true;
        if (!host->keep_waiting(host))
            break;
    }
    return false;
}

static bool explain_failure(MYSQL *handle, const char *label, struct error *error)
{
    unsigned code = mysql_errno(handle);
    const char *text = mysql_error(handle);
    const char *remedy =
        code == ER_ACCESS_DENIED_ERROR || code == NO_PASSWORD_ERROR || code == ER_HOST_NOT_PRIVILEGED
            ? "; check the user and its password, in the URL or under [client] in ~/.my.cnf"
        : code == CR_SSL_CONNECTION_ERROR && strcasestr(text, "certificate") != NULL
            ? "; check ssl-ca, and the host's name"
        : code == CR_AUTH_PLUGIN_CANNOT_LOAD ? "; give the user another way to log in"
                                             : "";
    if (code == CR_CONNECTION_ERROR || code == CR_CONN_HOST_ERROR || code == CR_UNKNOWN_HOST)
        return error_set(error, ERROR_TRANSIENT,
                         "cannot connect to %s: %s; check that the server runs, and its address in the URL",
                         label, text);
    return error_set(error, remedy[0] != '\0' ? ERROR_FATAL : ERROR_TRANSIENT, "cannot connect to %s: %s%s",
                     label, text, remedy);
}

static bool check_connection(MYSQL *handle, enum ssl_mode ssl_mode, const char *label, struct error *error)
{
    if (ssl_mode >= SSL_MODE_REQUIRED && mysql_get_ssl_cipher(handle) == NULL)
        return error_set(error, ERROR_FATAL,
                         "%s offers no TLS; give it a certificate, or put ssl-mode=preferred in the URL",
                         label);
    if (handle->net.compress)
        return error_set(error, ERROR_FATAL,
                         "an option file turns on `compress`, with which the log cannot be read; remove "
                         "that line, or name another file with ?defaults-file=FILE");
    mysql_optionsv(handle, MYSQL_OPT_RECONNECT, &(my_bool){0});
    int socket = mysql_get_socket(handle);
    fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_NONBLOCK);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return true;
}

static char *copy_if_given(const char *text)
{
    return text != NULL ? text_copy(text) : NULL;
}

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
}

MYSQL *mysql_log_in(const struct mysql_url *url, const struct mysql_host *address, const char *label,
                    struct source_host *host, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    if (url->option_file != NULL && access(url->option_file, R_OK) != 0) {
        error_set(error, ERROR_FATAL, "cannot read %s: %s; correct the URL's defaults-file", url->option_file,
                  strerror(errno));
        return NULL;
    }
    enum ssl_mode ssl_mode;
    if (!option_files_find_ssl_mode(url, &ssl_mode, error))
        return NULL;
    struct attempt *self = NEW(struct attempt);
    *self = (struct attempt){.host.keep_waiting = is_awaited,
                             .handle = mysql_init(NULL),
                             .name = copy_if_given(address->name),
                             .port = address->port,
                             .user = copy_if_given(url->user),
                             .password = copy_if_given(url->password),
                             .socket = copy_if_given(url->socket),
                             .owners = 2};
    INVARIANT(self->handle != NULL);
    sem_init(&self->done, 0, 0);
    set_options(self->handle, url, address, ssl_mode);
    MYSQL *handle = NULL;
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run_attempt, self);
    if (failure != 0) {
        self->owners--;
        error_set(error, ERROR_TRANSIENT, "cannot start a thread: %s", strerror(failure));
    } else if (pthread_detach(thread), !await_attempt(self, url->connect_timeout_ns, host)) {
        error_set(error, ERROR_TRANSIENT, "cannot connect to %s: it does not answer", label);
    } else if (self->has_succeeded ? check_connection(self->handle, ssl_mode, label, error)
                                   : explain_failure(self->handle, label, error)) {
        handle = self->handle;
        self->handle = NULL;
    }
    leave(self);
    return handle;
}
