/* tidemark-relay: runs beside databases, and sends their changes to an appliance. */
#include <errno.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/net/tls/credential.h"
#include "drivers/source/column_rules.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/signals.h"
#include "drivers/system/supervisor.h"
#include "tools/cli/source_flags.h"
#include "tools/manual/manual.h"
#include "tools/relay/routes.h"

#define STOP_PATIENCE_NS (5 * SECOND)

static bool read_credential(const char *path, struct tls_key *key, char **appliance, struct error *error)
{
    if (strstr(path, "tidemark1:") != NULL)
        return error_set(error, ERROR_USAGE,
                         "--key-file takes a file's path, not the credential; other users may have seen this "
                         "one, so revoke it");
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_set(error, ERROR_USAGE, "cannot read the key file %s: %s", path, strerror(errno));
    char text[1024] = {0};
    bool is_sound = fread(text, 1, sizeof text - 1, file) > 0 && credential_parse(text, key, appliance);
    explicit_bzero(text, sizeof text);
    struct stat status;
    if (is_sound && fstat(fileno(file), &status) == 0 && (status.st_mode & S_IROTH) != 0)
        log_warning("every user can read the key file; run `chmod 600 %s`", path);
    fclose(file);
    return is_sound ||
           error_set(error, ERROR_USAGE,
                     "%s is not a key file; it must hold the one line that `tidemark key create` printed",
                     path);
}

static bool configure(struct routes *routes, const struct arguments *arguments, struct error *error)
{
    const char *path = arguments_require(arguments, "key-file", error);
    char *named = NULL;
    if (path == NULL || !read_credential(path, &routes->identity.key, &named, error))
        return false;
    struct text_list lists = {0};
    arguments_values(arguments, "appliance", &lists);
    if (lists.count == 0)
        text_list_add(&lists, named);
    bool is_sound = true;
    VECTOR_EACH (list, lists)
        is_sound &= routes_give(routes, *list);
    text_list_free(&lists);
    free(named);
    return is_sound ||
           error_set(error, ERROR_USAGE,
                     "the appliance's address must be HOST:PORT, as in --appliance 10.0.0.1:7400");
}

static bool take_rules(struct source_flags *sources, const struct arguments *arguments,
                       enum treatment treatment, struct error *error)
{
    struct text_list names = {0};
    arguments_values(arguments, column_rule_flag(treatment), &names);
    bool is_sound = column_rules_assign(&sources->settings.options, treatment, &names, error);
    text_list_free(&names);
    return is_sound;
}

static bool has_any_source(const struct routes *routes)
{
    VECTOR_EACH (offer, routes->offers)
        if (!(*offer)->is_refused)
            return true;
    return false;
}

/* Returns at a signal, or with an error. */
static void keep_routes(struct routes *routes, int signals, struct error *error)
{
    for (bool is_ready = false; routes_follow(routes, error); is_ready = true) {
        if (!is_ready)
            supervisor_tell_ready();
        struct pollfd set[] = {{.fd = signals, .events = POLLIN},
                               {.fd = routes->news.bell, .events = POLLIN}};
        poll(set, COUNT_OF(set), -1);
        if (stop_signals_came(signals))
            return;
        eventfd_read(routes->news.bell, &(eventfd_t){0});
        if (!has_any_source(routes)) {
            error_set(error, ERROR_FATAL,
                      "the key may claim none of these sources; `tidemark key list` shows which it may");
            return;
        }
    }
}

