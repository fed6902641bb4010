/* What the `tidemark` program's commands have in common: their flags, their help and their exit codes. */
#pragma once

#include "control/options/options.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_WRONG_CALL = 2,
};

/* In a flag's help, this stands for the schemes in the table of sources. */
#define SOURCE_SCHEMES "{source schemes}"

struct flag {
    const char *name;  /* without the dashes; NULL ends a list */
    const char *value; /* a word for it in the help; NULL if it takes none */
    bool repeats;
    const char *help;
};

#define EXCLUDE_COLUMN_FLAG                                                                                 \
    {                                                                                                       \
        "exclude-column", "T.COLUMN", true, "keep this column's values in the database; * matches any text" \
    }
#define HASH_COLUMN_FLAG                                                           \
    {                                                                              \
        "hash-column", "T.COLUMN", true,                                           \
            "give this column's values as HMAC-SHA256, under the relay's hash key" \
    }
#define HASH_KEY_FLAG                                                                   \
    {                                                                                   \
        "hash-key-file", "FILE", false, "its bytes are the hash key, for --hash-column" \
    }

struct given_flag {
    const char *name;
    char *value;
};

struct arguments {
    VECTOR(struct given_flag) flags;
    char *operand;
};

struct subcommand {
    const char *name; /* one word, or a noun and a verb */
    bool is_program;  /* it is tidemark-NAME, not tidemark NAME */
    const char *usage;
    const char *summary;
    const struct flag *flags;
    const char *operand;                /* a word for it, or NULL if it takes none */
    char *(*fill_in)(const char *text); /* for texts that list the sinks; may be NULL */
    void (*print_more_help)(FILE *output);
    /* On failure the error's kind picks the exit code. */
    bool (*run)(const struct arguments *arguments, struct error *error);
};

struct command_group {
    const char *title;
    const struct subcommand *const *commands;
};

/* Copies the values, and hides passwords in the originals, which other users can list. */
bool arguments_parse(struct arguments *arguments, const struct subcommand *command, char **words,
                     struct error *error);
void arguments_free(struct arguments *arguments);
/* The last value of a flag, "" for one that takes none, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);
/* The same, with an error if it is missing. */
const char *arguments_require(const struct arguments *arguments, const char *name, struct error *error);
void arguments_values(const struct arguments *arguments, const char *name, struct text_list *values);

/* Fails if what was printed did not arrive. A reader that has had enough is no failure. */
bool finish_output(struct error *error);

/* A command's summary, or the help of one of its flags, with its lists filled in. To be freed. */
char *help_text(const struct subcommand *command, const char *text);
void subcommand_print_help(const struct subcommand *command, FILE *output);

/* Each list ends with NULL. */
extern const struct subcommand *const reader_commands[];
extern const struct subcommand *const serve_commands[];

extern const struct subcommand run_command;
extern const struct subcommand drop_command;
