#include "drivers/source/table/sources.h"

#include "drivers/source/etcd/etcd.h"
#include "drivers/source/generator/generator.h"
#include "drivers/source/postgres/postgres.h"

static const struct {
    const char *prefix;
    const struct source_driver *driver;
} schemes[] = {
    {"postgres://", &postgres_driver},
    {"postgresql://", &postgres_driver},
    {"etcd://", &etcd_driver},
    {"gen://", &generator_driver},
};

const struct source_driver *source_driver_for(const char *url, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(schemes); index++)
        if (strncmp(url, schemes[index].prefix, strlen(schemes[index].prefix)) == 0)
            return schemes[index].driver->check_url(url, error) ? schemes[index].driver : NULL;
    error_set(error, ERROR_USAGE,
              "a source's URL must start with postgres://, postgresql://, etcd:// or gen://, as in --source "
              "postgres://localhost/shop");
    return NULL;
}
