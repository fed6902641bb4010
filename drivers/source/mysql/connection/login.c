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

#include "drivers/source/mysql/connection/login_options.h"
#include "drivers/system/clock.h"

#define WAIT_STEP_MS 5
#define NO_PASSWORD_ERROR 1698

struct attempt {
    struct source_host host; /* of its thread */
    MYSQL *handle;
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
        wait->has_timed_out = waited_ns >= wait->patience_ns || (wait->is_silent != NULL && *wait->is_silent);
        if (wait->has_timed_out || !wait->host->keep_waiting(wait->host))
            break;
    }
    errno = ETIMEDOUT;
    return 0;
}

static void leave(struct attempt *self)
{
    if (atomic_fetch_sub(&self->owners, 1) > 1)
        return;
    library_wait_set(NULL);
    mysql_close(self->handle);
    sem_destroy(&self->done);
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
    self->has_succeeded = mysql_real_connect(self->handle, NULL, NULL, NULL, NULL, 0, NULL, 0) != NULL;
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
            ? "; check the user and its password, in the URL or under [client] in an option file, such as "
              "~/.my.cnf"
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
    int socket = mysql_get_socket(handle);
    fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_NONBLOCK);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return true;
}

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
}

static MYSQL *open_handle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    MYSQL *handle = mysql_init(NULL);
    INVARIANT(handle != NULL);
    mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}); /* or a server could ask for any file */
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tidemark");
    mysql_optionsv(handle, MARIADB_OPT_IO_WAIT, wait_for_socket);
    return handle;
}

MYSQL *mysql_log_in(const struct mysql_url *url, const struct mysql_host *address, const char *label,
                    struct source_host *host, struct error *error)
{
    struct attempt *self = NEW(struct attempt);
    *self = (struct attempt){.host.keep_waiting = is_awaited, .handle = open_handle(), .owners = 1};
    sem_init(&self->done, 0, 0);
    enum ssl_mode ssl_mode;
    if (!login_options_apply(self->handle, url, address, &ssl_mode, error)) {
        leave(self);
        return NULL;
    }
    self->owners++;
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
