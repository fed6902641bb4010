/* What a failure or a gap means for a task: another try, a rescan, or an error for its feed. */
#include "control/feed/task.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

bool task_heals_gaps(const struct source_task *self)
{
    return self->context->options->on_gap == ON_GAP_RESCAN && task_format(self)->rescan_refusal == NULL;
}

bool task_rests_at_gap(const struct source_task *self)
{
    const struct source_checkpoint *source = task_checkpoint(self);
    if (source->gap == NULL || source->scanning || !task_is_fenced(self))
        return false;
    struct timestamp newest =
        frontier_greatest_in(self->context->ledger->checkpoint.spans, source_span(self->id));
    return newest.logical == 0 && timestamp_equal(newest, task_high_water(self));
}

static void set_error(struct source_task *self, enum error_kind kind, const char *text)
{
    struct buffer lines = {0};
    for (const char *line = text; *line != '\0'; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        buffer_printf(&lines, "%s%s%.*s", line == text ? "" : "\n", self->label, (int)length, line);
        line += length;
    }
    error_set(&self->error, kind, "%s", buffer_text(&lines));
    buffer_free(&lines);
}

/* The gap's own remedy would rescan every source. */
static void note_gap(const struct source_task *self, struct source_checkpoint *source, const char *text)
{
    char *gap =
        self->context->ledger->checkpoint.sources.count == 1 && self->context->ledger->checkpoint.node == 0
            ? text_copy(text)
            : text_format("%s; `feed rescan --source %s` or on_gap=rescan spares the other sources", text,
                          source->name);
    checkpoint_note_gap(source, gap);
    free(gap);
}

void task_fail(struct source_task *self, enum error_kind kind, const char *text, int64_t now_ns)
{
    if (!task_has_session(self))
        return;
    task_fence(self);
    kind = retries_judge(&self->retries, kind, text, self->rescan_owed || task_heals_gaps(self));
    struct source_checkpoint *source = progress_checkpoint(&self->progress);
    bool is_new_gap = kind == ERROR_GAP && source->begun && source->gap == NULL;
    /* The fence's commit stores it. */
    if (is_new_gap)
        note_gap(self, source, text);
    if (is_new_gap && self->rescan_owed) {
        log_info("%s%sthe rescan leaves the old log behind: %.*s", self->context->label, self->label,
                 (int)strcspn(text, ";"), text);
    } else if (is_new_gap && task_heals_gaps(self)) {
        set_error(self, ERROR_TRANSIENT, text);
    } else if (is_new_gap) {
        set_error(self, ERROR_GAP, source->gap);
    } else if (kind == ERROR_SINK_BEHIND) {
        error_set(&self->error, kind, "%s", text);
    } else if (kind != ERROR_TRANSIENT) {
        set_error(self, ERROR_FATAL, text);
    } else {
        char delay[UNITS_TEXT_SIZE];
        set_error(self, kind, text);
        retries_back_off(&self->retries, now_ns - self->session.started_ns, now_ns);
        log_warning("%s%s (trying again in %s)", self->context->label, self->error.text,
                    format_duration(self->retries.delay_ns, delay));
    }
}

static void heal_gap(struct source_task *self, int64_t now_ns)
{
    const char *gap = task_checkpoint(self)->gap;
    if (gap == NULL || self->rescan_owed || !task_heals_gaps(self))
        return;
    self->rescan_owed = true;
    char delay[UNITS_TEXT_SIZE];
    int64_t delay_ns = retries_schedule_rescan(&self->retries, now_ns);
    error_set(&self->error, ERROR_TRANSIENT, "%s%.*s; on_gap=rescan scans it again%s%s", self->label,
              (int)strcspn(gap, ";"), gap, delay_ns > 0 ? " in " : "",
              delay_ns > 0 ? format_duration(delay_ns, delay) : "");
    log_warning("%s%s", self->context->label, self->error.text);
}

static const char *need_of_newer_relay(const struct source_task *self)
{
    if (task_checkpoint(self)->gap != NULL)
        return "go on after a stored gap";
    if (table_rescan_is_owed(&self->table_rescan) && !self->rescan_owed)
        return "rescan single tables";
    if (task_format(self)->needs_types)
        return "give the types of columns, which this format needs";
    if (self->context->options->source.schema_change_policy == SCHEMA_CHANGE_MINIMAL)
        return "take schema_change_policy=minimal";
    return NULL;
}

static void check_old_relay(struct source_task *self)
{
    const char *option = source_settings_beyond_version_1(&self->context->options->source);
    const char *need = need_of_newer_relay(self);
    if (option != NULL)
        error_set(&self->error, ERROR_FATAL,
                  "%sits relay is too old to take the option %.*s; upgrade that relay, and resume the feed",
                  self->label, (int)strcspn(option, "="), option);
    else if (need != NULL)
        error_set(&self->error, ERROR_FATAL,
                  "%sits relay is too old to %s; upgrade that relay, and resume the feed", self->label, need);
}

void task_check_fitness(struct source_task *self, int64_t now_ns)
{
    heal_gap(self, now_ns);
    const char *gap = task_checkpoint(self)->gap;
    if (gap != NULL && !self->rescan_owed)
        set_error(self, ERROR_GAP, gap);
    else if (task_has_old_relay(self))
        check_old_relay(self);
}
