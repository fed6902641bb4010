#include "control/sinks/delivery.h"

#include "control/sinks/delivery_rounds.h"

#define FIRST_CONTACT_PATIENCE_NS (3 * SECOND)

struct delivery {
    struct delivery_board *board;
    struct delivery_rounds *rounds; /* NULL if it runs a takeover */
    struct takeover *takeover;
    struct keeper *keeper; /* may be NULL */
    struct spool spool;
    struct doorbell *bell;
    const struct delivery_runner *runner;
    void *started;
    atomic_bool has_ended;

    /* The steps' own. */
    unsigned failures; /* in a row */
    struct back_off back_off;
    int64_t give_up_ns;
};

static bool must_stop(const struct delivery *self)
{
    return *board_must_stop(self->board);
}

/* A sink that a new feed cannot reach is more likely mistyped than down. */
static void back_off_or_give_up(struct delivery *self, struct error *error)
{
    if (!board_is_ready(self->board) && !must_stop(self) && self->runner->steady_ns() >= self->give_up_ns)
        error->kind = ERROR_FATAL;
    self->back_off = board_note_failure(self->board, &self->failures, error);
}

/* Returns whether all is delivered. */
static bool run_round(struct delivery *self)
{
    struct error error;
    bool is_last;
    bool is_sent = delivery_rounds_run(self->rounds, &is_last, &error);
    if (is_sent || is_last != self->back_off.was_finishing)
        self->failures = 0;
    if (!is_sent)
        back_off_or_give_up(self, &error);
    return is_sent && is_last;
}

static void wait_for_writer(struct delivery *self, const struct error *cause)
{
    board_note_wait(self->board, cause);
    self->failures = 0;
    self->back_off = (struct back_off){.until_ns = self->runner->steady_ns() + self->takeover->pause_ns};
}

/* Returns whether the feed can be opened. */
static bool run_takeover(struct delivery *self)
{
    struct error error;
    enum takeover_outcome outcome = takeover_step(self->takeover, &error);
    board_set_ready(self->board, self->takeover->has_met_feed);
    if (outcome == TAKEOVER_KEPT || outcome == TAKEOVER_SPOOLED) {
        board_note_success(self->board);
        return true;
    }
    if (outcome == TAKEOVER_WAITS)
        wait_for_writer(self, &error);
    else
        back_off_or_give_up(self, &error);
    doorbell_ring(self->bell);
    return false;
}

void delivery_step(struct delivery *self)
{
    INVARIANT(!self->has_ended);
    bool is_done = !must_stop(self) && (self->takeover != NULL ? run_takeover : run_round)(self);
    if (!is_done && !must_stop(self))
        return;
    if (self->rounds != NULL)
        delivery_rounds_disconnect(self->rounds);
    self->has_ended = true;
    doorbell_ring(self->bell);
}

static const struct back_off *back_off_of(const struct delivery *self)
{
    return self->rounds != NULL && delivery_rounds_are_connected(self->rounds) ? NULL : &self->back_off;
}

int64_t delivery_due(struct delivery *self)
{
    return self->has_ended ? NEVER : board_due(self->board, back_off_of(self));
}

void delivery_wait(struct delivery *self)
{
    board_wait(self->board, back_off_of(self));
}

static struct delivery *create(const struct delivery_settings *settings)
{
    struct delivery *self = NEW(struct delivery);
    self->board = board_create(settings);
    self->spool = (struct spool){settings->spool.disk, text_copy(settings->spool.root)};
    self->bell = settings->bell;
    self->runner = settings->runner;
    return self;
}

struct delivery *delivery_open(struct delivery_settings settings, struct error *error)
{
    struct delivery *self = create(&settings);
    self->keeper = settings.keeper;
    self->rounds = delivery_rounds_open(&settings, self->board, error);
    if (self->rounds != NULL)
        return self;
    delivery_close(self);
    return NULL;
}

void delivery_close(struct delivery *self)
{
    if (self == NULL)
        return;
    delivery_stop(self);
    if (self->started != NULL)
        self->runner->join(self->started);
    delivery_rounds_close(self->rounds);
    board_destroy(self->board);
    free((char *)self->spool.root);
    free(self);
}

static void note_movement(void *board)
{
    board_note_movement(board);
}

static void start_steps(struct delivery *self, struct keeper *keeper)
{
    struct error error;
    self->give_up_ns = self->runner->steady_ns() + FIRST_CONTACT_PATIENCE_NS;
    if ((keeper == NULL ||
         keeper_connect(keeper,
                        (struct keeper_user){board_must_stop(self->board), note_movement, self->board},
                        &error)) &&
        (self->started = self->runner->start(self, &error)) != NULL)
        return;
    board_fail(self->board, &error);
    self->has_ended = true;
}

void delivery_start(struct delivery *self, uint64_t feed_id)
{
    delivery_rounds_start(self->rounds, feed_id);
    delivery_recount(self);
    start_steps(self, self->keeper);
}

struct keeper *delivery_open_keeper(struct delivery_settings settings, const char *writer_name,
                                    int64_t commit_interval_ns, struct error *error)
{
    return keeper_open((struct keeper_settings){.open_store = settings.kind->open_store,
                                                .uri = settings.uri,
                                                .apart = settings.apart,
                                                .spool = settings.spool,
                                                .label = settings.label,
                                                .name = writer_name,
                                                .commit_interval_ns = commit_interval_ns,
                                                .small_size = settings.runner->small_size,
                                                .steady_ns = settings.runner->steady_ns,
                                                .random_id = settings.runner->random_id,
                                                .in_lanes = settings.runner->in_lanes},
                       error);
}

struct delivery *delivery_start_takeover(struct delivery_settings settings, struct takeover *takeover)
{
    settings.keeper = NULL;
    struct delivery *self = create(&settings);
    self->takeover = takeover;
    start_steps(self, takeover->keeper);
    return self;
}

void delivery_expect_topics(struct delivery *self, struct text_list topics)
{
    board_expect_topics(self->board, topics);
}

void delivery_keep_record(struct delivery *self)
{
    if (self->rounds != NULL)
        delivery_rounds_keep_record(self->rounds);
}

void delivery_add_commit(struct delivery *self, const struct commit_summary *summary)
{
    board_add_commit(self->board, summary);
}

/* If it cannot be listed, the next audit says so. */
void delivery_recount(struct delivery *self)
{
    struct error ignored;
    struct spooled_files files = {0};
    spool_folder_list(self->spool, &files, &ignored);
    board_add_listing(self->board, &files);
    spooled_files_free(&files);
}

void delivery_finish(struct delivery *self)
{
    board_finish(self->board);
}

void delivery_stop(struct delivery *self)
{
    board_stop(self->board);
}

bool delivery_has_connected(const struct delivery *self)
{
    return self->rounds != NULL && delivery_rounds_have_connected(self->rounds);
}

bool delivery_is_ready(const struct delivery *self)
{
    return board_is_ready(self->board);
}

bool delivery_has_ended(const struct delivery *self)
{
    return self->has_ended;
}

bool delivery_is_stalled(struct delivery *self, int64_t now_ns)
{
    return board_is_stalled(self->board, now_ns);
}

uint64_t delivery_read_status(struct delivery *self, struct delivery_status *status)
{
    uint64_t weight = board_read_status(self->board, status);
    if (self->rounds != NULL)
        delivery_rounds_read_metrics(self->rounds, status->metrics);
    return weight;
}

void delivery_read_completeness(struct delivery *self, struct completeness *complete)
{
    board_read_completeness(self->board, complete);
}
