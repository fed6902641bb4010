/* The `tidemark` program: picks a command, and turns its outcome into an exit code. */
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/resource.h>

#include "drivers/system/log.h"
#include "tools/host/commands.h"
#include "tools/manual/manual.h"
#include "tools/operate/operate.h"

static const struct subcommand *const run_commands[] = {&run_command, &drop_command, NULL};
static const struct subcommand *const host_commands[] = {&doctor_command, &setup_command, NULL};
static const struct subcommand *const operate_commands[] = {
    &status_command,      &top_command,         &feed_create_command,
    &feed_list_command,   &feed_show_command,   &feed_tables_command,
    &feed_pause_command,  &feed_resume_command, &feed_alter_command,
    &feed_rescan_command, &feed_cancel_command, &feed_tail_command,
    &spans_command,       &rebalance_command,   &core_drain_command,
    &core_enable_command, &node_list_command,   &node_drain_command,
    &node_enable_command, &node_remove_command, NULL};

static const struct command_group groups[] = {
    {"One feed in one process", run_commands},
    {"Reading a sink", reader_commands},
    {"The appliance", serve_commands},
    {"Readying a host", host_commands},
    {"Through the control socket of serve, or of run --control", operate_commands},
};

static const struct manual manual = {
    .program = "tidemark",
    .purpose = "land every change of your databases as files, exactly once",
    .groups = groups,
    .group_count = COUNT_OF(groups),
    .closing = ".SH FILES\n"
               ".TP\n/etc/tidemark/tidemark.ini\nThe configuration of tidemark.service.\n"
               ".TP\n/var/lib/tidemark\nIts feeds and keys.\n"
               ".TP\n/usr/share/doc/tidemark\nThe manual, and an example configuration.\n"
               ".SH SEE ALSO\n.BR tidemark\\-relay (1)\n",
};

static void print_summary(const struct subcommand *command, FILE *output)
{
    char *summary = help_text(command, command->summary);
    fprintf(output, "  %-14s%s\n", command->name, summary);
    free(summary);
}

static void print_help(FILE *output)
{
    fputs("Usage: tidemark COMMAND [FLAG]...\n\n"
          "Lands every change of your databases as files, exactly once.\n",
          output);
    for (const struct command_group *group = groups; group < groups + COUNT_OF(groups); group++) {
        fprintf(output, "\n%s:\n", group->title);
        for (const struct subcommand *const *command = group->commands; *command != NULL; command++)
            print_summary(*command, output);
    }
    fputs("\n`tidemark COMMAND --help` lists a command's flags.\n", output);
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool is_named(const struct subcommand *command, char **words)
{
    size_t length = strcspn(command->name, " ");
    if (words[0] == NULL || strlen(words[0]) != length || strncmp(words[0], command->name, length) != 0)
        return false;
    return command->name[length] == '\0' ||
           (words[1] != NULL && strcmp(words[1], command->name + length + 1) == 0);
}

static const struct subcommand *find_command(char **words)
{
    for (const struct command_group *group = groups; group < groups + COUNT_OF(groups); group++)
        for (const struct subcommand *const *command = group->commands; *command != NULL; command++)
            if (is_named(*command, words))
                return *command;
    return NULL;
}

/* Returns whether it is a noun that has any. */
static bool print_verbs_of(const char *noun, FILE *output)
{
    bool found = false;
    for (const struct command_group *group = groups; group < groups + COUNT_OF(groups); group++)
        for (const struct subcommand *const *command = group->commands; *command != NULL; command++)
            if (strncmp((*command)->name, noun, strlen(noun)) == 0 && (*command)->name[strlen(noun)] == ' ') {
                if (!found)
                    fprintf(output, "`tidemark %s` takes one of these verbs:\n", noun);
                print_summary(*command, output);
                found = true;
            }
    return found;
}

static void prepare_process(void)
{
    /* Both then come as errors of the write, which name the file. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A thread that was given up on may still be connecting when the program exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static int run(const struct subcommand *command, char **words)
{
    for (char **word = words; *word != NULL; word++)
        if (is_help(*word)) {
            subcommand_print_help(command, stdout);
            return EXIT_OK;
        }
    prepare_process();
    struct arguments arguments = {0};
    struct error error = {0};
    bool succeeded = arguments_parse(&arguments, command, words, &error) &&
                     command->run(&arguments, &error) && finish_output(&error);
    arguments_free(&arguments);
    if (succeeded)
        return EXIT_OK;
    log_failure(error.text);
    return error.kind == ERROR_USAGE ? EXIT_WRONG_CALL : EXIT_FAILED;
}

int main(int count, char **words)
{
    if (count < 2) {
        print_help(stderr);
        return EXIT_WRONG_CALL;
    }
    if (strcmp(words[1], "--version") == 0) {
        puts("tidemark " TIDEMARK_VERSION);
        return EXIT_OK;
    }
    if (manual_print(&manual, words[1]))
        return EXIT_OK;
    if (is_help(words[1]) || strcmp(words[1], "help") == 0) {
        const struct subcommand *about = find_command(words + 2);
        if (about != NULL)
            subcommand_print_help(about, stdout);
        else
            print_help(stdout);
        return EXIT_OK;
    }
    const struct subcommand *command = find_command(words + 1);
    if (command != NULL)
        return run(command, words + (strchr(command->name, ' ') != NULL ? 3 : 2));
    if (print_verbs_of(words[1], count > 2 && is_help(words[2]) ? stdout : stderr))
        return count > 2 && is_help(words[2]) ? EXIT_OK : EXIT_WRONG_CALL;
    fprintf(stderr, "tidemark: there is no command \"%.*s\"; `tidemark --help` lists them\n",
            (int)strcspn(words[1], "=:@ "), words[1]);
    return EXIT_WRONG_CALL;
}
