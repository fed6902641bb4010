#include "control/monitor/metrics.h"

#include "control/api/json_fields.h"
#include "control/monitor/metric_table.h"
#include "control/sinks/sinks.h"

struct writer {
    const struct metric *metric;
    struct buffer *output;
    struct buffer labels; /* of the sample in hand, each after a comma */
};

/* The format escapes only three characters. Other control characters are left as they are in a name's series,
 * so that two names never become one. */
static void add_label(struct writer *self, const char *name, const char *value)
{
    buffer_printf(&self->labels, ",%s=\"", name);
    for (; *value != '\0'; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            buffer_append_byte(&self->labels, '\\');
        buffer_append_byte(&self->labels, *value == '\n' ? 'n' : (uint8_t)*value);
    }
    buffer_append_byte(&self->labels, '"');
}

/* `label` is one more for this sample, or NULL. */
static void write_sample(struct writer *self, const char *suffix, const char *label, const char *text,
                         double value)
{
    size_t common = self->labels.length;
    if (label != NULL)
        add_label(self, label, text);
    buffer_printf(self->output, "tidemark_%s%s", self->metric->name, suffix);
    if (self->labels.length > 0)
        buffer_printf(self->output, "{%s}", buffer_text(&self->labels) + 1);
    buffer_printf(self->output, " %.15g\n", value);
    self->labels.length = common;
}

static void write_histogram(struct writer *self, const json_t *histogram)
{
    EACH_ELEMENT (bucket, json_object_get(histogram, "buckets")) {
        char bound[32];
        snprintf(bound, sizeof bound, "%g", json_number_value(json_array_get(bucket, 0)));
        write_sample(self, "_bucket", "le", bound, json_number_value(json_array_get(bucket, 1)));
    }
    write_sample(self, "_bucket", "le", "+Inf", field_number(histogram, "count"));
    write_sample(self, "_sum", NULL, NULL, field_number(histogram, "sum"));
    write_sample(self, "_count", NULL, NULL, field_number(histogram, "count"));
}

static void write_by_prefix(struct writer *self, const json_t *object, const char *prefix)
{
    size_t length = strlen(prefix);
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach ((json_t *)object, name, count)
        if (strncmp(name, prefix, length) == 0)
            write_sample(self, "", self->metric->label, name + length, json_number_value(count));
}

static double number_of(const json_t *value)
{
    struct timestamp time;
    if (json_is_string(value) && timestamp_parse(json_string_value(value), &time))
        return (double)time.wall / (double)SECOND;
    return json_is_true(value) ? 1 : json_number_value(value);
}

static void write_samples_of(struct writer *self, const json_t *object)
{
    const struct metric *metric = self->metric;
    const json_t *value = json_object_get(object, metric->field);
    if (metric->form == FORM_COUNTER && metric->label != NULL)
        write_by_prefix(self, object, metric->field);
    else if (value == NULL || json_is_null(value))
        return;
    else if (metric->form == FORM_GAUGES)
        write_by_prefix(self, value, "");
    else if (metric->form == FORM_HISTOGRAM)
        write_histogram(self, value);
    else if (metric->form == FORM_TEXT)
        write_sample(self, "", metric->label, json_string_value(value), 1);
    else
        write_sample(self, "", NULL, NULL,
                     number_of(value) / (metric->form == FORM_TIME_COUNTER ? (double)SECOND : 1));
}

static void write_feed(struct writer *self, const json_t *feed)
{
    self->labels.length = 0;
    add_label(self, "feed", field_text(feed, "name"));
    size_t feed_only = self->labels.length;
    bool is_iceberg = self->metric->scope == SCOPE_ICEBERG;
    if (is_iceberg || self->metric->scope == SCOPE_TABLE) {
        EACH_ELEMENT (table, json_object_get(feed, is_iceberg ? "iceberg_tables" : "table_times")) {
            self->labels.length = feed_only;
            add_label(self, "table", field_text(table, "table"));
            write_samples_of(self, table);
        }
        return;
    }
    bool is_of_table = self->metric->scope == SCOPE_SET_ASIDE;
    if (self->metric->scope != SCOPE_SOURCE && !is_of_table) {
        write_samples_of(self, self->metric->scope == SCOPE_FEED ? feed : json_object_get(feed, "delivery"));
        return;
    }
    EACH_ELEMENT (part, json_object_get(feed, is_of_table ? "set_aside" : "sources")) {
        self->labels.length = feed_only;
        add_label(self, "source", field_text(part, is_of_table ? "source" : "name"));
        write_samples_of(self, part);
    }
}

static void write_metric(struct writer *self, const json_t *overview)
{
    const struct metric *metric = self->metric;
    size_t start = self->output->length;
    buffer_printf(self->output, "# HELP tidemark_%s %s\n# TYPE tidemark_%s %s\n", metric->name,
                  WITH_SINKS(metric->help), metric->name,
                  metric->form == FORM_HISTOGRAM ? "histogram"
                  : metric->form == FORM_GAUGE || metric->form == FORM_GAUGES || metric->form == FORM_TEXT
                      ? "gauge"
                      : "counter");
    size_t first_sample = self->output->length;
    self->labels.length = 0;
    if (metric->scope == SCOPE_PROCESS) {
        write_samples_of(self, overview);
    } else if (metric->scope == SCOPE_RELAYS) {
        write_samples_of(self, json_object_get(overview, "relays"));
    } else if (metric->scope == SCOPE_CLUSTER) {
        write_samples_of(self, json_object_get(overview, "cluster"));
    } else if (metric->scope == SCOPE_CORE) {
        EACH_ELEMENT (core, json_object_get(overview, "cores")) {
            self->labels.length = 0;
            buffer_printf(&self->labels, ",core=\"%zu\"", core_index);
            write_samples_of(self, core);
        }
    } else {
        EACH_ELEMENT (feed, json_object_get(overview, "feeds"))
            write_feed(self, feed);
    }
    if ((metric->form == FORM_GAUGES || metric->scope == SCOPE_CLUSTER || metric->scope == SCOPE_CORE ||
         metric->scope == SCOPE_SET_ASIDE || metric->scope == SCOPE_TABLE ||
         metric->scope == SCOPE_ICEBERG) &&
        self->output->length == first_sample)
        self->output->length = start;
}

void metrics_write(const json_t *overview, struct buffer *output)
{
    struct writer self = {.output = output};
    for (self.metric = metric_table; self.metric->name != NULL; self.metric++)
        write_metric(&self, overview);
    for (const struct sink_kind *const *kind = sink_table; *kind != NULL; kind++)
        for (const struct sink_metric *own = (*kind)->metrics; own != NULL && own->name != NULL; own++) {
            struct metric metric = {SCOPE_DELIVERY, own->is_counter ? FORM_COUNTER : FORM_GAUGE,
                                    own->name,      own->name,
                                    own->help,      NULL};
            self.metric = &metric;
            write_metric(&self, overview);
        }
    buffer_free(&self.labels);
}
