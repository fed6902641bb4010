/* Runs one real aggregator between premade packets and a disk that keeps nothing, and prints the figures as
 * JSON. The time ends when the core has reported its last file as durable. */
#include <inttypes.h>
#include <stdio.h>

#include "control/cores/cores.h"
#include "perf/checking_disk.h"
#include "perf/premade_port.h"

#define FEED 1
#define DESCRIPTORS 8192

struct bench {
    struct core_handle handle;
    struct mailbox reports;
    struct aggregator *aggregator;
    struct stopwatch stopwatch;
    struct checking_disk disk;
    uint64_t rows_reported;
    uint64_t files_reported;
};

static void command(struct bench *self, struct command command)
{
    command.feed = FEED;
    command.session = PREMADE_SESSION;
    cores_command(&(struct cores){.count = 1, .handles = {&self->handle}}, command);
}

static void turn(struct bench *self)
{
    aggregator_poll(self->aggregator, stopwatch_read_ns(&self->stopwatch));
    for (struct report *report; (report = (struct report *)mailbox_take(&self->reports)) != NULL;) {
        INVARIANT(report->kind == REPORT_CUT);
        VECTOR_EACH (file, report->files)
            self->rows_reported += file->rows;
        self->files_reported += report->files.count;
        report_free(report);
    }
}

static double run(struct bench *self, uint64_t rows)
{
    int64_t started_ns = stopwatch_read_ns(&self->stopwatch);
    while (core_counter(&self->handle, COUNTER_ROWS) < rows)
        turn(self);
    command(self, (struct command){.kind = COMMAND_CUT});
    while (self->rows_reported < rows)
        turn(self);
    return (double)(stopwatch_read_ns(&self->stopwatch) - started_ns) / SECOND;
}

int main(int count, char **words)
{
    static struct bench self;
    struct workload *workload = count == 8 ? workload_create(words[1]) : NULL;
    if (workload == NULL) {
        fputs("usage: core_bench WORKLOAD ROWS TABLES MTU ENCRYPTED ASYNC_FLUSH SYNC_NS\n"
              "WORKLOAD is " WORKLOAD_NAMES "; the switches are 0 or 1\n",
              stderr);
        return 2;
    }
    struct command open_stream = {.kind = COMMAND_OPEN_STREAM,
                                  .text = "",
                                  .window = cores_window_for(1),
                                  .has_secret = words[5][0] == '1'};
    struct premade_settings input = {.workload = workload,
                                     .stopwatch = &self.stopwatch,
                                     .rows = strtoull(words[2], NULL, 10),
                                     .tables = (uint32_t)strtoul(words[3], NULL, 10),
                                     .mtu = strtoul(words[4], NULL, 10),
                                     .secret = open_stream.has_secret ? open_stream.secret : NULL,
                                     .window = open_stream.window};
    struct output_settings output = {
        .file_size = 16 * MIB, .max_row_bytes = 64 * MIB, .async_flush = words[6][0] == '1'};
    struct port_queue *port = premade_port_create(input);
    checking_disk_init(&self.disk, workload, &self.stopwatch, strtoll(words[7], NULL, 10));
    self.aggregator = aggregator_create(
        (struct aggregator_parts){0, &self.handle, &self.reports, port, &self.disk.disk, DESCRIPTORS});
    command(&self, (struct command){.kind = COMMAND_OPEN_FEED, .text = "/nowhere", .output = output});
    command(&self, open_stream);

    double seconds = run(&self, input.rows);
    INVARIANT(self.disk.lines == input.rows && self.disk.lines_checked > 0 && self.disk.lines_wrong == 0);
    printf("{\"seconds\":%f,\"rows\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"packets\":%" PRIu64
           ",\"files\":%" PRIu64 "}\n",
           seconds, input.rows, core_counter(&self.handle, COUNTER_BYTES),
           core_counter(&self.handle, COUNTER_PACKETS), self.files_reported);
    aggregator_destroy(self.aggregator);
    premade_port_destroy(port);
    workload_destroy(workload);
    return 0;
}
