#include "drivers/client/xml.h"

#include <ctype.h>
#include <expat.h>

struct search {
    const char *element;
    struct buffer text;
    struct text_list *found;
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    ((struct search *)context)->text.length = 0;
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((struct search *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    struct search *search = context;
    if (strcmp(name, search->element) == 0)
        text_list_add(search->found, buffer_text(&search->text));
}

bool xml_find_all(struct slice document, const char *element, struct text_list *texts)
{
    /* A server keeps a slow answer alive with spaces, also before the declaration. */
    while (document.length > 0 && isspace(document.data[0]))
        document = slice_after(document, 1);
    struct search search = {.element = element, .found = texts};
    XML_Parser parser = XML_ParserCreate(NULL);
    INVARIANT(parser != NULL);
    XML_SetUserData(parser, &search);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool is_whole =
        XML_Parse(parser, (const char *)document.data, (int)document.length, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buffer_free(&search.text);
    return is_whole;
}

char *xml_find(struct slice document, const char *element)
{
    struct text_list texts = {0};
    xml_find_all(document, element, &texts);
    char *first = texts.count > 0 ? text_copy(texts.items[0]) : NULL;
    text_list_free(&texts);
    return first;
}
