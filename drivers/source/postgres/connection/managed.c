#include "drivers/source/postgres/connection/managed.h"

#include <inttypes.h>

struct service {
    const char *role;             /* that only it has */
    const char *logical;          /* the setting that gives wal_level = logical */
    const char *replication_role; /* NULL where the attribute can be given */
};

static const struct service services[] = {
    {"rds_replication", "rds.logical_replication = 1", "rds_replication"},
    {"alloydbsuperuser", "alloydb.logical_decoding = on", NULL},
    {"cloudsqlsuperuser", "cloudsql.logical_decoding = on", NULL},
    {"azure_pg_admin", "wal_level = logical", NULL},
};

static const struct service *find_service(struct database *database)
{
    for (const struct service *service = services; service < services + COUNT_OF(services); service++) {
        PGresult *result =
            database_query(database, database->catalog, "SELECT to_regrole('%s') IS NOT NULL", service->role);
        bool exists = result_flag(result, 0, 0);
        PQclear(result);
        if (exists)
            return service;
    }
    return NULL;
}

static char *remedy_for_setting(const struct service *service, const char *assignment)
{
    return service != NULL
               ? text_format("set %s in the service's parameters, and restart the server", assignment)
               : text_format("run this and restart the server: ALTER SYSTEM SET %s;", assignment);
}

char *remedy_for_wal_level(struct database *database)
{
    const struct service *service = find_service(database);
    return remedy_for_setting(service, service != NULL ? service->logical : "wal_level = logical");
}

char *remedy_for_slots(struct database *database, uint64_t slots)
{
    char *assignment = text_format("max_replication_slots = %" PRIu64, slots);
    char *remedy = remedy_for_setting(find_service(database), assignment);
    free(assignment);
    return remedy;
}

char *remedy_for_replication(struct database *database)
{
    const struct service *service = find_service(database);
    return service != NULL && service->replication_role != NULL
               ? text_format("run: GRANT %s TO %s;", service->replication_role, database->role)
               : text_format("run: ALTER ROLE %s REPLICATION;", database->role);
}
