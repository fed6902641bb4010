#include "drivers/source/mysql/sql/names.h"

#include <locale.h>
#include <pthread.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

struct table_name table_name_copy(struct table_name name)
{
    return (struct table_name){text_copy(name.database), text_copy(name.name)};
}

void table_name_code(struct codec *codec, struct table_name *self)
{
    codec_text(codec, &self->database);
    codec_text(codec, &self->name);
}

void table_name_free(struct table_name *self)
{
    free(self->database);
    free(self->name);
    *self = (struct table_name){0};
}

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    INVARIANT(unicode != NULL);
}

void name_fold(char **name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    locale_t own = uselocale(unicode);
    size_t room = strlen(*name) + 1;
    wchar_t *wide = memory_zeroed(room, sizeof *wide);
    if (mbstowcs(wide, *name, room) != (size_t)-1) {
        for (wchar_t *character = wide; *character != 0; character++)
            *character = (wchar_t)towlower((wint_t)*character);
        *name = memory_resize(*name, 2 * room);
        wcstombs(*name, wide, 2 * room);
    }
    free(wide);
    uselocale(own);
}

static bool is_ascii(const char *text)
{
    while (*text != '\0' && (uint8_t)*text < 0x80)
        text++;
    return *text == '\0';
}

bool column_name_equal(const char *a, const char *b)
{
    if (is_ascii(a) || is_ascii(b))
        return strcasecmp(a, b) == 0;
    char *folded[] = {text_copy(a), text_copy(b)};
    name_fold(&folded[0]);
    name_fold(&folded[1]);
    bool is_equal = strcmp(folded[0], folded[1]) == 0;
    free(folded[0]);
    free(folded[1]);
    return is_equal;
}

int table_name_compare(const void *a, const void *b)
{
    const struct table_name *one = a;
    const struct table_name *other = b;
    int order = strcmp(one->database, other->database);
    return order != 0 ? order : strcmp(one->name, other->name);
}
