#include "drivers/source/mysql/connection/option_files.h"

#include <glob.h>
#include <stdio.h>
#include <strings.h>

#define INCLUDE_DEPTH_MAX 10
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A later line replaces an earlier one. */
struct tls_options {
    char *mode;
    bool has_authority;
    bool verifies_host;
};

static void read_file(struct tls_options *self, const char *path, unsigned depth);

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

static bool is_among(const char *word, const char *const *words)
{
    while (*words != NULL && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

static void take_option(struct tls_options *self, char *line)
{
    char *name = trim(strsep(&line, "="), BLANKS);
    const char *value = line != NULL ? trim(line, BLANKS "'\"") : "on";
    for (char *at = name; (at = strchr(at, '_')) != NULL;)
        *at = '-';
    take_prefix(&name, "loose-");
    if (strcmp(name, "ssl-mode") == 0) {
        free(self->mode);
        self->mode = text_copy(value);
    } else if (strcmp(name, "ssl-ca") == 0 || strcmp(name, "ssl-capath") == 0) {
        self->has_authority = value[0] != '\0';
    } else if (strcmp(name, "ssl-verify-server-cert") == 0) {
        self->verifies_host = !is_among(value, (const char *[]){"0", "off", "false", NULL});
    } else if (is_among(name, (const char *[]){"skip-ssl-verify-server-cert",
                                               "disable-ssl-verify-server-cert", NULL})) {
        self->verifies_host = false;
    }
}

static void read_folder(struct tls_options *self, const char *folder, unsigned depth)
{
    glob_t found = {0};
    char *pattern = text_format("%s/*.cnf", folder);
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t index = 0; index < found.gl_pathc; index++)
            read_file(self, found.gl_pathv[index], depth);
    globfree(&found);
    free(pattern);
}

static void read_file(struct tls_options *self, const char *path, unsigned depth)
{
    static const char *const groups[] = {"client", "client-server", "client-mariadb", "tidemark", NULL};
    FILE *file = depth <= INCLUDE_DEPTH_MAX ? fopen(path, "re") : NULL;
    if (file == NULL)
        return;
    char *text = NULL;
    bool is_in_group = false;
    for (size_t size = 0; getline(&text, &size, file) >= 0;) {
        text[strcspn(text, "#")] = '\0';
        char *line = trim(text, BLANKS);
        take_prefix(&line, BYTE_ORDER_MARK);
        if (take_prefix(&line, "!includedir"))
            read_folder(self, trim(line, BLANKS), depth + 1);
        else if (take_prefix(&line, "!include"))
            read_file(self, trim(line, BLANKS), depth + 1);
        else if (line[0] == '[')
            is_in_group = is_among(trim(line, BLANKS "[]"), groups);
        else if (is_in_group)
            take_option(self, line);
    }
    free(text);
    fclose(file);
}

static void read_usual_files(struct tls_options *self)
{
    const char *installation = getenv("MARIADB_HOME") != NULL ? getenv("MARIADB_HOME") : getenv("MYSQL_HOME");
    const char *const places[][2] = {
        {"/etc", "my.cnf"}, {"/etc/mysql", "my.cnf"}, {installation, "my.cnf"}, {getenv("HOME"), ".my.cnf"}};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        if (places[index][0] == NULL)
            continue;
        char *path = text_format("%s/%s", places[index][0], places[index][1]);
        read_file(self, path, 0);
        free(path);
    }
}

bool option_files_find_ssl_mode(const struct mysql_url *url, enum ssl_mode *mode, struct error *error)
{
    struct tls_options options = {0};
    if (url->option_file != NULL)
        read_file(&options, url->option_file, 0);
    else
        read_usual_files(&options);
    bool has_authority = url->ssl_ca != NULL || options.has_authority;
    bool is_known = true;
    *mode = url->has_ssl_mode       ? url->ssl_mode
            : options.verifies_host ? SSL_MODE_VERIFY_IDENTITY
            : has_authority         ? SSL_MODE_VERIFY_CA
                                    : SSL_MODE_PREFERRED;
    if (!url->has_ssl_mode && options.mode != NULL) {
        is_known = ssl_mode_parse(options.mode, mode);
        if (url->ssl_ca != NULL)
            *mode = GREATER(*mode, SSL_MODE_VERIFY_CA);
    }
    free(options.mode);
    if (!is_known)
        return error_set(error, ERROR_FATAL,
                         "ssl-mode in an option file, such as ~/.my.cnf, must be " SSL_MODES);
    return *mode != SSL_MODE_VERIFY_CA || has_authority ||
           error_set(error, ERROR_FATAL,
                     "ssl-mode=verify_ca needs ssl-ca=FILE, in the URL or in an option file");
}
