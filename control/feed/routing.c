/* Which core owns each of a source's ranges, and moves between them. New routes wait for a barrier. */
#include "control/feed/task.h"

uint64_t shard_usable_cores(const struct shard *self)
{
    const struct shard_context *context = self->context;
    uint64_t enabled = cores_enabled(context->cores);
    uint64_t usable = enabled & context->options->cores;
    return usable != 0 ? usable : enabled;
}

static void choose_home(struct shard *self, uint64_t usable)
{
    struct cores *cores = self->context->cores;
    uint32_t *sources = cores->sources_at_home;
    sources[self->home_core]--;
    uint32_t best = placement_home_core(sources, usable, cores->near_port);
    if (!core_set_has(usable, self->home_core) || sources[best] < sources[self->home_core])
        self->home_core = best;
    sources[self->home_core]++;
}

/* What the strategy's result depends on. While that stays the same, ranges stay where moves have put them. */
static uint64_t placement_inputs(const struct shard *self)
{
    uint64_t hash = shard_usable_cores(self);
    VECTOR_EACH (table, self->context->ledger->catalogs[self->id].tables)
        hash = bytes_hash(&table->id, sizeof table->id, hash + table->keyed);
    return hash;
}

static struct placement place_by_strategy(struct shard *self)
{
    const struct shard_context *context = self->context;
    struct placement routes = {0};
    uint64_t usable = shard_usable_cores(self);
    choose_home(self, usable);
    VECTOR_EACH (table, context->ledger->catalogs[self->id].tables)
        *VECTOR_PUSH(routes) =
            (struct placed_span){table_span(self->id, table->id, table->keyed), self->home_core};
    if (context->options->strategy == DISTRIBUTION_BALANCED_SIMPLE)
        placement_balance_simple(&routes, usable, context->options->balance_sensitivity);
    placement_cover(&routes, source_span(self->id), self->home_core);
    return routes;
}

void shard_take_routes(struct shard *self)
{
    uint64_t inputs = placement_inputs(self);
    if (inputs != self->placement_inputs || self->routes.count == 0) {
        VECTOR_FREE(self->routes);
        self->routes = place_by_strategy(self);
        self->placement_inputs = inputs;
    } else if (self->moves.count > 0) {
        placement_overlay(&self->routes, &self->moves);
    }
    self->moves.count = 0;
    self->chunk_cores = shard_usable_cores(self);
    self->move_taken_ns = self->move_asked_ns;
    self->move_asked_ns = 0;
}

void shard_move(struct shard *self, const struct placement *moves, int64_t now_ns)
{
    VECTOR_FREE(self->moves);
    VECTOR_EACH (move, *moves)
        if (core_set_has(shard_usable_cores(self), move->core))
            *VECTOR_PUSH(self->moves) = *move;
    placement_normalise(&self->moves);
    if (self->state != SHARD_RUNNING || self->move_asked_ns != 0 ||
        (self->moves.count == 0 && placement_inputs(self) == self->placement_inputs))
        return;
    self->move_asked_ns = GREATER(now_ns, 1);
    shard_tell(self, (struct message){.kind = MESSAGE_PAUSE});
}
