#include "drivers/source/generator/generator.h"

#include <errno.h>
#include <math.h>

#include "drivers/source/column_rules.h"
#include "drivers/source/generator/orders.h"
#include "drivers/system/clock.h"

#define TRANSACTION_ROWS_MAX 1000
#define GENERATED_TABLES_MAX 100000
#define URL_FORM "write gen://?rows=N[&tables=T][&skew=S][&rate=R][&seed=S]"

struct recipe {
    uint64_t rows;
    uint64_t tables;
    uint64_t skew_thousandths; /* the exponent of a Zipf law over the tables */
    uint64_t rate;             /* rows a second; 0 for as fast as they are taken */
    uint64_t seed;
};

struct generator {
    struct source source;
    const struct source_start *start;
    struct recipe recipe;
    struct orders *orders;
    struct layout *layouts;
    uint64_t *thresholds; /* a row goes to the first table whose threshold is at or above its draw */
    struct source_state state;
    int64_t epoch;  /* when the log begins; 0 until the source has begun */
    uint64_t rules; /* their digest */
    uint64_t next_row;
    uint64_t transaction_end;
    bool in_transaction;
    int64_t probed_at; /* NEVER unless a probe is under way */
    uint8_t tuple[ORDER_TUPLE_MAX];
};

static bool parse_parameter(struct recipe *recipe, const char *name, const char *text, struct error *error)
{
    char *end = NULL;
    errno = 0;
    if (strcmp(name, "skew") == 0) {
        double skew = strtod(text, &end);
        if (end == text || *end != '\0' || !(skew >= 0 && skew <= 100))
            return error_set(error, ERROR_USAGE, "gen:// needs a skew from 0 to 100, not \"%s\"", text);
        recipe->skew_thousandths = (uint64_t)lround(skew * 1000);
        return true;
    }
    uint64_t *field = strcmp(name, "rows") == 0     ? &recipe->rows
                      : strcmp(name, "tables") == 0 ? &recipe->tables
                      : strcmp(name, "rate") == 0   ? &recipe->rate
                      : strcmp(name, "seed") == 0   ? &recipe->seed
                                                    : NULL;
    if (field == NULL)
        return error_set(error, ERROR_USAGE, "gen:// has no parameter \"%s\"; " URL_FORM, name);
    *field = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || errno != 0 || *field > INT64_MAX)
        return error_set(error, ERROR_USAGE, "gen:// needs a whole number for %s, not \"%s\"", name, text);
    return true;
}

static bool parse_recipe(const char *url, struct recipe *recipe, struct error *error)
{
    *recipe = (struct recipe){.rows = UINT64_MAX, .tables = 1};
    char *query = text_copy(url + strlen("gen://"));
    char *rest = query + strspn(query, "/?");
    bool valid = true;
    for (char *pair; valid && (pair = strsep(&rest, "&")) != NULL;) {
        const char *name = strsep(&pair, "=");
        valid = *name == '\0' || parse_parameter(recipe, name, pair != NULL ? pair : "", error);
    }
    free(query);
    if (valid && recipe->rows == UINT64_MAX)
        return error_set(error, ERROR_USAGE, "gen:// needs a number of rows; " URL_FORM);
    if (valid && (recipe->tables == 0 || recipe->tables > GENERATED_TABLES_MAX))
        return error_set(error, ERROR_USAGE, "gen:// takes from 1 to %d tables", GENERATED_TABLES_MAX);
    return valid;
}

static void code_catalog(struct codec *codec, struct recipe *recipe, int64_t *epoch, uint64_t *rules)
{
    codec_u64(codec, &recipe->rows);
    codec_u64(codec, &recipe->tables);
    codec_u64(codec, &recipe->skew_thousandths);
    codec_u64(codec, &recipe->rate);
    codec_u64(codec, &recipe->seed);
    codec_i64(codec, epoch);
    if (codec->output != NULL ? *rules != 0 : codec->input.length > 0)
        codec_u64(codec, rules);
}

