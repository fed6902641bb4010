/* The terminal on standard output as a full screen. It is given back as it was found, also when a signal ends
 * or suspends the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_NONE (-1)

struct terminal_size {
    unsigned columns;
    unsigned rows;
};

/* The bytes of the control character that starts here, or 0. Those after U+007F steer terminals too. */
static inline size_t text_control_length(const char *text)
{
    uint8_t first = (uint8_t)text[0];
    return first == 0xc2 && ((uint8_t)text[1] & 0xe0) == 0x80 ? 2 : first < ' ' || first == 0x7f;
}

bool terminal_can_draw(void);
/* All zeros if standard output is no terminal. */
struct terminal_size terminal_size(void);
void terminal_enter(void);
void terminal_leave(void);
/* Returns KEY_NONE once the time is over, or early if the screen has to be drawn again. */
int terminal_wait_for_key(int64_t timeout_ns);
