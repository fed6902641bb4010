#include "control/cores/cores.h"

#define WINDOW_BUDGET (64 * MIB) /* at each end */
#define WINDOW_MIN (32 * KIB)
#define WINDOW_MAX (2 * MIB)

uint32_t cores_window_for(size_t streams)
{
    size_t window = WINDOW_MAX;
    while (window > WINDOW_MIN && window * streams > WINDOW_BUDGET)
        window /= 2;
    return (uint32_t)window;
}

void cores_command(const struct cores *cores, struct command command)
{
    for (uint32_t core = 0; core < cores->count; core++) {
        struct command *copy = NEW(struct command);
        *copy = command;
        copy->text = command.text != NULL ? text_copy(command.text) : NULL;
        mailbox_post(&cores->handles[core]->commands, &copy->letter);
    }
}

uint64_t cores_total(const struct cores *cores, enum core_counter counter)
{
    uint64_t total = 0;
    for (uint32_t core = 0; core < cores->count; core++)
        total += core_counter(cores->handles[core], counter);
    return total;
}

uint64_t cores_stalled(const struct cores *cores, int64_t now_ns)
{
    uint64_t stalled = 0;
    for (uint32_t core = 0; core < cores->count; core++)
        if (now_ns - core_heartbeat_ns(cores->handles[core]) > CORE_SILENCE_MAX_NS)
            stalled |= UINT64_C(1) << core;
    return stalled;
}
