/* Allocation that cannot fail, growable arrays, and invariants that hold in release builds too.
 * All memory is released with free(); the programs link mimalloc in place of the C library's heap. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMPED(value, least, most) LESSER(GREATER(value, least), most)
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* For the program's own logic. Bad input is an error, never a broken invariant. */
#define INVARIANT(condition) (LIKELY(condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void invariant_broken(const char *condition, const char *file, int line);

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t size);
__attribute__((returns_nonnull)) void *memory_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) char *text_copy(const char *text);
__attribute__((returns_nonnull)) char *text_format(const char *format, ...) PRINTF_LIKE(1);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *text_vformat(const char *format,
                                                                          va_list arguments);
#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

/* A growable array; all zeros is an empty one. Growing moves the items. */
#define VECTOR(type)  \
    struct {          \
        type *items;  \
        size_t count; \
    }

/* Appends a zeroed item and gives its address. */
#define VECTOR_PUSH(vector)                                                                            \
    ((vector).items =                                                                                  \
         (__typeof__((vector).items))vector_grow((vector).items, (vector).count, VECTOR_ITEM(vector)), \
     &(vector).items[(vector).count++])
#define VECTOR_EACH(item, vector)                            \
    for (__typeof__(&*(vector).items) item = (vector).items; \
         (item) != NULL && (item) < (vector).items + (vector).count; (item)++)
#define VECTOR_REMOVE(vector, index) \
    vector_close_gap((vector).items, (vector).count--, VECTOR_ITEM(vector), index)
#define VECTOR_COPY(target, source)                                                                         \
    ((target).items =                                                                                       \
         (__typeof__((target).items))vector_duplicate((source).items, (source).count, VECTOR_ITEM(source)), \
     (target).count = (source).count)
#define VECTOR_SORT(vector, compare) \
    ((vector).count > 1 ? qsort((vector).items, (vector).count, VECTOR_ITEM(vector), compare) : (void)0)
#define VECTOR_FREE(vector) (free((vector).items), (vector).items = NULL, (vector).count = 0)
#define VECTOR_ITEM(vector) sizeof(__typeof__(*(vector).items))

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t count, size_t item_size);
void *vector_duplicate(const void *items, size_t count, size_t item_size);
void vector_close_gap(void *items, size_t count, size_t item_size, size_t index);

struct text_list {
    char **items;
    size_t count;
};

void text_list_add(struct text_list *list, const char *text);
bool text_list_has(const struct text_list *list, const char *text);
/* Removes the first that is equal, and returns whether there was one. */
bool text_list_remove(struct text_list *list, const char *text);
/* These two take n log n steps. The first gives the earliest text that repeats another, or NULL. */
const char *text_list_find_repeat(const struct text_list *list);
/* Keeps the first of each text, in their order. */
void text_list_drop_repeats(struct text_list *list);
void text_list_sort(struct text_list *list);
bool text_list_has_sorted(const struct text_list *list, const char *text);
struct text_list text_list_copy(const struct text_list *list);
void text_list_free(struct text_list *list);
