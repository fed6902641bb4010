#include "control/feed/routing.h"

uint64_t routing_usable_cores(const struct routing *self)
{
    uint64_t enabled = cores_enabled(self->cores);
    uint64_t usable = enabled & self->options->cores;
    return usable != 0 ? usable : enabled;
}

void routing_init(struct routing *self, struct cores *cores, const struct feed_options *options,
                  uint32_t source)
{
    *self = (struct routing){.cores = cores, .options = options, .source = source};
    self->home_core =
        placement_home_core(cores->sources_at_home, routing_usable_cores(self), cores->near_port);
    cores->sources_at_home[self->home_core]++;
}

void routing_free(struct routing *self)
{
    self->cores->sources_at_home[self->home_core]--;
    VECTOR_FREE(self->routes);
    VECTOR_FREE(self->moves);
}

static void choose_home(struct routing *self, uint64_t usable)
{
    uint32_t *sources = self->cores->sources_at_home;
    sources[self->home_core]--;
    uint32_t best = placement_home_core(sources, usable, self->cores->near_port);
    if (!core_set_has(usable, self->home_core) || sources[best] < sources[self->home_core])
        self->home_core = best;
    sources[self->home_core]++;
}

/* While this stays the same, ranges stay where moves have put them. */
static uint64_t inputs_of(const struct routing *self, const struct table_summaries *tables)
{
    uint64_t hash = routing_usable_cores(self);
    VECTOR_EACH (table, *tables)
        hash = bytes_hash(&table->id, sizeof table->id, hash + table->keyed);
    return hash;
}

static struct placement place_by_strategy(struct routing *self, const struct table_summaries *tables)
{
    struct placement routes = {0};
    uint64_t usable = routing_usable_cores(self);
    choose_home(self, usable);
    VECTOR_EACH (table, *tables)
        *VECTOR_PUSH(routes) =
            (struct placed_span){table_span(self->source, table->id, table->keyed), self->home_core};
    if (self->options->strategy == DISTRIBUTION_BALANCED_SIMPLE)
        placement_balance_simple(&routes, usable, self->options->balance_sensitivity);
    placement_cover(&routes, source_span(self->source), self->home_core);
    return routes;
}

bool routing_plan(struct routing *self, const struct placement *moves, const struct table_summaries *tables)
{
    VECTOR_FREE(self->moves);
    VECTOR_EACH (move, *moves)
        if (core_set_has(routing_usable_cores(self), move->core))
            *VECTOR_PUSH(self->moves) = *move;
    placement_normalise(&self->moves);
    return self->moves.count > 0 || inputs_of(self, tables) != self->inputs;
}

void routing_update(struct routing *self, const struct table_summaries *tables)
{
    uint64_t inputs = inputs_of(self, tables);
    if (inputs != self->inputs || self->routes.count == 0) {
        VECTOR_FREE(self->routes);
        self->routes = place_by_strategy(self, tables);
        self->inputs = inputs;
    } else if (self->moves.count > 0) {
        placement_overlay(&self->routes, &self->moves);
    }
    self->moves.count = 0;
    self->chunk_cores = routing_usable_cores(self);
    self->taken_ns = self->asked_ns;
    self->asked_ns = 0;
}

void routing_note_told(struct routing *self, int64_t now_ns)
{
    if (self->taken_ns == 0)
        return;
    self->pause_ns = now_ns - self->taken_ns;
    self->taken_ns = 0;
    self->moves_made++;
}
