/* Prints, as JSON, how long each standard scenario takes under each policy, in virtual time. */
#include <stdio.h>

#include "perf/fleet_model.h"

int main(void)
{
    static const char *const policies[MODEL_POLICIES] = {"default", "balanced_simple", "live"};
    for (unsigned number = 0; number < MODEL_SCENARIOS; number++) {
        struct model_scenario scenario = model_standard_scenario(number);
        struct model_result result = {0};
        printf("%c\"%s\":{", number == 0 ? '{' : ',', scenario.name);
        for (enum model_policy policy = 0; policy < MODEL_POLICIES; policy++) {
            result = model_run(&scenario, policy);
            printf("\"%s_s\":%.1f,", policies[policy], result.seconds);
        }
        printf("\"ideal_s\":%.1f,\"live_over_ideal\":%.3f,\"ranges_moved\":%llu}\n", result.ideal_seconds,
               result.seconds / result.ideal_seconds, (unsigned long long)result.ranges_moved);
        VECTOR_FREE(scenario.sources);
    }
    puts("}");
    return 0;
}
