#include "tests/sinks/lone_board.h"

#include "control/sinks/delivery_board.h"
#include "drivers/system/clock.h"

static int64_t now_ns = SECOND;

static int64_t steady_ns(void)
{
    return now_ns;
}

struct delivery_board *lone_board_create(void)
{
    static const struct delivery_runner runner = {.steady_ns = steady_ns, .random_id = random_id};
    return board_create(&(struct delivery_settings){.label = "", .runner = &runner});
}

void lone_board_destroy(struct delivery_board *board)
{
    board_destroy(board);
}

void lone_board_finish(struct delivery_board *board)
{
    board_finish(board);
}

void lone_board_fail(struct delivery_board *board)
{
    struct error error;
    error_set(&error, ERROR_TRANSIENT, "the sink is down");
    board_note_failure(board, &(unsigned){0}, &error);
}

void lone_board_succeed(struct delivery_board *board)
{
    board_note_success(board);
}

static bool stalls(struct delivery_board *board, unsigned seconds, bool is_at_work)
{
    bool has_stalled = false;
    while (seconds-- > 0) {
        if (is_at_work)
            board_note_movement(board);
        now_ns += SECOND;
        has_stalled |= board_is_stalled(board, now_ns);
    }
    return has_stalled;
}

bool lone_board_stalls_at_work(struct delivery_board *board, unsigned seconds)
{
    return stalls(board, seconds, true);
}

bool lone_board_stalls_at_rest(struct delivery_board *board, unsigned seconds)
{
    return stalls(board, seconds, false);
}
