#include "control/iceberg/catalog.h"

#include "control/iceberg/folder_catalog.h"

const struct option_spec iceberg_catalog_options[] = {{0}};

struct iceberg_catalog *iceberg_catalog_open(struct store *sink, const struct text_list *options,
                                             const atomic_bool *must_stop, struct error *error)
{
    (void)options, (void)must_stop, (void)error;
    return folder_catalog_open(sink);
}

void iceberg_catalog_close(struct iceberg_catalog *self)
{
    if (self != NULL)
        self->destroy(self);
}

static int compare_names(const void *a, const void *b)
{
    const struct iceberg_name *first = a;
    const struct iceberg_name *second = b;
    int order = strcmp(first->schema, second->schema);
    return order != 0 ? order : strcmp(first->table, second->table);
}

bool iceberg_catalog_list(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error)
{
    bool done = self->list(self, names, error);
    VECTOR_SORT(*names, compare_names);
    /* A copy of a table has its name among its properties too. */
    for (size_t index = names->count; index-- > 1;)
        if (compare_names(&names->items[index - 1], &names->items[index]) == 0) {
            free(names->items[index].schema);
            free(names->items[index].table);
            VECTOR_REMOVE(*names, index);
        }
    return done;
}

void iceberg_names_free(struct iceberg_names *names)
{
    VECTOR_EACH (name, *names) {
        free(name->schema);
        free(name->table);
    }
    VECTOR_FREE(*names);
}
