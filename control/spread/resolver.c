#include "control/spread/resolver.h"

/* After a source's clock was set back, its stamps creep on by nanoseconds until the clock has caught up. */
#define CREEP_NS (10 * MILLISECOND)

static int64_t step_out_of_holes(struct part_reports parts, int64_t wall)
{
    for (int64_t before = -1; before != wall;) {
        before = wall;
        VECTOR_EACH (part, parts)
            wall = holes_step_out(part->holes.items, part->holes.count, wall);
    }
    return wall;
}

int64_t parts_resolvable(struct part_reports parts)
{
    int64_t wall = parts.count > 0 ? NEVER : 0;
    VECTOR_EACH (part, parts)
        wall = LESSER(wall, part->reached);
    return step_out_of_holes(parts, wall);
}

/* A part that has found files lost, or has yet to look, may have recorded more than the sink has. */
static bool stands_by_record(const struct part_report *part)
{
    return part->recorded == part->taken && part->recorded <= part->reached &&
           holes_step_out(part->holes.items, part->holes.count, part->recorded) == part->recorded;
}

static int64_t recorded_by_all(struct part_reports parts)
{
    VECTOR_EACH (part, parts)
        if (part->recorded != parts.items[0].recorded || !stands_by_record(part))
            return 0;
    return parts.count > 0 ? parts.items[0].recorded : 0;
}

void resolver_follow(struct resolver *self, struct part_reports parts, int64_t interval_ns, int64_t now_ns)
{
    int64_t recorded = recorded_by_all(parts);
    self->agreed = GREATER(self->agreed, recorded);
    int64_t taken = 0; /* a part forgets the holes below it */
    VECTOR_EACH (part, parts)
        taken = GREATER(taken, part->taken);
    bool stands = self->offered > self->agreed && self->offered >= taken &&
                  step_out_of_holes(parts, self->offered) == self->offered;
    int64_t wall = parts_resolvable(parts);
    if (stands || wall <= self->agreed || wall < taken)
        return;
    int64_t gain_ns = wall - self->agreed;
    if (self->agreed == 0 || wall == taken || gain_ns >= interval_ns ||
        (gain_ns < CREEP_NS && now_ns - self->offered_ns >= interval_ns))
        *self = (struct resolver){wall, self->agreed, now_ns};
}

struct peers peers_of_part(struct part_reports parts, size_t part)
{
    struct peers peers = {.are_set_aside = true, .have_ended = true};
    VECTOR_EACH (other, parts) {
        peers.greatest_wall = GREATER(peers.greatest_wall, other->greatest_wall);
        peers.are_set_aside &= other == &parts.items[part] || other->is_set_aside;
        peers.have_ended &= other == &parts.items[part] || other->has_ended;
    }
    return peers;
}

bool parts_are_still(struct part_reports parts)
{
    int64_t greatest = peers_of_part(parts, 0).greatest_wall;
    VECTOR_EACH (part, parts)
        if (!part->is_idle || part->followed_wall != greatest)
            return false;
    return parts.count > 0;
}
