#include "drivers/source/etcd/etcd.h"

#include "drivers/etcd/address.h"
#include "drivers/source/etcd/catalog.h"
#include "drivers/source/etcd/session.h"

static bool etcd_check_url(const char *url, struct error *error)
{
    struct etcd_address address;
    bool parsed = etcd_address_parse(&address, url, error);
    etcd_address_free(&address);
    return parsed;
}

/* A feed holds nothing in etcd. But a source of another kind would be marked as released, and keep its slot.
 */
static bool etcd_drop(const char *url, const struct source_start *start, struct source_host *host,
                      struct error *error)
{
    (void)url, (void)host;
    struct etcd_catalog catalog = {0};
    bool is_etcd = start->catalog.length == 0 || etcd_catalog_load(&catalog, buffer_slice(&start->catalog));
    buffer_free(&catalog.prefix);
    return is_etcd ||
           error_set(error, ERROR_FATAL, "this source was not etcd; give the URL that was given to run");
}

const struct source_driver etcd_driver = {
    .title = "etcd",
    .schemes = {"etcd://"},
    .example_url = "etcd://localhost:2379",
    .takes_column_rules = true,
    .check_url = etcd_check_url,
    .check = etcd_session_check,
    .open = etcd_session_open,
    .drop = etcd_drop,
};
