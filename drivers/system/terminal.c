#include "drivers/system/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "frontier/base/memory.h"
#include "frontier/base/timestamp.h"

/* The other screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

static struct termios found;
static bool has_keys;

bool terminal_can_draw(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && (kind == NULL || strcmp(kind, "dumb") != 0);
}

struct terminal_size terminal_size(void)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return (struct terminal_size){window.ws_col, window.ws_row};
}

static void say(const char *codes)
{
    ssize_t written = write(STDOUT_FILENO, codes, strlen(codes));
    (void)written;
}

static void take_screen(void)
{
    struct termios quiet = found;
    quiet.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    quiet.c_cc[VMIN] = 1;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    say(ENTER);
}

void terminal_leave(void)
{
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &found);
    say(LEAVE);
}

/* A handler, and not a descriptor to poll, since the process may be waiting for an answer. */
static void on_signal(int number)
{
    if (number == SIGWINCH)
        return;
    int interrupted = errno;
    terminal_leave();
    if (number != SIGTSTP)
        _exit(0);
    raise(SIGSTOP);
    take_screen();
    errno = interrupted;
}

void terminal_enter(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    has_keys = tcgetattr(STDIN_FILENO, &found) == 0;
    for (size_t index = 0; index < COUNT_OF(caught); index++)
        sigaction(caught[index], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    take_screen();
}

int terminal_wait_for_key(int64_t timeout_ns)
{
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    uint8_t key = 0;
    if (poll(&keys, 1, (int)(timeout_ns / MILLISECOND)) <= 0)
        return KEY_NONE;
    has_keys = read(STDIN_FILENO, &key, 1) == 1;
    return has_keys ? key : KEY_NONE;
}
