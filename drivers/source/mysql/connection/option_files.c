#include "drivers/source/mysql/connection/option_files.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define INCLUDE_DEPTH_MAX 10
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum group {
    GROUP_NONE,
    GROUP_OTHERS,
    GROUP_OWN,
};

struct reading {
    struct client_options *options;
    struct error *error;
    unsigned depth;
};

static void read_file(struct reading self, const char *path);

void client_options_set(struct client_options *self, const char *name, const char *value)
{
    if (value != NULL)
        *VECTOR_PUSH(*self) = (struct client_option){text_copy(name), text_copy(value)};
}

const char *client_options_get(const struct client_options *self, const char *name)
{
    const char *value = "";
    VECTOR_EACH (option, *self)
        if (strcmp(option->name, name) == 0)
            value = option->value;
    return value[0] != '\0' ? value : NULL;
}

void client_options_free(struct client_options *self)
{
    VECTOR_EACH (option, *self) {
        free(option->name);
        free(option->value);
    }
    VECTOR_FREE(*self);
}

static char *trim(char *text, const char *unwanted)
{
    text += strspn(text, unwanted);
    for (size_t length = strlen(text); length > 0 && strchr(unwanted, text[length - 1]) != NULL;)
        text[--length] = '\0';
    return text;
}

static bool take_prefix(char **text, const char *prefix)
{
    bool has_prefix = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_prefix ? strlen(prefix) : 0;
    return has_prefix;
}

static void cut_comment(char *text)
{
    for (char quote = '\0'; *text != '\0' && (*text != '#' || quote != '\0'); text++)
        if (quote != '\0' && *text == '\\' && text[1] != '\0')
            text++;
        else if (*text == quote)
            quote = '\0';
        else if (quote == '\0' && (*text == '\'' || *text == '"'))
            quote = *text;
    *text = '\0';
}

/* A backslash before any other character stands for itself. */
static char *unquote(char *value)
{
    static const char escapes[] = "ntrbs\"'\\";
    size_t length = strlen(value);
    if (length >= 2 && (value[0] == '\'' || value[0] == '"') && value[length - 1] == value[0]) {
        value[length - 1] = '\0';
        value++;
    }
    char *to = value;
    for (const char *from = value; *from != '\0'; from++) {
        const char *escape = *from == '\\' && from[1] != '\0' ? strchr(escapes, from[1]) : NULL;
        *to++ = *(escape != NULL ? &"\n\t\r\b \"'\\"[escape - escapes] : from);
        from += escape != NULL;
    }
    *to = '\0';
    return value;
}

static void take_option(struct client_options *options, char *line)
{
    char *name = trim(strsep(&line, "="), BLANKS);
    for (char *at = name; (at = strchr(at, '_')) != NULL;)
        *at = '-';
    take_prefix(&name, "loose-");
    take_prefix(&name, "enable-");
    if (take_prefix(&name, "skip-") || take_prefix(&name, "disable-"))
        client_options_set(options, name, "");
    else if (line != NULL)
        client_options_set(options, name, unquote(trim(line, BLANKS)));
    else if (strcmp(name, "password") != 0) /* which would ask at the terminal */
        client_options_set(options, name, "on");
}

static enum group group_named(const char *name)
{
    static const char *const own[] = {"client", "client-server", "client-mariadb", "tidemark"};
    for (size_t index = 0; index < COUNT_OF(own); index++)
        if (strcasecmp(name, own[index]) == 0)
            return GROUP_OWN;
    return GROUP_OTHERS;
}

static void read_folder(struct reading self, const char *folder)
{
    glob_t found = {0};
    char *pattern = text_format("%s/*.cnf", folder);
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t index = 0; index < found.gl_pathc; index++)
            read_file(self, found.gl_pathv[index]);
    globfree(&found);
    free(pattern);
}

/* False if it belongs in a group, and there is none yet. */
static bool take_line(struct reading self, char *line, enum group *group)
{
    take_prefix(&line, BYTE_ORDER_MARK);
    cut_comment(line);
    line = trim(line, BLANKS);
    if (line[0] == '\0' || line[0] == ';')
        return true;
    if (take_prefix(&line, "!includedir"))
        read_folder(self, trim(line, BLANKS));
    else if (take_prefix(&line, "!include"))
        read_file(self, trim(line, BLANKS));
    else if (take_prefix(&line, "["))
        *group = group_named(trim(strsep(&line, "]"), BLANKS));
    else if (*group == GROUP_OWN)
        take_option(self.options, line);
    else
        return *group != GROUP_NONE;
    return true;
}

static bool has_text_after_return(const char *line)
{
    line += strcspn(line, "\r");
    return line[strspn(line, BLANKS)] != '\0';
}

static void read_lines(struct reading self, FILE *file, const char *path)
{
    char *line = NULL;
    size_t size = 0;
    enum group group = GROUP_NONE;
    ssize_t length;
    for (size_t number = 1; self.error->kind == ERROR_NONE && (length = getline(&line, &size, file)) >= 0;
         number++)
        if (strlen(line) != (size_t)length)
            error_set(self.error, ERROR_FATAL, "the option file %s is not UTF-8; save it as that", path);
        else if (has_text_after_return(line))
            error_set(self.error, ERROR_FATAL,
                      "the option file %s ends a line with CR alone; save it with Unix line ends", path);
        else if (!take_line(self, line, &group))
            error_set(self.error, ERROR_FATAL,
                      "line %zu of the option file %s is in no group; put [client] above it", number, path);
    free(line);
}

static void read_file(struct reading self, const char *path)
{
    FILE *file = self.depth++ <= INCLUDE_DEPTH_MAX ? fopen(path, "re") : NULL;
    if (file == NULL)
        return;
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IWOTH) != 0)
        error_set(self.error, ERROR_FATAL, "anyone may write to the option file %s; run: chmod o-w %s", path,
                  path);
    read_lines(self, file, path);
    fclose(file);
}

static void read_usual_files(struct reading self)
{
    const char *installation = getenv("MARIADB_HOME") != NULL ? getenv("MARIADB_HOME") : getenv("MYSQL_HOME");
    const char *const places[][2] = {
        {"/etc", "my.cnf"}, {"/etc/mysql", "my.cnf"}, {installation, "my.cnf"}, {getenv("HOME"), ".my.cnf"}};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        if (places[index][0] == NULL)
            continue;
        char *path = text_format("%s/%s", places[index][0], places[index][1]);
        read_file(self, path);
        free(path);
    }
}

bool option_files_read(struct client_options *options, const char *only_file, struct error *error)
{
    struct reading self = {options, error, 0};
    *options = (struct client_options){0};
    if (only_file == NULL)
        read_usual_files(self);
    else if (access(only_file, R_OK) == 0)
        read_file(self, only_file);
    else
        error_set(error, ERROR_FATAL, "cannot read %s: %s; correct the URL's defaults-file", only_file,
                  strerror(errno));
    return error->kind == ERROR_NONE;
}
