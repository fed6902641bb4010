/* Prints, as JSON, how the model of 32 nodes and 4,096 sources settles. */
#include <inttypes.h>
#include <stdio.h>

#include "perf/cluster_model.h"

static void print_settling(const char *name, struct cluster_model *model)
{
    struct settling result = cluster_model_settle(model);
    printf("\"%s\":{\"moves\":%u,\"seconds\":%.1f,\"peak_over_mean\":%.2f,\"stranded\":%u,\"placer_round_"
           "ms\":%.2f},",
           name, result.moves, result.seconds, result.peak_over_mean, result.stranded, result.round_ms);
}

static void print_shape(const char *name, struct cluster_shape shape)
{
    struct cluster_model *model = cluster_model_create(shape);
    printf("\"%s\":{", name);
    print_settling("from_one_node", model);
    cluster_model_kill(model, 1);
    print_settling("a_node_dies", model);
    printf("\"etcd_bytes\":%" PRIu64 "}", cluster_model_etcd_bytes(model));
    cluster_model_destroy(model);
}

int main(void)
{
    putchar('{');
    print_shape(
        "256_uneven_feeds",
        (struct cluster_shape){.nodes = 32, .feeds = 256, .sources = 16, .parts = 1, .is_skewed = true});
    putchar(',');
    print_shape("one_feed_in_32_parts",
                (struct cluster_shape){.nodes = 32, .feeds = 32, .sources = 128, .parts = 32});
    puts("}");
    return 0;
}