static uint64_t end_of_next_transaction(const struct generator *self)
{
    uint64_t rate = self->recipe.rate;
    uint64_t rows = rate == 0 ? TRANSACTION_ROWS_MAX : CLAMPED(rate / 100, 1, TRANSACTION_ROWS_MAX);
    return LESSER(self->next_row + rows, self->recipe.rows);
}

static int64_t commit_time(const struct generator *self, uint64_t end_row)
{
    uint64_t rate = self->recipe.rate != 0 ? self->recipe.rate : (uint64_t)SECOND;
    return self->epoch + (int64_t)((double)end_row / (double)rate * (double)SECOND);
}

static const struct layout *table_of_row(const struct generator *self, uint64_t row)
{
    uint64_t draw = self->recipe.tables > 1 ? scramble(~row + self->recipe.seed) : 0;
    size_t low = 0;
    for (size_t high = self->recipe.tables - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (self->thresholds[middle] < draw >> 1)
            low = middle + 1;
        else
            high = middle;
    }
    return &self->layouts[low];
}

static enum source_event_kind begin_source(struct generator *self, struct source_event *event)
{
    self->epoch = clock_wall_ns();
    self->state = (struct source_state){.ticks = true, .time = self->epoch};
    struct codec codec = codec_writer(&self->state.catalog);
    code_catalog(&codec, &self->recipe, &self->epoch, &self->rules);
    for (uint32_t table = 0; table < self->recipe.tables; table++)
        *VECTOR_PUSH(self->state.tables) =
            (struct table_summary){table, true, text_copy(self->layouts[table].topic)};
    self->state.has_layouts = self->start->settings.needs_layouts;
    for (uint32_t table = 0; self->state.has_layouts && table < self->recipe.tables; table++)
        layout_list_add(&self->state.layouts, &self->layouts[table]);
    event->state = &self->state;
    return EVENT_STATE;
}

static enum source_event_kind between_transactions(struct generator *self, struct source_event *event)
{
    if (self->source.error.kind != ERROR_NONE)
        return EVENT_ERROR;
    if (self->epoch == 0)
        return begin_source(self, event);
    if (self->next_row == self->recipe.rows)
        return EVENT_END;
    self->transaction_end = end_of_next_transaction(self);
    event->time = commit_time(self, self->transaction_end);
    if (self->recipe.rate != 0 && event->time > self->probed_at) {
        self->probed_at = NEVER;
        return EVENT_PROBED;
    }
    if (self->recipe.rate != 0 && event->time > clock_wall_ns())
        return EVENT_NONE;
    self->in_transaction = true;
    return EVENT_BEGIN;
}

static enum source_event_kind generator_next(struct source *source, int64_t now_ns,
                                             struct source_event *event)
{
    (void)now_ns;
    struct generator *self = (struct generator *)source;
    if (UNLIKELY(!self->in_transaction))
        return between_transactions(self, event);
    if (UNLIKELY(self->next_row == self->transaction_end)) {
        self->in_transaction = false;
        event->position = self->next_row;
        return EVENT_COMMIT;
    }
    event->layout = table_of_row(self, self->next_row);
    event->old_row = slice_of(NULL, 0);
    event->new_row = slice_of(self->tuple, orders_write(self->orders, self->next_row++, self->tuple));
    return EVENT_CHANGE;
}

static void generator_tend(struct source *source, int64_t now_ns)
{
    (void)source, (void)now_ns;
}

static void generator_probe(struct source *source)
{
    ((struct generator *)source)->probed_at = clock_wall_ns();
}

static void generator_release(struct source *source, uint64_t position)
{
    (void)source, (void)position;
}

static int64_t generator_prepare_sleep(struct source *source, struct wait_set *set)
{
    (void)set;
    const struct generator *self = (struct generator *)source;
    return commit_time(self, end_of_next_transaction(self)) - clock_wall_ns();
}

static void generator_close(struct source *source)
{
    struct generator *self = (struct generator *)source;
    for (size_t table = 0; self->layouts != NULL && table < self->recipe.tables; table++)
        layout_free(&self->layouts[table]);
    free(self->layouts);
    free(self->thresholds);
    orders_destroy(self->orders);
    source_state_free(&self->state);
    free(self);
}

