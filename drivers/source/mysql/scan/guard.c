#include "drivers/source/mysql/scan/guard.h"

#include <mysqld_error.h>

#include "drivers/system/clock.h"

#define INTERVAL_NS (200 * MILLISECOND)
#define TIME_SHARE 10
#define TABLES_PER_STATEMENT 50

static struct text_list make_probes(struct scan_board *board)
{
    struct text_list probes = {0};
    struct buffer sql = {0};
    size_t tables = 0;
    for (size_t index = 0; index < board->jobs_begun; index++) {
        const struct scan_job *job = board->jobs.items[index];
        if (job->holders > 0)
            buffer_printf(&sql, "%s(SELECT 1 FROM %s LIMIT 0)", tables++ > 0 ? " UNION ALL " : "",
                          job->table.name);
        if (tables == TABLES_PER_STATEMENT || (tables > 0 && index + 1 == board->jobs_begun)) {
            text_list_add(&probes, buffer_text(&sql));
            sql.length = tables = 0;
        }
    }
    buffer_free(&sql);
    return probes;
}

/* MySQL takes a timeout of 0 for one second. Any other refusal is left for a worker to meet. */
static bool is_waited_for(struct scan_guard *self, struct sql_client *client, const struct text_list *probes)
{
    if (probes->count > 0 && client->handle == NULL && sql_client_join(client, self->like))
        sql_client_run(client, "SET lock_wait_timeout = 0");
    VECTOR_EACH (sql, *probes) {
        if (sql_client_run(client, "%s", *sql))
            continue;
        if (sql_client_forgive(client, ER_LOCK_WAIT_TIMEOUT))
            return true;
        if (client->code != 0 && self->error.kind != ERROR_TRANSIENT)
            sql_client_forgive(client, client->code);
    }
    return false;
}

static void give_way(struct scan_guard *self, struct sql_client *client)
{
    self->board->gives_way = true;
    for (size_t lane = 0; lane < SCAN_LANES_MAX && self->connections[lane] != 0; lane++) {
        sql_client_run(client, "KILL CONNECTION %lu", self->connections[lane]);
        sql_client_forgive(client, ER_NO_SUCH_THREAD);
    }
}

void *scan_guard_run(void *guard)
{
    struct scan_guard *self = guard;
    struct thread_group *group = &self->board->group;
    struct sql_client client = sql_client_of(self->like->url, &group->host, &self->error);
    for (int64_t due_ns = clock_steady_ns() + INTERVAL_NS;
         !group->is_stopping && !self->board->gives_way && !sql_client_failed(&client);) {
        thread_group_lock(group);
        while (clock_steady_ns() < due_ns && thread_group_wait(group, due_ns - clock_steady_ns()))
            continue;
        struct text_list probes = group->is_stopping ? (struct text_list){0} : make_probes(self->board);
        thread_group_unlock(group);
        int64_t began_ns = clock_steady_ns();
        if (is_waited_for(self, &client, &probes))
            give_way(self, &client);
        due_ns = began_ns +
                 CLAMPED(TIME_SHARE * (clock_steady_ns() - began_ns), INTERVAL_NS, TIME_SHARE * SECOND / 2);
        text_list_free(&probes);
    }
    sql_client_close(&client);
    thread_group_lock(group);
    self->has_failed = sql_client_failed(&client);
    thread_group_unlock(group);
    thread_group_tell(group);
    return NULL;
}