static bool relay_sources(struct routes *routes, const struct source_flags *sources, struct error *error)
{
    int signals = stop_signals_catch(error);
    if (signals < 0 || (routes->news.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
        return error_set(error, ERROR_FATAL, "cannot start: %s; raise `ulimit -n`", strerror(errno));
    for (size_t index = 0; index < sources->names.count; index++)
        *VECTOR_PUSH(routes->offers) = offer_create(
            sources->names.items[index], sources->urls.items[index], sources->drivers.items[index],
            (struct relay_privacy){buffer_slice(&sources->hash_key), sources->settings.options});
    keep_routes(routes, signals, error);
    /* A relay keeps nothing that could be lost. */
    if (!routes_stop(routes, clock_wall_ns() + STOP_PATIENCE_NS))
        _exit(error->kind == ERROR_NONE ? EXIT_OK : EXIT_FAILED);
    return error->kind == ERROR_NONE;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct routes routes = {.identity = {.instance = random_id(), .started_ns = clock_steady_ns()},
                            .news.lock = PTHREAD_MUTEX_INITIALIZER};
    struct source_flags sources;
    bool succeeded = source_flags_parse(&sources, arguments, error) &&
                     (!text_list_has(&sources.names, "") ||
                      error_set(error, ERROR_USAGE,
                                "a source needs the name that its key has for it, as in --source eu=URL")) &&
                     take_rules(&sources, arguments, TREATMENT_EXCLUDED, error) &&
                     take_rules(&sources, arguments, TREATMENT_HASHED, error) &&
                     source_flags_take_hash_key(&sources, arguments, error) &&
                     configure(&routes, arguments, error) && relay_sources(&routes, &sources, error);
    source_flags_free(&sources);
    routes_free(&routes);
    return succeeded;
}

static const struct flag flags[] = {
    {"key-file", "FILE", false, "holds the line that `tidemark key create` printed"},
    {"source", "NAME=URL", true, SOURCE_SCHEMES "; keep passwords in ~/.pgpass or ~/.my.cnf"},
    {"appliance", "HOST:PORT", true,
     "where to connect; once for each node of a cluster (default: as in the key file)"},
    HASH_KEY_FLAG,
    {"exclude-column", "T.COLUMN", true,
     "exclude this column in every feed, whatever the appliance asks for"},
    {"hash-column", "T.COLUMN", true, "hash this column in every feed, likewise"},
    {0},
};

static const struct subcommand relay_command = {
    .name = "relay",
    .is_program = true,
    .usage = "--key-file FILE --source NAME=URL... [FLAG]...",
    .summary = "Send the changes of databases to an appliance that runs `tidemark serve`.",
    .flags = flags,
    .run = run,
};

static const struct manual manual = {
    .program = "tidemark-relay",
    .purpose = "send the changes of databases to a Tidemark appliance",
    .groups = &(const struct command_group){.commands = (const struct subcommand *[]){&relay_command, NULL}},
    .group_count = 1,
    .closing = ".SH FILES\n"
               ".TP\n/etc/tidemark\\-relay/\\fINAME\\fR.conf\n"
               "Sets RELAY_FLAGS, and any of libpq's variables, for tidemark\\-relay@\\fINAME\\fR.service.\n"
               ".TP\n/etc/tidemark\\-relay/\\fINAME\\fR.key\nThat service's key file.\n"
               ".TP\n/usr/share/doc/tidemark\\-relay/examples/relay.conf\nAn example of the first.\n"
               ".SH SEE ALSO\n.BR tidemark (1)\n",
};

int main(int count, char **words)
{
    for (int index = 1; index < count; index++) {
        if (strcmp(words[index], "--version") == 0)
            return puts("tidemark-relay " TIDEMARK_VERSION) < 0;
        if (manual_print(&manual, words[index]))
            return EXIT_OK;
        if (strcmp(words[index], "--help") == 0 || strcmp(words[index], "-h") == 0) {
            subcommand_print_help(&relay_command, stdout);
            return EXIT_OK;
        }
    }
    signal(SIGPIPE, SIG_IGN);
    /* A thread that was given up on may still be connecting when the program exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct arguments arguments = {0};
    struct error error = {0};
    if (!arguments_parse(&arguments, &relay_command, words + 1, &error) || !run(&arguments, &error))
        log_failure(error.text);
    arguments_free(&arguments);
    return error.kind == ERROR_NONE ? EXIT_OK : error.kind == ERROR_USAGE ? EXIT_WRONG_CALL : EXIT_FAILED;
}
