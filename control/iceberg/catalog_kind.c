#include "control/iceberg/catalog_kind.h"

#include "control/iceberg/metadata.h"

struct catalog_entry catalog_entry_of(struct store *sink, const char *schema, const char *table)
{
    char *outer = iceberg_folder_name(schema);
    char *inner = iceberg_folder_name(table);
    char *folder = text_format("%s/%s", outer, inner);
    struct catalog_entry self = {.name = {text_copy(schema), text_copy(table)},
                                 .home = store_within(sink, folder)};
    free(outer);
    free(inner);
    free(folder);
    return self;
}

void catalog_entry_set(struct catalog_entry *self, json_t *metadata)
{
    json_decref(self->metadata);
    self->metadata = metadata;
}

void catalog_entry_free(struct catalog_entry *self)
{
    free(self->name.schema);
    free(self->name.table);
    store_close(self->home);
    json_decref(self->metadata);
    free(self->address);
}

void iceberg_names_add_own(struct iceberg_names *names, const json_t *metadata)
{
    const char *schema = iceberg_metadata_property(metadata, SCHEMA_NAME_PROPERTY);
    const char *table = iceberg_metadata_property(metadata, TABLE_NAME_PROPERTY);
    if (schema != NULL && table != NULL)
        *VECTOR_PUSH(*names) = (struct iceberg_name){text_copy(schema), text_copy(table)};
}
