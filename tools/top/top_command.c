/* tidemark top: the live page, in a terminal. */
#include <langinfo.h>
#include <locale.h>

#include "drivers/system/clock.h"
#include "drivers/system/terminal.h"
#include "tools/operate/operate.h"
#include "tools/top/panels.h"

#define DEFAULT_COLUMNS 80
#define DEFAULT_ROWS 24

struct top {
    const struct arguments *arguments;
    json_t *overview; /* NULL while there is no answer */
    struct error trouble;
    size_t first_line;
};

static struct screen blank_screen(void)
{
    const char *kind = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    unsigned columns = terminal_size().columns;
    /* The kernel's console has no eighths of a block. */
    return (struct screen){.width = columns > 0 ? columns : DEFAULT_COLUMNS,
                           .has_colours = terminal_can_draw() && (no_colour == NULL || no_colour[0] == '\0'),
                           .has_blocks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 &&
                                         (kind == NULL || strcmp(kind, "linux") != 0)};
}

static struct screen screen_of(const json_t *overview)
{
    struct screen screen = blank_screen();
    draw_summary(&screen, overview);
    draw_feeds(&screen, json_object_get(overview, "feeds"));
    draw_relays(&screen, json_object_get(overview, "relays"));
    return screen;
}

static void print_once(const json_t *overview)
{
    struct screen screen = screen_of(overview);
    VECTOR_EACH (line, screen.lines)
        puts(*line);
    screen_free(&screen);
}

/* It connects each time, and so goes on by itself after the appliance has restarted. */
static bool ask(struct top *self)
{
    struct client client;
    json_decref(self->overview);
    self->overview = NULL;
    if (client_open(&client, self->arguments, &self->trouble))
        self->overview = client_call(&client, "overview", NULL, &self->trouble);
    client_close(&client);
    return self->overview != NULL;
}

static void show(struct top *self)
{
    struct screen screen = self->overview != NULL ? screen_of(self->overview) : blank_screen();
    if (self->overview == NULL) {
        screen_add(&screen, TONE_LAGGING, "No figures: %s", self->trouble.text);
        screen_end_line(&screen);
    }
    size_t rows = (terminal_size().rows > 0 ? terminal_size().rows : DEFAULT_ROWS) - 1;
    size_t count = screen.lines.count;
    self->first_line = LESSER(self->first_line, count - LESSER(count, rows));
    screen_add(&screen, TONE_QUIET, count > rows ? "q quits; j and k, or the arrows, scroll" : "q quits");
    screen_end_line(&screen);
    /* Each line is erased first, as an erase after a full line would take its last character. */
    for (size_t row = 0; row < rows; row++)
        printf("\033[%zuH\033[K%s", row + 1,
               self->first_line + row < count ? screen.lines.items[self->first_line + row] : "");
    printf("\033[%zuH\033[K%s", rows + 1, screen.lines.items[count]);
    fflush(stdout);
    screen_free(&screen);
}

static void watch(struct top *self)
{
    static char frame[64 * KIB]; /* one write for a screen, which then does not flicker */
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    terminal_enter();
    int64_t next_ns = clock_steady_ns() + SECOND;
    for (int key = KEY_NONE; key != 'q' && !ferror(stdout);) {
        /* An arrow's sequence ends in A or B. */
        self->first_line += key == 'j' || key == 'B';
        self->first_line -= (key == 'k' || key == 'A') && self->first_line > 0;
        if (clock_steady_ns() >= next_ns) {
            ask(self);
            next_ns = clock_steady_ns() + SECOND;
        }
        show(self);
        int64_t left_ns = next_ns - clock_steady_ns();
        key = terminal_wait_for_key(GREATER(left_ns, 0) + MILLISECOND);
    }
    terminal_leave();
}

static bool top(const struct arguments *arguments, struct error *error)
{
    setlocale(LC_CTYPE, "");
    if (arguments_value(arguments, "once") != NULL || arguments_value(arguments, "json") != NULL ||
        !terminal_can_draw())
        return client_ask(arguments, "overview", NULL, print_once, error);
    struct top self = {.arguments = arguments};
    if (!ask(&self)) {
        *error = self.trouble;
        return false;
    }
    watch(&self);
    json_decref(self.overview);
    return true;
}

static const struct flag flags[] = {
    {"once", NULL, false, "print one screen and exit, as it does when the output is no terminal"},
    CLIENT_FLAGS,
    {0},
};

const struct subcommand top_command = {
    .name = "top",
    .usage = "[--once] [FLAG]...",
    .summary = "Watch throughput, lag, the cores and each feed's frontier.",
    .flags = flags,
    .run = top,
};
