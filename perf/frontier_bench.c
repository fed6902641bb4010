/* Prints, as JSON, the time to forward one random span and read the minimum, among more and more spans. */
#include <stdio.h>

#include "drivers/system/clock.h"
#include "frontier/progress/frontier.h"

#define FORWARDS 2000000
#define SPAN_WIDTH 16

static double time_forwards(uint64_t spans)
{
    struct frontier *frontier = frontier_create();
    int64_t wall = 1;
    for (uint64_t index = 0; index < spans; index++)
        frontier_track(frontier, span_of(index * SPAN_WIDTH, (index + 1) * SPAN_WIDTH),
                       timestamp_at(wall++, 0));
    int64_t least = 0;
    int64_t started_ns = clock_steady_ns();
    for (uint64_t turn = 0; turn < FORWARDS; turn++) {
        uint64_t start = bytes_hash(&turn, sizeof turn, 0) % spans * SPAN_WIDTH;
        frontier_forward(frontier, span_of(start, start + SPAN_WIDTH), timestamp_at(wall++, 0));
        least = frontier_minimum(frontier).wall;
    }
    double each_ns = (double)(clock_steady_ns() - started_ns) / FORWARDS;
    uint64_t counted = 0;
    struct timed_span part;
    for (struct span rest = span_of(0, UINT64_MAX); frontier_next(frontier, &rest, &part);)
        counted++;
    INVARIANT(counted == spans && least == frontier_least_in(frontier, span_of(0, UINT64_MAX)).wall);
    frontier_destroy(frontier);
    return each_ns;
}

int main(void)
{
    for (uint64_t spans = 1024; spans <= 1 << 20; spans *= 4)
        printf("%c\"%llu\":%.1f", spans == 1024 ? '{' : ',', (unsigned long long)spans, time_forwards(spans));
    puts("}");
    return 0;
}
