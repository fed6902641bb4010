/* Lines on standard error, from any thread. On a terminal one live status line stays below them. */
#pragma once

#include "frontier/base/memory.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_SILENT,
};

void log_set_level(enum log_level least);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
/* A command's last words: each line of `text` after "tidemark: ". */
void log_failure(const char *text);

bool log_is_terminal(void);
/* Replaces the status line; "" removes it. */
void log_status(const char *text);
