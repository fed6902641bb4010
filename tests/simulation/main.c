/* Runs seeds until one fails, and prints what they went through. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/decimal.h"
#include "frontier/base/units.h"
#include "tests/simulation/cluster/site.h"
#include "tests/simulation/simulation.h"

#define DEFAULT_SEEDS 2000
#define CLUSTER_EVERY 3 /* its multiples are the seeds of clusters */
#define USAGE \
    "usage: simulator [--seed N | [--first N] [--seeds COUNT] [--seconds S] [--cluster]] [--verbose]\n"

struct plan_of_runs {
    uint64_t first;
    uint64_t count;   /* 0 unless it was given */
    uint64_t seconds; /* likewise */
    bool only_clusters;
};

static bool parse_arguments(int count, char **arguments, struct plan_of_runs *plan)
{
    static const struct option flags[] = {
        {"seed", required_argument, NULL, 's'},
        {"seeds", required_argument, NULL, 'n'},
        {"first", required_argument, NULL, 'f'},
        {"seconds", required_argument, NULL, 't'},
        {"verbose", no_argument, NULL, 'v'},
        {"cluster", no_argument, NULL, 'c'},
        {0},
    };
    for (int flag; (flag = getopt_long(count, arguments, "", flags, NULL)) != -1;) {
        uint64_t *field = flag == 'n' ? &plan->count : flag == 't' ? &plan->seconds : &plan->first;
        if (flag == 'v')
            world.verbose = true;
        else if (flag == 'c')
            plan->only_clusters = true;
        else if (flag == '?' || !parse_count(optarg, field != &plan->first, INT64_MAX, field))
            return false;
        if (flag == 's')
            plan->count = 1;
    }
    if (plan->count == 0)
        plan->count = plan->seconds != 0 ? UINT64_MAX : DEFAULT_SEEDS;
    return optind == count;
}

/* A broken invariant or a wild pointer names its seed too. */
static void name_the_seed(int signal_number)
{
    uint8_t text[64] = "seed ";
    uint8_t *end = decimal_put(text + strlen("seed "), world.seed);
    memcpy(end, " crashed\n", sizeof " crashed\n");
    if (write(STDERR_FILENO, text, strlen((char *)text)) > 0)
        raise(signal_number);
}

int main(int count, char **arguments)
{
    struct plan_of_runs plan = {.first = 1};
    if (!parse_arguments(count, arguments, &plan)) {
        fputs(USAGE, stderr);
        return 2;
    }
    struct sigaction action = {.sa_handler = name_the_seed, .sa_flags = SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    log_set_level(world.verbose ? LOG_LEVEL_INFO : LOG_LEVEL_SILENT);

    int64_t started_ns = clock_steady_ns();
    uint64_t done = 0;
    uint64_t digest = 0; /* a sum, so that it is the same however the seeds are divided among runs */
    uint64_t seed = plan.first;
    do {
        while (plan.only_clusters && seed % CLUSTER_EVERY != 0)
            seed++;
        (seed % CLUSTER_EVERY == 0 ? simulate_cluster : simulate)(seed);
        seed++;
        done++;
        digest += world.trace;
    } while (done < plan.count &&
             (plan.seconds == 0 || (uint64_t)((clock_steady_ns() - started_ns) / SECOND) < plan.seconds));
    printf("clean: seeds=%" PRIu64 " first=%" PRIu64 " digest=%" PRIu64, done, plan.first, digest);
    for (unsigned tally = 0; tally < TALLIES; tally++)
        printf(" %s=%" PRIu64, tally_name(tally), world.tallies[tally]);
    putchar('\n');
    return 0;
}
