/* A delivery's board under a clock that the test moves. The board's own header is not valid C++. */
#pragma once

#include <stdbool.h>

struct delivery_board;

struct delivery_board *lone_board_create(void);
void lone_board_destroy(struct delivery_board *board);

void lone_board_finish(struct delivery_board *board);
void lone_board_fail(struct delivery_board *board);
void lone_board_succeed(struct delivery_board *board);
/* Each lets that many seconds pass, and returns whether the board was stalled after any of them. */
bool lone_board_stalls_at_work(struct delivery_board *board, unsigned seconds);
bool lone_board_stalls_at_rest(struct delivery_board *board, unsigned seconds);
