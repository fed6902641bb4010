#include "tools/cli/source_flags.h"

#include "drivers/source/hash_key.h"
#include "drivers/source/table/sources.h"
#include "drivers/system/log.h"

static bool add_source(struct source_flags *sources, const char *text, struct error *error)
{
    size_t name_length = strcspn(text, "=");
    const char *scheme_end = strstr(text, "://");
    bool named = scheme_end != NULL && text + name_length < scheme_end;
    const char *url = named ? text + name_length + 1 : text;
    const struct source_driver *driver = source_driver_for(url, error);
    if (driver == NULL)
        return false;
    if (named && (name_length == 0 || name_length > SOURCE_NAME_MAX))
        return error_set(error, ERROR_USAGE,
                         "a source's name must have from 1 to %d bytes, as in --source eu=URL",
                         SOURCE_NAME_MAX);
    *VECTOR_PUSH(sources->names) = text_format("%.*s", named ? (int)name_length : 0, text);
    *VECTOR_PUSH(sources->drivers) = driver;
    text_list_add(&sources->urls, url);
    return true;
}

bool source_flags_parse(struct source_flags *sources, const struct arguments *arguments, struct error *error)
{
    *sources = (struct source_flags){0};
    if (arguments_require(arguments, "source", error) == NULL)
        return false;
    VECTOR_EACH (flag, arguments->flags)
        if (strcmp(flag->name, "source") == 0 && !add_source(sources, flag->value, error))
            return false;
    const char *repeated = text_list_find_repeat(&sources->names);
    if (repeated != NULL && repeated[0] != '\0')
        return error_set(error, ERROR_USAGE, "two sources are named %s; give each its own name", repeated);
    return sources->names.count == 1 || !text_list_has(&sources->names, "") ||
           error_set(error, ERROR_USAGE,
                     "several sources need a name each, as in --source eu=URL --source us=URL");
}

bool source_flags_take_options(struct source_flags *sources, const struct arguments *arguments,
                               struct error *error)
{
    VECTOR_EACH (flag, arguments->flags) {
        if (strcmp(flag->name, "with") != 0)
            continue;
        const struct option_spec *option = source_option_find(flag->value);
        if (option == NULL)
            return error_set(error, ERROR_USAGE, "\"%.*s\" is not an option of a source; leave it out",
                             (int)strcspn(flag->value, "="), flag->value);
        if (!option_assign(option, flag->value, NULL, error))
            return false;
        source_settings_assign(&sources->settings, option, flag->value);
    }
    return true;
}

bool source_flags_take_hash_key(struct source_flags *sources, const struct arguments *arguments,
                                struct error *error)
{
    const char *path = arguments_value(arguments, "hash-key-file");
    if (path != NULL)
        return hash_key_read(&sources->hash_key, path, error);
    return arguments_value(arguments, "hash-column") == NULL ||
           error_set(error, ERROR_USAGE, "--hash-column needs a key; give it with --hash-key-file FILE");
}

void source_flags_free(struct source_flags *sources)
{
    hash_key_free(&sources->hash_key);
    source_settings_free(&sources->settings);
    text_list_free(&sources->names);
    text_list_free(&sources->urls);
    VECTOR_FREE(sources->drivers);
}

bool source_flags_blame(const struct source_flags *sources, size_t index, struct error *error)
{
    const char *name = sources->names.items[index];
    return name[0] != '\0' && error_set(error, error->kind, "source %s: %s", name, error->text);
}

static bool always_wait(struct source_host *host)
{
    (void)host;
    return true;
}

static void log_notice(struct source_host *host, bool warning, const char *text)
{
    (void)host;
    (warning ? log_warning : log_info)("%s", text);
}

struct source_host foreground_host = {always_wait, log_notice};
