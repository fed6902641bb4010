#include "perf/fleet_model.h"

#include <math.h>

#include "frontier/base/bytes.h"

#define STEP_SECONDS 0.01
#define SAMPLES_PER_ROUND 3000
#define BUSY_NOISE 0.03
#define WORK_UNIT_SECONDS 15.0

struct source {
    const struct model_source *given;
    size_t ranges;
    double *shares; /* of its work, for each range */
    struct placement routes;
    double on_core[CORES_MAX];
    double work_left;
    double work_in_round;
    double paused_until;
    double pace;
    bool is_limited;
    unsigned hot_table;
};

struct model {
    uint32_t cores;
    VECTOR(struct source) sources;
    struct balancer balancer;
    double busy_in_round[CORES_MAX];
    double now;
    uint64_t draws;
    struct model_result result;
};

static double draw(struct model *self)
{
    self->draws++;
    return (double)(bytes_hash(&self->draws, sizeof self->draws, 0) >> 11) / 0x1p53;
}

static void add_up_cores(struct source *source)
{
    memset(source->on_core, 0, sizeof source->on_core);
    for (size_t range = 0; range < source->ranges; range++)
        source->on_core[placement_find(&source->routes, range)->core] += source->shares[range];
}

static void share_out(struct source *source)
{
    unsigned tables = source->given->tables;
    double total = 0;
    INVARIANT(tables > 0);
    for (unsigned rank = 0; rank < tables; rank++)
        total += pow(rank + 1, -source->given->table_skew);
    for (size_t range = 0; range < source->ranges; range++) {
        size_t rank = (range / TABLE_RANGES + tables - source->hot_table % tables) % tables;
        source->shares[range] = pow((double)rank + 1, -source->given->table_skew) / total / TABLE_RANGES;
    }
    add_up_cores(source);
}

static void place(struct model *self, const struct model_scenario *scenario, enum model_policy policy)
{
    uint32_t sources_at_home[CORES_MAX] = {0};
    VECTOR_EACH (given, scenario->sources) {
        struct source *source = VECTOR_PUSH(self->sources);
        uint32_t home = placement_home_core(sources_at_home, core_set_first(self->cores), 0);
        sources_at_home[home]++;
        *source = (struct source){
            .given = given, .ranges = (size_t)given->tables * TABLE_RANGES, .work_left = given->work};
        source->shares = memory_zeroed(source->ranges, sizeof *source->shares);
        *VECTOR_PUSH(source->routes) = (struct placed_span){span_of(0, source->ranges), home};
        if (policy == MODEL_BALANCED_SIMPLE)
            placement_balance_simple(&source->routes, core_set_first(self->cores), 0.05);
        share_out(source);
        self->result.ideal_seconds += given->work / self->cores;
    }
}

/* Raises the pace of all that are not limited yet, until a core fills or one reaches its own limit. */
static bool raise_paces(struct model *self, double *busy)
{
    double growth[CORES_MAX] = {0};
    double step = INFINITY;
    VECTOR_EACH (source, self->sources) {
        for (uint32_t core = 0; core < self->cores && !source->is_limited; core++)
            growth[core] += source->on_core[core];
        if (!source->is_limited && source->given->pace_max > 0)
            step = fmin(step, source->given->pace_max - source->pace);
    }
    for (uint32_t core = 0; core < self->cores; core++)
        if (growth[core] > 0)
            step = fmin(step, (1 - busy[core]) / growth[core]);
    if (isinf(step))
        return false;
    for (uint32_t core = 0; core < self->cores; core++)
        busy[core] += step * growth[core];
    VECTOR_EACH (source, self->sources) {
        source->pace += source->is_limited ? 0 : step;
        source->is_limited |= source->given->pace_max > 0 && source->pace > source->given->pace_max - 1e-9;
        for (uint32_t core = 0; core < self->cores; core++)
            source->is_limited |= source->on_core[core] > 0 && busy[core] > 1 - 1e-9;
    }
    return true;
}

/* Returns whether work is left. */
static bool step(struct model *self)
{
    double busy[CORES_MAX] = {0};
    bool has_work = false;
    VECTOR_EACH (source, self->sources) {
        double period = source->given->hot_spot_seconds;
        if (period > 0 && (unsigned)(self->now / period) != source->hot_table) {
            source->hot_table++;
            share_out(source);
        }
        source->pace = 0;
        source->is_limited = source->work_left <= 0 || self->now < source->paused_until;
    }
    while (raise_paces(self, busy))
        continue;
    VECTOR_EACH (source, self->sources) {
        source->work_left -= source->pace * STEP_SECONDS;
        source->work_in_round += source->pace * STEP_SECONDS;
        has_work |= source->work_left > 0;
    }
    for (uint32_t core = 0; core < self->cores; core++)
        self->busy_in_round[core] += busy[core] * STEP_SECONDS;
    self->now += STEP_SECONDS;
    return has_work;
}