static void make_tables(struct generator *self)
{
    size_t count = self->recipe.tables;
    double exponent = -(double)self->recipe.skew_thousandths / 1000;
    self->layouts = memory_zeroed(count, sizeof *self->layouts);
    self->thresholds = memory_zeroed(count, sizeof *self->thresholds);
    double total = 0;
    double reached = 0;
    for (uint32_t table = 0; table < count; table++)
        total += pow(table + 1, exponent);
    for (uint32_t table = 0; table < count; table++) {
        reached += pow(table + 1, exponent);
        self->thresholds[table] = (uint64_t)(reached / total * 0x1p63);
        self->layouts[table] = (struct layout){
            .serial = 1,
            .table = table,
            .topic = count == 1 ? text_copy("orders") : text_format("orders_%u", table),
        };
        orders_describe(&self->layouts[table]);
    }
}

static bool generator_check_url(const char *url, struct error *error)
{
    struct recipe recipe;
    return parse_recipe(url, &recipe, error);
}

static bool check_settings(const struct source_start *start, struct error *error)
{
    const struct source_settings *settings = &start->settings;
    if (settings->tables.count > 0 || settings->excluded.count > 0 ||
        source_settings_ask_for_rescan(settings))
        return error_set(
            error, ERROR_FATAL,
            "gen:// has no tables to choose or to rescan; leave out --table, --exclude and --rescan");
    return start->catalog.length > 0 || source_check_bounds(settings, clock_wall_ns(), error);
}

static bool apply_rules(struct generator *self)
{
    size_t count = self->recipe.tables;
    bool is_sound =
        column_rules_apply(&self->start->settings.options, self->layouts, count, &self->source.error);
    for (size_t table = 0; is_sound && table < count; table++)
        is_sound =
            column_rules_check_key(&self->layouts[table], self->layouts[table].topic, &self->source.error);
    self->rules = column_rules_digest(self->layouts, count, self->start->hash_key_mark);
    return is_sound;
}

static void resume(struct generator *self)
{
    struct recipe stored = {0};
    uint64_t rules = 0;
    struct codec codec = codec_reader(buffer_slice(&self->start->catalog));
    code_catalog(&codec, &stored, &self->epoch, &rules);
    self->next_row = self->start->position;
    if (!codec_finished(&codec) || memcmp(&stored, &self->recipe, sizeof stored) != 0)
        error_set(
            &self->source.error, ERROR_FATAL,
            "this sink was begun from another source; resume it with the same URL, or use an empty folder");
    else if (rules != self->rules)
        error_set(&self->source.error, ERROR_FATAL,
                  "this sink was begun with other column rules or another hash key, and gen:// cannot start "
                  "a table "
                  "again; give the same, or use an empty folder");
}

static struct source *generator_open(const char *url, const struct source_start *start,
                                     struct source_host *host)
{
    (void)host;
    struct generator *self = NEW(struct generator);
    self->source.next = generator_next;
    self->source.tend = generator_tend;
    self->source.probe = generator_probe;
    self->source.release = generator_release;
    self->source.prepare_sleep = generator_prepare_sleep;
    self->source.close = generator_close;
    self->start = start;
    self->probed_at = NEVER;
    if (parse_recipe(url, &self->recipe, &self->source.error) && check_settings(start, &self->source.error)) {
        self->orders = orders_create(self->recipe.seed);
        make_tables(self);
        if (apply_rules(self) && start->catalog.length > 0)
            resume(self);
    }
    return &self->source;
}

static bool generator_check(const char *url, const struct source_start *start, struct source_host *host,
                            struct error *error)
{
    struct source *source = generator_open(url, start, host);
    *error = source->error;
    generator_close(source);
    return error->kind == ERROR_NONE;
}

static bool generator_drop(const char *url, const struct source_start *start, struct source_host *host,
                           struct error *error)
{
    (void)start, (void)host;
    return generator_check_url(url, error);
}

const struct source_driver generator_driver = {
    .title = "generated",
    .schemes = {"gen://"},
    .example_url = "gen://?rows=1000",
    .takes_column_rules = true,
    .check_url = generator_check_url,
    .check = generator_check,
    .open = generator_open,
    .drop = generator_drop,
};
