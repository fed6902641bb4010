#include "drivers/system/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "drivers/system/clock.h"
#include "drivers/system/terminal.h"
#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum log_level least_level;
static char status_line[256];

void log_set_level(enum log_level least)
{
    least_level = least;
}

bool log_is_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

/* Names come from databases, and must not steer the terminal. */
static void append_printable(struct buffer *output, const char *text, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        size_t control = text_control_length(text + index);
        index += control > 1;
        if (control > 0)
            buffer_printf(output, "\\x%02x", (uint8_t)text[index]);
        else
            buffer_append_byte(output, (uint8_t)text[index]);
    }
}

static void write_lines(const char *prefix, const char *text, const char *new_status)
{
    struct buffer output = {0};
    pthread_mutex_lock(&lock);
    if (status_line[0] != '\0')
        buffer_append_text(&output, ERASE_LINE);
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        buffer_append_text(&output, prefix);
        append_printable(&output, text, length);
        buffer_append_byte(&output, '\n');
        text += length + (text[length] == '\n');
    }
    if (new_status != NULL)
        snprintf(status_line, sizeof status_line, "%s", new_status);
    struct winsize window = {0};
    size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    append_printable(&output, status_line, LESSER(strlen(status_line), width - 1));
    fputs(buffer_text(&output), stderr);
    pthread_mutex_unlock(&lock);
    buffer_free(&output);
}

static void log_at(enum log_level level, const char *format, va_list arguments)
{
    if (level < least_level)
        return;
    char text[8192];
    char time[TIMESTAMP_TEXT_SIZE];
    char prefix[TIMESTAMP_TEXT_SIZE + 16];
    vsnprintf(text, sizeof text, format, arguments);
    snprintf(prefix, sizeof prefix, "%s %s", timestamp_format_iso(clock_wall_ns(), time),
             level == LOG_LEVEL_WARNING ? "warning: " : "");
    write_lines(prefix, text, NULL);
}

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_at(LOG_LEVEL_INFO, format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_at(LOG_LEVEL_WARNING, format, arguments);
    va_end(arguments);
}

void log_failure(const char *text)
{
    write_lines("tidemark: ", text, "");
}

void log_status(const char *text)
{
    write_lines("", "", text);
}
