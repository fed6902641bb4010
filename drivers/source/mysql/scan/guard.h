/* DDL waits for a scan that has its table open, and the application's statements queue behind that DDL. MySQL
 * lets go of a table after each range, but a table may be one long range, and MariaDB lets go only with the
 * snapshot. So a thread opens those tables as the application would. If it has to wait, it ends the scan's
 * connections, and the scan goes on at another snapshot. */
#pragma once

#include "drivers/source/mysql/scan/worker.h"

struct scan_guard {
    struct scan_board *board;
    const struct sql_client *like;
    unsigned long connections[SCAN_LANES_MAX]; /* the workers', by the server's numbers; 0 for none */
    struct error error;                        /* the thread's, until the next is set */
    bool has_failed;                           /* under the group's lock */
};

void *scan_guard_run(void *guard);
