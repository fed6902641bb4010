#include "drivers/host/system_files.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "frontier/base/bytes.h"

#define FORMAT_PATH(path, root, format)                               \
    do {                                                              \
        va_list arguments;                                            \
        va_start(arguments, format);                                  \
        int used = snprintf(path, PATH_MAX / 2, "%s", root);          \
        used = CLAMPED(used, 0, PATH_MAX / 2 - 1);                    \
        vsnprintf((path) + used, PATH_MAX - used, format, arguments); \
        va_end(arguments);                                            \
    } while (false)

static char *read_text(const char *path)
{
    struct buffer text = {0};
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        for (size_t length; (length = fread(buffer_reserve(&text, 4 * KIB), 1, 4 * KIB, file)) > 0;)
            text.length += length;
        fclose(file);
    }
    if (text.length > 0 && text.data[text.length - 1] == '\n')
        text.length--;
    return buffer_text(&text);
}

static char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return text_copy(slash != NULL ? slash + 1 : path);
}

char *system_text(const char *root, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, root, format);
    return read_text(path);
}

int64_t system_number(const char *root, int64_t otherwise, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, root, format);
    char *text = read_text(path);
    char *end = NULL;
    int64_t number = strtoll(text, &end, 0);
    bool is_number = end != text;
    free(text);
    return is_number ? number : otherwise;
}

char *system_link(const char *root, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, root, format);
    char target[PATH_MAX] = {0};
    return last_part(readlink(path, target, sizeof target - 1) > 0 ? target : "");
}

void system_names(const char *root, struct text_list *names, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, root, format);
    glob_t found = {0};
    if (glob(path, 0, NULL, &found) == 0)
        for (size_t index = 0; index < found.gl_pathc; index++)
            *VECTOR_PUSH(*names) = last_part(found.gl_pathv[index]);
    globfree(&found);
}

bool system_has(const char *root, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, root, format);
    return access(path, F_OK) == 0;
}

char *system_field(const char *root, const char *path, const char *label)
{
    char *text = system_text(root, "%s", path);
    char *rest = text;
    const char *value = "";
    for (const char *line; *value == '\0' && (line = strsep(&rest, "\n")) != NULL;)
        if (strncmp(line, label, strlen(label)) == 0)
            value = line + strlen(label);
    char *field = text_copy(value + strspn(value, " \t"));
    free(text);
    return field;
}
