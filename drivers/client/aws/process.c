#include "drivers/client/aws/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drivers/client/transfer.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define TIMEOUT_SECONDS 60
#define BRIEF_NS (2 * SECOND)
#define POLL_NS (5 * MILLISECOND)
#define OUTPUT_MAX (256 * KIB)

/* It writes to files in memory. Pipes would stay open for as long as an agent that it has started runs. */
struct child {
    pid_t id;
    int output;
    int complaints;
    int status;
};

/* It gets none of this program's descriptors or blocked signals. In a session of its own it cannot wait for a
 * terminal, and can be ended with all that it has started. Returns an errno. */
static int start(struct child *self, const char *command)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, self->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, self->complaints, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    char *const words[] = {"sh", "-c", (char *)command, NULL};
    int result = posix_spawn(&self->id, "/bin/sh", &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static bool is_too_long(int file)
{
    return lseek(file, 0, SEEK_CUR) > (off_t)OUTPUT_MAX;
}

static bool await(struct child *self, const char *origin, const atomic_bool *must_stop, struct error *error)
{
    int64_t deadline_ns = clock_steady_ns() + TIMEOUT_SECONDS * SECOND;
    /* If SIGCHLD is ignored there is no status, and the output alone decides. */
    while (waitpid(self->id, &self->status, WNOHANG) == 0) {
        int64_t now_ns = clock_steady_ns();
        bool floods = is_too_long(self->output) || is_too_long(self->complaints);
        if (*must_stop)
            deadline_ns = LESSER(deadline_ns, now_ns + BRIEF_NS);
        if (floods || now_ns >= deadline_ns) {
            kill(-self->id, SIGKILL);
            waitpid(self->id, NULL, 0);
            return floods
                       ? error_set(error, ERROR_FATAL, "%s prints more than %zu KiB; let it print only JSON",
                                   origin, OUTPUT_MAX / KIB)
                       : error_set(error, ERROR_TRANSIENT, "%s does not end; it has %d s, and cannot prompt",
                                   origin, TIMEOUT_SECONDS);
        }
        clock_sleep_ns(POLL_NS);
    }
    return true;
}

static struct buffer contents_of(int file)
{
    struct buffer contents = {0};
    ssize_t length = pread(file, buffer_reserve(&contents, OUTPUT_MAX), OUTPUT_MAX, 0);
    contents.length = (size_t)GREATER(length, 0);
    return contents;
}

/* The command is not quoted, as it may hold a secret. A shell says 126 or 127 of one that it cannot run. */
static bool explain_failure(const struct child *self, const char *origin, struct error *error)
{
    struct buffer complaints = contents_of(self->complaints);
    const char *last = NULL;
    for (char *rest = buffer_text(&complaints), *line; (line = strtok_r(rest, "\r\n", &rest)) != NULL;)
        last = line;
    char *words = transfer_quote(last, NULL);
    bool has_exited = WIFEXITED(self->status);
    int number = has_exited ? WEXITSTATUS(self->status) : WTERMSIG(self->status);
    error_set(error, number == 126 || number == 127 ? ERROR_FATAL : ERROR_TRANSIENT,
              "%s ends with %s %d%s; try it as this user", origin, has_exited ? "status" : "signal", number,
              words);
    free(words);
    buffer_free(&complaints);
    return false;
}

static bool take_output(const struct child *self, const char *origin, struct aws_keys *keys,
                        struct error *error)
{
    struct buffer output = contents_of(self->output);
    bool is_taken = aws_keys_from_process(keys, buffer_slice(&output), origin, error);
    buffer_free(&output);
    return is_taken;
}

bool aws_run_process(const struct aws_chain *chain, const atomic_bool *must_stop, struct aws_keys *keys,
                     struct error *error)
{
    struct child child = {.output = memfd_create("credentials", MFD_CLOEXEC),
                          .complaints = memfd_create("complaints", MFD_CLOEXEC)};
    int result = child.output < 0 || child.complaints < 0 ? errno : start(&child, chain->command);
    bool is_taken =
        (result == 0 ||
         error_set(error, ERROR_TRANSIENT, "cannot start %s: %s; check /bin/sh, and the limits of this user",
                   chain->origin, strerror(result))) &&
        await(&child, chain->origin, must_stop, error) &&
        (child.status == 0 ? take_output(&child, chain->origin, keys, error)
                           : explain_failure(&child, chain->origin, error));
    if (child.output >= 0)
        close(child.output);
    if (child.complaints >= 0)
        close(child.complaints);
    return is_taken;
}
