#include "frontier/base/memory.h"

#include <stdio.h>
#include <unistd.h>

void invariant_broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "tidemark: bug at %s:%d: %s does not hold. What was committed is safe.\n", file, line,
            condition);
    abort();
}

static void *or_exit(void *memory, size_t size)
{
    if (memory == NULL) {
        fprintf(stderr, "tidemark: cannot allocate %zu bytes; free some memory and start again\n", size);
        _exit(1);
    }
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    return or_exit(calloc(GREATER(count, 1), size), count * size);
}

void *memory_resize(void *memory, size_t size)
{
    return or_exit(realloc(memory, GREATER(size, 1)), size);
}

void *memory_aligned(size_t alignment, size_t size)
{
    return or_exit(aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment), size);
}

char *text_copy(const char *text)
{
    return or_exit(strdup(text), strlen(text));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    return or_exit(length < 0 ? NULL : text, strlen(format));
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

/* A vector stores no capacity: it always has room for its count rounded up to a power of two. */
void *vector_grow(void *items, size_t count, size_t item_size)
{
    if ((count & (count - 1)) == 0)
        items = memory_resize(items, GREATER(2 * count, 1) * item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void *vector_duplicate(const void *items, size_t count, size_t item_size)
{
    if (count == 0)
        return NULL;
    return memcpy(memory_resize(NULL, 2 * count * item_size), items, count * item_size);
}

void vector_close_gap(void *items, size_t count, size_t item_size, size_t index)
{
    char *gap = (char *)items + index * item_size;
    memmove(gap, gap + item_size, (count - index - 1) * item_size);
}

void text_list_add(struct text_list *list, const char *text)
{
    *VECTOR_PUSH(*list) = text_copy(text);
}

bool text_list_has(const struct text_list *list, const char *text)
{
    VECTOR_EACH (item, *list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

bool text_list_remove(struct text_list *list, const char *text)
{
    for (size_t index = 0; index < list->count; index++)
        if (strcmp(list->items[index], text) == 0) {
            free(list->items[index]);
            VECTOR_REMOVE(*list, index);
            return true;
        }
    return false;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void text_list_sort(struct text_list *list)
{
    VECTOR_SORT(*list, by_text);
}

bool text_list_has_sorted(const struct text_list *list, const char *text)
{
    return list->count > 0 && bsearch(&text, list->items, list->count, sizeof text, by_text) != NULL;
}

static int by_text_then_place(const void *a, const void *b)
{
    char **first = *(char **const *)a;
    char **second = *(char **const *)b;
    int order = strcmp(*first, *second);
    return order != 0 ? order : (first > second) - (first < second);
}

/* For each item, whether an earlier one is equal. */
static bool *mark_repeats(const struct text_list *list)
{
    VECTOR(char **) places = {0};
    VECTOR_EACH (item, *list)
        *VECTOR_PUSH(places) = item;
    VECTOR_SORT(places, by_text_then_place);
    bool *is_repeat = memory_zeroed(list->count, sizeof *is_repeat);
    for (size_t index = 1; index < places.count; index++)
        is_repeat[places.items[index] - list->items] =
            strcmp(*places.items[index], *places.items[index - 1]) == 0;
    VECTOR_FREE(places);
    return is_repeat;
}

const char *text_list_find_repeat(const struct text_list *list)
{
    bool *is_repeat = mark_repeats(list);
    size_t index = 0;
    while (index < list->count && !is_repeat[index])
        index++;
    free(is_repeat);
    return index < list->count ? list->items[index] : NULL;
}

void text_list_drop_repeats(struct text_list *list)
{
    bool *is_repeat = mark_repeats(list);
    size_t kept = 0;
    for (size_t index = 0; index < list->count; index++)
        if (is_repeat[index])
            free(list->items[index]);
        else
            list->items[kept++] = list->items[index];
    list->count = kept;
    free(is_repeat);
}

struct text_list text_list_copy(const struct text_list *list)
{
    struct text_list copy = {0};
    VECTOR_EACH (item, *list)
        text_list_add(&copy, *item);
    return copy;
}

void text_list_free(struct text_list *list)
{
    VECTOR_EACH (item, *list)
        free(*item);
    VECTOR_FREE(*list);
}
