#include "control/sinks/sinks.h"

#include <libgen.h>
#include <strings.h>
#include <sys/utsname.h>

#include "dataplane/format/format.h"

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

/* The kind whose scheme begins the text, with this mark after it. */
static const struct sink_kind *find_scheme(const char *text, const char *mark)
{
    for (const struct sink_kind *const *kind = sink_table; *kind != NULL; kind++) {
        const char *scheme = (*kind)->scheme;
        if (scheme != NULL && strncasecmp(text, scheme, strlen(scheme)) == 0 &&
            strncmp(text + strlen(scheme), mark, strlen(mark)) == 0)
            return *kind;
    }
    return NULL;
}

const struct sink_kind *sink_kind_of(const char *sink)
{
    const struct sink_kind *kind = find_scheme(sink, "://");
    return kind != NULL ? kind : strcmp(sink, NO_SINK) == 0 ? &tail_sink : &folder_sink;
}

const struct sink_kind *sink_kind_delivering(const struct sink_kind *kind, const struct file_format *format)
{
    const struct format *known = format_of(format);
    return kind->takes_tables && known != NULL && known->makes_tables ? &tables_sink : kind;
}

bool sink_is_uri(const char *text)
{
    size_t length = strspn(text, SCHEME_CHARACTERS);
    return (length > 0 && strncmp(text + length, "://", 3) == 0) || find_scheme(text, ":") != NULL;
}

/* A fault in its form is told before one in its settings. */
bool sink_parse_uri(const struct sink_kind *kind, const char *sink, struct remote_uri *uri,
                    struct error *error)
{
    bool has_sound_settings = remote_uri_parse(uri, sink, error);
    return kind->check_uri(uri, error) && has_sound_settings;
}

bool sink_check(const char *sink, struct error *error)
{
    const struct sink_kind *kind = sink_kind_of(sink);
    if (!sink_is_remote(kind))
        return kind->has_spool || sink_folder_of(sink, error) != NULL;
    struct remote_uri uri;
    bool is_valid = sink_parse_uri(kind, sink, &uri, error);
    remote_uri_free(&uri);
    return is_valid;
}

char *sink_redact(const char *sink)
{
    return sink_is_remote(sink_kind_of(sink)) ? remote_uri_redact(sink) : text_copy(sink);
}

const char *sink_folder_of(const char *sink, struct error *error)
{
    if (sink_is_remote(sink_kind_of(sink))) {
        error_set(error, ERROR_USAGE,
                  "this command reads only a folder; copy the files to one, and give its path");
        return NULL;
    }
    if (strncmp(sink, "file://", strlen("file://")) == 0)
        sink += strlen("file://");
    else if (strcmp(sink, NO_SINK) == 0 || sink_is_uri(sink))
        sink = "";
    if (*sink != '\0')
        return sink;
    error_set(error, ERROR_USAGE, "the sink must be a folder, %s, as in --sink ./lake",
              WITH_SINKS("{forms}"));
    return NULL;
}

char *sink_absolute_path(const char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL || strcmp(path, ".") == 0)
        return real != NULL ? real : text_copy(path);
    char *copies[2] = {text_copy(path), text_copy(path)};
    char *parent = sink_absolute_path(dirname(copies[0]));
    const char *name = basename(copies[1]);
    char *absolute = strcmp(name, ".") == 0 ? text_copy(parent)
                     : strcmp(name, "..") == 0
                         ? text_copy(dirname(parent))
                         : text_format("%s/%s", strcmp(parent, "/") != 0 ? parent : "", name);
    free(parent);
    free(copies[0]);
    free(copies[1]);
    return absolute;
}

enum overlap overlap_of_paths(const char *one, const char *other)
{
    size_t length = LESSER(strlen(one), strlen(other));
    const char *rest = one[length] != '\0' ? one + length : other + length;
    if (strncmp(one, other, length) != 0)
        return OVERLAP_NONE;
    return *rest == '\0' ? OVERLAP_SAME : *rest == '/' || length == 0 ? OVERLAP_NESTED : OVERLAP_NONE;
}

char *sink_label(const char *sink)
{
    struct error ignored;
    const char *folder = sink_folder_of(sink, &ignored);
    if (folder == NULL)
        return text_format("%.*s", (int)strcspn(sink, "?"), sink);
    struct utsname host;
    uname(&host);
    char *path = sink_absolute_path(folder);
    char *label = text_format("%s:%s", host.nodename, path);
    free(path);
    return label;
}

static const struct list_style {
    const char *word;
    size_t field; /* of struct sink_kind */
    const char *joint;
    const char *last_joint;
    enum {
        ALL,
        ALL_WITH_ARTICLES,
        SENDERS_OF_MESSAGES
    } kinds;
} list_styles[] = {
    {"{names}", offsetof(struct sink_kind, name), ", ", " or ", ALL},
    {"{names,}", offsetof(struct sink_kind, name), ", ", ", ", ALL},
    {"{a name}", offsetof(struct sink_kind, name), ", ", " or ", ALL_WITH_ARTICLES},
    {"{brokers}", offsetof(struct sink_kind, name), ", ", ", ", SENDERS_OF_MESSAGES},
    {"{forms}", offsetof(struct sink_kind, form), ", ", " or ", ALL},
    {"{places}", offsetof(struct sink_kind, place), ", to ", " or to ", ALL},
    {"{the place}", offsetof(struct sink_kind, the_place), ", ", " or ", ALL},
    {"{owners}", offsetof(struct sink_kind, owner), ", ", " or ", ALL},
};

static bool is_listed(const struct sink_kind *kind, const struct list_style *style)
{
    return sink_is_remote(kind) && (style->kinds != SENDERS_OF_MESSAGES || kind->sends_messages);
}

static void append_list(struct buffer *output, const struct list_style *style)
{
    size_t left = 0;
    for (const struct sink_kind *const *kind = sink_table; *kind != NULL; kind++)
        left += is_listed(*kind, style);
    for (const struct sink_kind *const *kind = sink_table; *kind != NULL; kind++) {
        if (!is_listed(*kind, style))
            continue;
        if (style->kinds == ALL_WITH_ARTICLES)
            buffer_printf(output, "%s ", (*kind)->article);
        buffer_append_text(output, *(const char *const *)((const char *)*kind + style->field));
        if (--left > 0)
            buffer_append_text(output, left > 1 ? style->joint : style->last_joint);
    }
}

static const struct list_style *style_at(const char *text)
{
    for (const struct list_style *style = list_styles; style < list_styles + COUNT_OF(list_styles); style++)
        if (strncmp(text, style->word, strlen(style->word)) == 0)
            return style;
    return NULL;
}

char *sinks_fill_in(const char *text)
{
    struct buffer output = {0};
    while (*text != '\0') {
        const struct list_style *style = style_at(text);
        if (style != NULL)
            append_list(&output, style);
        else
            buffer_append_byte(&output, (uint8_t)*text);
        text += style != NULL ? strlen(style->word) : 1;
    }
    return buffer_text(&output);
}

const char *sinks_fill_buffer(const char *text, char filled[SINKS_TEXT_SIZE])
{
    char *copy = sinks_fill_in(text);
    snprintf(filled, SINKS_TEXT_SIZE, "%s", copy);
    free(copy);
    return filled;
}

void sinks_print_options(FILE *output)
{
    for (const struct sink_kind *const *kind = sink_table; *kind != NULL; kind++)
        if ((*kind)->options != NULL)
            option_print_help((*kind)->options, output);
}
