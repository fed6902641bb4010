/* The table stage: the destination that turns a spool of typed change files into Iceberg tables. */
#include "control/commit/folder/sink_folder.h"
#include "control/sinks/sinks.h"
#include "control/sinks/tables/intake.h"
#include "control/sinks/tables/rounds.h"
#include "control/spool/loss.h"
#include "dataplane/format/parquet/parquet_format.h"
#include "drivers/disk/folder_lock.h"

struct stage {
    struct destination destination;
    struct stage_context context;
    struct journal journal;
    struct rounds rounds;
    enum wide_numeric numeric;
    char *identity;
    bool has_catalog;
    bool has_started;
    bool is_behind; /* its last round failed */
};

/* The spool's files are gone, and with the journal what was known of them. */
static bool refuse_lost_journal(struct stage *self, struct error *error)
{
    const struct destination_host *host = self->context.host;
    error_set(error, ERROR_FATAL, "the journal in %s is missing, damaged or an old copy, so changes are lost",
              self->context.folder);
    spool_loss_store(host->spool, "", error);
    free(self->journal.taken);
    self->journal.taken = text_copy(host->record.delivered);
    self->journal.resolved = 0;
    struct spool_loss loss;
    if (spool_loss_load(&loss, host->spool)) {
        journal_store(&self->journal, &(struct error){0});
        spool_loss_free(&loss);
    }
    return false;
}

static bool make_folder(const struct stage *self, struct error *error)
{
    int result = folder_make_all(self->context.folder);
    return result == 0 || error_set(error, ERROR_FATAL, "cannot make %s: %s; %s", self->context.folder,
                                    strerror(-result), disk_remedy(-result));
}

/* So that a new feed with a mistyped catalog touches no source. The table need not exist. */
static bool reach_catalog(const struct stage *self, struct error *error)
{
    struct iceberg_table *table =
        iceberg_table_open(self->context.catalog, "public", "tidemark", NULL, error);
    if (table != NULL)
        iceberg_table_close(table);
    return table != NULL;
}

static bool connect_to_tables(struct destination *destination, const struct spooled_files *files,
                              struct error *error)
{
    (void)files;
    struct stage *self = (struct stage *)destination;
    if (!rounds_connect(&self->rounds, error))
        return false;
    if (self->has_started)
        return true;
    if ((self->has_catalog && self->context.host->is_new && !reach_catalog(self, error)) ||
        !make_folder(self, error))
        return false;
    if (strcmp(self->journal.taken, self->context.host->record.delivered) < 0)
        return refuse_lost_journal(self, error);
    intake_release_holds(&self->journal);
    return self->has_started = journal_remove_strays(&self->journal, error);
}

static bool run_round(struct stage *self, bool is_last, struct error *error)
{
    self->is_behind = !rounds_run(&self->rounds, is_last, error);
    rounds_report(&self->rounds, is_last);
    return !self->is_behind;
}

static bool tend(struct destination *destination, bool is_last, struct error *error)
{
    struct stage *self = (struct stage *)destination;
    completeness_free(&self->rounds.complete);
    self->rounds.complete = completeness_copy(&self->context.host->complete);
    return run_round(self, is_last, error);
}

/* While the store fails, files stay in the spool, so that the sources wait. */
static bool send_to_tables(struct destination *destination, const struct spooled_files *files,
                           struct error *error)
{
    struct stage *self = (struct stage *)destination;
    bool is_taken = (!self->is_behind || run_round(self, false, error)) &&
                    intake_take(&self->journal, files, self->numeric, error);
    rounds_report(&self->rounds, false);
    return is_taken;
}

/* The tables that have not failed stay open, and keep their indexes. */
static void disconnect(struct destination *destination)
{
    (void)destination;
}

static void destroy(struct destination *destination)
{
    struct stage *self = (struct stage *)destination;
    journal_free(&self->journal);
    cut_free(&self->rounds.cut);
    completeness_free(&self->rounds.complete);
    if (self->context.catalog != NULL)
        iceberg_catalog_close(self->context.catalog);
    if (self->rounds.sink != NULL)
        store_close(self->rounds.sink);
    if (self->rounds.spare != NULL)
        store_close(self->rounds.spare);
    store_close(self->context.local);
    text_list_free(&self->context.sources);
    free(self->context.folder);
    free(self->identity);
    free(self);
}

/* `drop` is given no options, and goes by those of the last run. */
static bool configure(struct stage *self, const struct destination_settings *settings, struct error *error)
{
    struct stage_context *context = &self->context;
    struct text_list *options = &self->journal.options;
    if (settings->options != NULL) {
        text_list_free(options);
        *options = text_list_copy(settings->options);
    }
    const atomic_bool *must_stop = context->host->must_stop;
    bool is_remote = sink_is_remote(sink_kind_of(settings->sink));
    if (!option_fill(table_option_specs, options, &context->options, error) ||
        (self->rounds.sink =
             store_open(is_remote ? settings->sink : context->host->spool.root, must_stop, error)) == NULL ||
        (context->catalog = iceberg_catalog_open(self->rounds.sink, options, must_stop, error)) == NULL)
        return false;
    store_set_guard(self->rounds.sink, context->host->guard);
    store_set_pulse(self->rounds.sink, context->host->pulse);
    self->has_catalog = iceberg_catalog_is_named(options);
    if (self->has_catalog && is_remote)
        self->rounds.spare = store_open_folder(context->host->spool.disk, context->host->spool.root);
    self->identity =
        text_format("tables in %s %s a catalog", is_remote ? store_uri(self->rounds.sink) : "that folder",
                    self->has_catalog ? "with" : "without");
    return true;
}

static struct destination *open_stage(struct destination_host *host,
                                      const struct destination_settings *settings, struct error *error)
{
    struct stage *self = NEW(struct stage);
    struct stage_context *context = &self->context;
    context->host = host;
    context->compression = settings->options != NULL ? settings->compression : COMPRESSION_ZSTD;
    context->spool_size = settings->spool_size != 0 ? settings->spool_size : UINT64_MAX;
    context->folder = text_format("%s/" STAGE_FOLDER, host->spool.root);
    context->local = store_open_folder(host->spool.disk, context->folder);
    if (settings->sources != NULL)
        context->sources = text_list_copy(settings->sources);
    text_list_sort(&context->sources);
    self->numeric = settings->format.settings[PARQUET_SETTING_NUMERIC];
    self->rounds.journal = &self->journal;
    if (!journal_load(&self->journal, context, error) || !configure(self, settings, error)) {
        destroy(&self->destination);
        return NULL;
    }
    self->destination =
        (struct destination){self->identity, connect_to_tables, send_to_tables, disconnect, destroy, tend};
    return &self->destination;
}

static bool has_whole_state(struct spool spool)
{
    struct error ignored;
    struct delivery_record record = {0};
    struct journal journal;
    struct stage_context context = {.folder = text_format("%s/" STAGE_FOLDER, spool.root)};
    context.local = store_open_folder(spool.disk, context.folder);
    bool is_whole = journal_load(&journal, &context, &ignored) &&
                    delivery_record_load(&record, spool, &ignored) &&
                    journal_is_whole(&journal, record.delivered);
    delivery_record_free(&record);
    journal_free(&journal);
    store_close(context.local);
    free(context.folder);
    return is_whole;
}

const struct sink_kind tables_sink = {
    .has_spool = true, .open = open_stage, .has_whole_state = has_whole_state};
