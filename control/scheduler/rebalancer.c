#include "control/scheduler/rebalancer.h"

static void measure(struct rebalancer *self, const struct cores *cores, int64_t now_ns)
{
    self->loads.count = cores->count;
    self->loads.enabled = cores_enabled(cores);
    for (uint32_t core = 0; core < cores->count; core++) {
        uint64_t busy_ns = core_counter(cores->handles[core], COUNTER_BUSY_NS);
        self->loads.busy[core] =
            LESSER((double)(busy_ns - self->busy_ns[core]) / (double)(now_ns - self->measured_ns), 1.0);
        self->busy_ns[core] = busy_ns;
    }
    self->measured_ns = now_ns;
}

/* Returns false while a scan runs: its chunks make cores busy with work that belongs to no range. */
static bool gather(struct rebalance_plan *plan, struct feed_list feeds, bool forced)
{
    bool is_steady = true;
    VECTOR_EACH (feed, feeds)
        VECTOR_EACH (task, (*feed)->tasks) {
            if (task->state != TASK_RUNNING)
                continue;
            is_steady &= !(task_checkpoint(task)->scanning && task->traffic.rows_per_second > 0);
            bool may_move = (forced || task->context->options->rebalance) && task->routing.asked_ns == 0;
            VECTOR_EACH (load, task->traffic.loads)
                *VECTOR_PUSH(plan->ranges) = (struct loaded_range){
                    .key = load->key,
                    .holder = (uint32_t)plan->tasks.count,
                    .core = placement_find(&task->routing.routes, load->key)->core,
                    .usable = may_move ? routing_usable_cores(&task->routing) : 0,
                    .weight = (double)(load->bytes + ROW_WEIGHT * load->rows),
                };
            *VECTOR_PUSH(plan->tasks) = task;
        }
    return is_steady;
}

static int by_holder_and_key(const void *a, const void *b)
{
    const struct loaded_range *left = a;
    const struct loaded_range *right = b;
    if (left->holder != right->holder)
        return left->holder > right->holder ? 1 : -1;
    return (left->key > right->key) - (left->key < right->key);
}

static void keep_moved_ranges(struct rebalance_plan *plan)
{
    size_t kept = 0;
    VECTOR_EACH (range, plan->ranges)
        if (range->planned_core != range->core)
            plan->ranges.items[kept++] = *range;
    plan->ranges.count = kept;
    VECTOR_SORT(plan->ranges, by_holder_and_key);
}

void rebalancer_force_plan(const struct rebalancer *self, const struct cores *cores, struct feed_list feeds,
                           struct rebalance_plan *plan)
{
    *plan = (struct rebalance_plan){.expected = self->loads};
    plan->expected.count = cores->count;
    plan->expected.enabled = cores_enabled(cores);
    gather(plan, feeds, true);
    balancer_force(&plan->expected, &plan->ranges);
    keep_moved_ranges(plan);
}

void rebalance_plan_apply(const struct rebalance_plan *plan, int64_t now_ns)
{
    struct placement moves = {0};
    VECTOR_EACH (range, plan->ranges) {
        *VECTOR_PUSH(moves) = (struct placed_span){span_of(range->key, range->key + 1), range->planned_core};
        if (range + 1 == plan->ranges.items + plan->ranges.count || range[1].holder != range->holder) {
            task_move(plan->tasks.items[range->holder], &moves, now_ns);
            moves.count = 0;
        }
    }
    VECTOR_FREE(moves);
}

void rebalance_plan_free(struct rebalance_plan *plan)
{
    VECTOR_FREE(plan->ranges);
    VECTOR_FREE(plan->tasks);
}

int64_t rebalancer_poll(struct rebalancer *self, const struct cores *cores, struct feed_list feeds,
                        int64_t now_ns)
{
    if (now_ns - self->measured_ns < BALANCE_ROUND_NS)
        return self->measured_ns + BALANCE_ROUND_NS;
    measure(self, cores, now_ns);
    struct rebalance_plan plan = {.expected = self->loads};
    if (cores->count > 1 && gather(&plan, feeds, false) &&
        balancer_round(&self->balancer, &plan.expected, &plan.ranges) > 0) {
        keep_moved_ranges(&plan);
        rebalance_plan_apply(&plan, now_ns);
    }
    rebalance_plan_free(&plan);
    return now_ns + BALANCE_ROUND_NS;
}
