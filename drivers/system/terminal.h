/* The terminal on standard output as a full screen. It is given back as it was found, also when a signal ends
 * or suspends the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KEY_NONE (-1)

struct terminal_size {
    unsigned columns;
    unsigned rows;
};

bool terminal_can_draw(void);
/* All zeros if standard output is no terminal. */
struct terminal_size terminal_size(void);
void terminal_enter(void);
void terminal_leave(void);
/* Returns KEY_NONE once the time is over, or early if the screen has to be drawn again. */
int terminal_wait_for_key(int64_t timeout_ns);
