#include "perf/core_rig.h"

#include "control/cores/cores.h"

#define FEED 1
#define DESCRIPTORS 8192

static void command(struct core_rig *self, struct command command)
{
    command.feed = FEED;
    cores_command(&(struct cores){.count = 1, .handles = {&self->handle}}, command);
}

void core_rig_start(struct core_rig *self, struct port_queue *queue, struct checking_disk *disk,
                    struct output_settings output)
{
    *self = (struct core_rig){.disk = disk};
    self->aggregator = aggregator_create(
        (struct aggregator_parts){0, &self->handle, &self->reports, queue, &disk->disk, DESCRIPTORS});
    output.file_size = 16 * MIB;
    output.max_row_bytes = 64 * MIB;
    command(self, (struct command){.kind = COMMAND_OPEN_FEED, .text = "/nowhere", .output = output});
}

void core_rig_open_stream(struct core_rig *self, uint32_t session, uint32_t window, const uint8_t *secret)
{
    struct command open = {.kind = COMMAND_OPEN_STREAM,
                           .session = session,
                           .text = "",
                           .window = window,
                           .has_secret = secret != NULL};
    if (secret != NULL)
        memcpy(open.secret, secret, sizeof open.secret);
    command(self, open);
}

unsigned core_rig_turn(struct core_rig *self, int64_t now_ns)
{
    unsigned work = aggregator_poll(self->aggregator, now_ns);
    for (struct report *report; (report = (struct report *)mailbox_take(&self->reports)) != NULL;) {
        INVARIANT(report->kind == REPORT_CUT);
        VECTOR_EACH (file, report->files) {
            self->rows_reported += file->rows;
            self->bytes_reported += file->bytes;
        }
        self->files_reported += report->files.count;
        report_free(report);
    }
    return work;
}

void core_rig_finish(struct core_rig *self, uint64_t rows)
{
    command(self, (struct command){.kind = COMMAND_CUT});
    while (self->rows_reported < rows)
        core_rig_turn(self, stopwatch_read_ns(self->disk->stopwatch));
    INVARIANT(self->rows_reported == rows && self->disk->rows == rows && self->disk->rows_checked > 0 &&
              self->disk->rows_wrong == 0);
}