static unsigned draw_poisson(struct model *self, double mean)
{
    unsigned count = 0;
    for (double elapsed = -log1p(-draw(self)); elapsed < mean; count++)
        elapsed -= log1p(-draw(self));
    return count;
}

static void sample_ranges(struct model *self, struct loaded_ranges *ranges)
{
    VECTOR_EACH (source, self->sources) {
        for (size_t range = 0; range < source->ranges && source->work_in_round > 0; range++) {
            unsigned samples = draw_poisson(self, source->shares[range] * SAMPLES_PER_ROUND);
            if (samples > 0)
                *VECTOR_PUSH(*ranges) =
                    (struct loaded_range){.key = range,
                                          .holder = (uint32_t)(source - self->sources.items),
                                          .core = placement_find(&source->routes, range)->core,
                                          .usable = core_set_first(self->cores),
                                          .weight = samples * source->work_in_round};
        }
        source->work_in_round = 0;
    }
}

static void move_ranges(struct model *self, const struct loaded_ranges *ranges)
{
    VECTOR_EACH (source, self->sources) {
        struct placement moves = {0};
        VECTOR_EACH (range, *ranges)
            if (&self->sources.items[range->holder] == source && range->planned_core != range->core)
                *VECTOR_PUSH(moves) =
                    (struct placed_span){span_of(range->key, range->key + 1), range->planned_core};
        if (moves.count > 0) {
            self->result.ranges_moved += moves.count;
            self->result.last_move_seconds = self->now;
            placement_normalise(&moves);
            placement_overlay(&source->routes, &moves);
            add_up_cores(source);
            source->paused_until = self->now + MODEL_MOVE_PAUSE_SECONDS;
        }
        VECTOR_FREE(moves);
    }
}

static void rebalance(struct model *self, double round_seconds)
{
    struct core_loads loads = {.count = self->cores, .enabled = core_set_first(self->cores)};
    struct loaded_ranges ranges = {0};
    for (uint32_t core = 0; core < self->cores; core++) {
        loads.busy[core] =
            fmin(self->busy_in_round[core] / round_seconds * (1 + BUSY_NOISE * (2 * draw(self) - 1)), 1);
        self->busy_in_round[core] = 0;
    }
    sample_ranges(self, &ranges);
    if (balancer_round(&self->balancer, &loads, &ranges) > 0)
        move_ranges(self, &ranges);
    VECTOR_FREE(ranges);
}

struct model_result model_run(const struct model_scenario *scenario, enum model_policy policy)
{
    const double round_seconds = (double)BALANCE_ROUND_NS / (double)SECOND;
    const unsigned steps_per_round = (unsigned)lround(round_seconds / STEP_SECONDS);
    struct model self = {.cores = scenario->cores};
    place(&self, scenario, policy);
    for (unsigned steps = 1; step(&self); steps++)
        if (policy == MODEL_LIVE && steps % steps_per_round == 0)
            rebalance(&self, round_seconds);
    self.result.seconds = self.now;
    VECTOR_EACH (source, self.sources) {
        free(source->shares);
        VECTOR_FREE(source->routes);
    }
    VECTOR_FREE(self.sources);
    return self.result;
}

struct model_scenario model_standard_scenario(unsigned number)
{
    static const struct model_scenario scenarios[MODEL_SCENARIOS] = {
        {"8 cores, sources of 2, 2, 4, 8, 16 and 32 units", 8, {0}},
        {"32 cores, 32 sources and their tables in Zipf proportions", 32, {0}},
        {"8 cores, one source whose hot table changes every 20 s", 8, {0}},
    };
    static const double uneven_units[] = {2, 2, 4, 8, 16, 32};
    struct model_scenario scenario = scenarios[number];
    for (size_t index = 0; number == 0 && index < COUNT_OF(uneven_units); index++)
        *VECTOR_PUSH(scenario.sources) =
            (struct model_source){.work = uneven_units[index] * WORK_UNIT_SECONDS, .tables = 1};
    for (unsigned rank = 1; number == 1 && rank <= 32; rank++)
        *VECTOR_PUSH(scenario.sources) =
            (struct model_source){.work = 64 * WORK_UNIT_SECONDS / rank, .tables = 4, .table_skew = 1};
    if (number == 2)
        *VECTOR_PUSH(scenario.sources) = (struct model_source){
            .work = 64 * WORK_UNIT_SECONDS, .tables = 8, .table_skew = 2, .hot_spot_seconds = 20};
    return scenario;
}
