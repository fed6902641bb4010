/* tidemark doctor: what stands between this host, or a database, and a feed. */
#include <unistd.h>

#include "control/jobs/job_spec.h"
#include "control/sinks/sinks.h"
#include "tools/cli/source_flags.h"
#include "tools/host/bucket_check.h"
#include "tools/host/cluster_check.h"
#include "tools/host/commands.h"
#include "tools/host/host_checks.h"

struct source_visit {
    struct source_host host;
    struct findings *findings;
    char *prefix; /* the source's name, for its findings */
};

static void note_warning(struct source_host *host, bool warning, const char *text)
{
    struct source_visit *visit = (struct source_visit *)host;
    if (warning)
        findings_add(visit->findings, VERDICT_WARNING, "source", "%s%s", visit->prefix, text);
}

static void note_advice(struct source_host *host, bool warning, const char *text)
{
    struct source_visit *visit = (struct source_visit *)host;
    findings_add(visit->findings, warning ? VERDICT_WARNING : VERDICT_OK, "failover", "%s%s", visit->prefix,
                 text);
}

static void check_source(const struct source_flags *sources, size_t index,
                         const struct source_settings *settings, struct findings *findings)
{
    const char *name = sources->names.items[index];
    struct source_visit visit = {{foreground_host.keep_waiting, note_warning},
                                 findings,
                                 text_format("%s%s", name, *name != '\0' ? ": " : "")};
    struct error error = {0};
    const struct source_driver *driver = sources->drivers.items[index];
    struct source_start start = {.settings = *settings, .needs_every_table = true};
    bool is_ready = driver->check(sources->urls.items[index], &start, &visit.host, &error);
    if (is_ready)
        findings_add(findings, VERDICT_OK, "source", "%sready for a new feed", visit.prefix);
    else
        for (char *rest = error.text, *line; (line = strtok_r(rest, "\n", &rest)) != NULL;)
            findings_add(findings, VERDICT_FAILURE, "source", "%s%s", visit.prefix, line);
    visit.host.notice = note_advice;
    if (is_ready && driver->advise != NULL)
        driver->advise(sources->urls.items[index], &start, &visit.host);
    free(visit.prefix);
}

static bool check_sources(const struct needs *needs, const struct arguments *arguments,
                          struct findings *findings, struct error *error)
{
    if (arguments_value(arguments, "source") == NULL)
        return true;
    struct job_spec spec = {.sink_kind = sink_kind_of(".")}; /* any folder: nothing is written */
    arguments_values(arguments, "table", &spec.tables);
    arguments_values(arguments, "exclude", &spec.excluded);
    arguments_values(arguments, "exclude-column", &spec.column_rules.excluded);
    arguments_values(arguments, "hash-column", &spec.column_rules.hashed);
    arguments_values(arguments, "with", &spec.options);
    struct source_flags sources = {0};
    struct feed_options options;
    bool is_sound = job_spec_options(&spec, &needs->config.feed_options, &options, error) &&
                    source_flags_parse(&sources, arguments, error) &&
                    (arguments_value(arguments, "hash-key-file") == NULL ||
                     source_flags_take_hash_key(&sources, arguments, error));
    for (size_t index = 0; is_sound && index < sources.urls.count; index++)
        check_source(&sources, index, &options.source, findings);
    source_flags_free(&sources);
    options_free(&options);
    job_spec_free(&spec);
    return is_sound;
}

static bool examine(struct needs *needs, const struct arguments *arguments, struct findings *findings,
                    struct error *error)
{
    check_host(needs, findings);
    if (needs->config_path != NULL && needs->root[0] == '\0')
        check_cluster(&needs->config, findings);
    const char *folder = arguments_value(arguments, "sink");
    if (folder != NULL && strstr(folder, "://") != NULL) {
        const struct sink_kind *kind = sink_kind_of(folder);
        if (!sink_is_remote(kind) || strcmp(kind->scheme, "s3") != 0)
            return error_set(error, ERROR_USAGE,
                             "--sink takes a folder or s3://BUCKET here; %s files pass "
                             "through the state folder, which is tried without the flag",
                             WITH_SINKS("{owners}"));
        if (!check_bucket(folder, findings, error))
            return false;
        folder = NULL;
    }
    const char *state = needs->config.state_folder;
    if (folder == NULL)
        folder = needs->config_path != NULL && access(state, W_OK) == 0 ? state : ".";
    check_sink_folder(folder, findings);
    return check_sources(needs, arguments, findings, error);
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct needs needs;
    struct findings findings = {0};
    if (needs_read(&needs, arguments, error) && examine(&needs, arguments, &findings, error)) {
        findings_print(&findings, arguments_value(arguments, "json") != NULL);
        fflush(stdout);
        size_t failures = findings_failures(&findings);
        if (failures > 0)
            error_set(error, ERROR_FATAL, "%zu of %zu checks failed", failures, findings.count);
    }
    findings_free(&findings);
    needs_free(&needs);
    return error->kind == ERROR_NONE;
}

static const struct flag flags[] = {
    {"config", "FILE", false, "serve's configuration; by default " INSTALLED_CONFIG ", if it exists"},
    {"sink", "SINK", false, "a bucket to list, or a folder in which to try O_DIRECT"},
    {"source", "[NAME=]URL", true, "also check that this database is ready for a new feed"},
    {"table", "T", true, "as the feed would have it"},
    {"exclude", "T", true, "as the feed would have it"},
    {"exclude-column", "T.COLUMN", true, "as the feed would have it"},
    {"hash-column", "T.COLUMN", true, "as the feed would have it"},
    {"hash-key-file", "FILE", false, "as the feed would have it"},
    {"with", "OPTION=VALUE", true, "as the feed would have it"},
    {"root", "FOLDER", false, "read another host's sys and proc from this folder"},
    {"json", NULL, false, "print the findings as JSON"},
    {0},
};

const struct subcommand doctor_command = {
    .name = "doctor",
    .usage = "[--config FILE] [--sink SINK] [--source [NAME=]URL]... [FLAG]...",
    .summary = "Check this host and any source, change nothing, and name each remedy.",
    .flags = flags,
    .run = run,
};
