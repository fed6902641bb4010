/* Runs one real aggregator between premade packets and a disk that keeps nothing, and prints the figures as
 * JSON. The time ends when the core has reported its last file as durable. */
#include <inttypes.h>
#include <stdio.h>

#include "control/cores/cores.h"
#include "perf/core_rig.h"
#include "perf/premade_port.h"

extern const struct format parquet_format;

static double run(struct core_rig *rig, const struct stopwatch *stopwatch, uint64_t rows)
{
    int64_t started_ns = stopwatch_read_ns(stopwatch);
    while (core_counter(&rig->handle, COUNTER_ROWS) < rows)
        core_rig_turn(rig, stopwatch_read_ns(stopwatch));
    core_rig_finish(rig, rows);
    return (double)(stopwatch_read_ns(stopwatch) - started_ns) / SECOND;
}

int main(int count, char **words)
{
    static const uint8_t secret[SESSION_SECRET_SIZE];
    static struct core_rig rig;
    static struct checking_disk disk;
    static struct stopwatch stopwatch;
    struct workload *workload =
        count == 8 || (count == 9 && strcmp(words[8], "parquet") == 0) ? workload_create(words[1]) : NULL;
    if (workload == NULL) {
        fputs("usage: core_bench WORKLOAD ROWS TABLES MTU ENCRYPTED ASYNC_FLUSH SYNC_NS [parquet]\n"
              "WORKLOAD is " WORKLOAD_NAMES "; the switches are 0 or 1\n",
              stderr);
        return 2;
    }
    struct premade_settings input = {.workload = workload,
                                     .stopwatch = &stopwatch,
                                     .rows = strtoull(words[2], NULL, 10),
                                     .tables = (uint32_t)strtoul(words[3], NULL, 10),
                                     .mtu = strtoul(words[4], NULL, 10),
                                     .secret = words[5][0] == '1' ? secret : NULL,
                                     .window = cores_window_for(1)};
    struct output_settings output = {.async_flush = words[6][0] == '1'};
    struct port_queue *port = premade_port_create(input);
    checking_disk_init(&disk, workload, &stopwatch, strtoll(words[7], NULL, 10));
    if ((disk.is_parquet = count == 9)) {
        output.format.number = parquet_format.number;
        output.compression = COMPRESSION_ZSTD;
    }
    core_rig_start(&rig, port, &disk, output);
    core_rig_open_stream(&rig, PREMADE_SESSION, input.window, input.secret);

    double seconds = run(&rig, &stopwatch, input.rows);
    printf("{\"seconds\":%f,\"rows\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"packets\":%" PRIu64
           ",\"files\":%" PRIu64 "}\n",
           seconds, input.rows, rig.bytes_reported, core_counter(&rig.handle, COUNTER_PACKETS),
           rig.files_reported);
    aggregator_destroy(rig.aggregator);
    premade_port_destroy(port);
    workload_destroy(workload);
    return 0;
}
